package serving

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func clusterUnknown() *report.Problem {
	return &report.Problem{
		Reason:   "ClusterUnknown",
		Cause:    "the adapter has no current list of pods",
		NextStep: "wait a few seconds; if this lasts, check its log and its rights to list and watch pods",
		Backend:  true,
	}
}

func loading() *report.Problem {
	return &report.Problem{
		Reason:   report.Loading,
		Cause:    "Prometheus has not answered the first query yet",
		NextStep: "try again in a few seconds; if this lasts, check Prometheus's load",
		Backend:  true,
	}
}

func reloading() *report.Problem {
	return &report.Problem{
		Reason:   report.Loading,
		Cause:    "the metric's definition has just changed",
		NextStep: "try again",
		Backend:  true,
	}
}

func abandoned() *report.Problem {
	return &report.Problem{Reason: "Abandoned", Cause: "the request ended before its answer was ready", NextStep: "try again", Backend: true}
}

// ProblemOf puts a reason into words.
func ProblemOf(reason gpu.Reason) *report.Problem {
	return &report.Problem{Reason: string(reason), Cause: reason.Cause(), NextStep: reason.NextStep()}
}

// faultProblem is nil for no fault.
func faultProblem(fault querier.Fault) *report.Problem {
	if fault == "" {
		return nil
	}
	return &report.Problem{Reason: string(fault), Cause: fault.Cause(), NextStep: fault.NextStep(), Backend: true}
}

func (m *Moment) backendFault(signals []gpu.Signal) *report.Problem {
	return faultProblem(m.state.Fault(signals...))
}

// Explain picks the one explanation, for subjects that have no value, that fits in
// an HPA's condition. It returns whom that is about, such as "any of 3 pods, such as web-0".
func (m *Moment) Explain(metric gpu.Metric, subjects []lookup.Subject, readings []rollup.Reading) (who string, problem *report.Problem) {
	best := mostTelling(subjects, readings)
	s, reading := &subjects[best], &readings[best]
	who = strings.ToLower(string(s.Kind)) + " " + s.Name
	if len(subjects) > 1 {
		who = fmt.Sprintf("any of %d %s, such as %s", len(subjects), s.Row().Resource.Resource, s.Name)
	}

	hasValue := func(member rollup.Reading) bool { return member.Omitted == "" }
	switch {
	case len(reading.Members) == 0, slices.ContainsFunc(reading.Members, hasValue):
		return who, m.problem(metric, s, reading.Omitted)
	case s.Kind == cluster.Node: // its pods are of other namespaces, and must not be named
		return who, ProblemOf(gpu.NoPods)
	default:
		member, problem := m.Explain(metric, lookup.PodSubjects(s.Pods), reading.Members)
		return who + ", nor for " + member, problem
	}
}

// mostTelling prefers a fault to a pod that is starting, and that to one that was never meant to have a GPU.
func mostTelling(subjects []lookup.Subject, readings []rollup.Reading) int {
	weight := func(i int) int {
		reason := readings[i].Omitted
		isPodWithoutGPU := subjects[i].Kind == cluster.PodKind && !subjects[i].Pods[0].WantsGPU
		switch {
		case reason == gpu.NoGPU, isPodWithoutGPU:
			return 0
		case reason.Expected():
			return 1
		default:
			return 2
		}
	}
	best := 0
	for i := range subjects {
		if weight(i) > weight(best) {
			best = i
		}
	}
	return best
}

// reasonsOfStatus hold whatever the backend does.
var reasonsOfStatus = []gpu.Reason{gpu.NotRunning, gpu.Terminating, gpu.NotReady, gpu.NoGPU, gpu.NoPods}

// problem says why one subject has no value. A fault of the backend comes before what it may have caused.
func (m *Moment) problem(metric gpu.Metric, s *lookup.Subject, reason gpu.Reason) *report.Problem {
	if slices.Contains(reasonsOfStatus, reason) {
		return ProblemOf(reason)
	}
	if fault := m.backendFault(metric.Signals); fault != nil {
		return fault
	}
	if reason == gpu.NoSeries {
		if fault := m.faultOfRefusedName(metric.Signals); fault != nil {
			return fault
		}
	}
	switch s.Kind {
	case cluster.PodKind:
		reason = m.aggregator.WhyPodLacks(s.Pods[0], metric, reason)
	case cluster.Node:
		reason = m.aggregator.WhyNodeLacks(s.Name, metric, reason)
	}
	problem := ProblemOf(reason)
	if s.Kind == cluster.PodKind {
		m.fitToPod(problem, s.Pods[0])
		m.nameStaleSeries(problem, metric, s.Pods[0])
	}
	fitToSignal(problem, metric)
	m.fitToBackend(problem)
	m.sayHowLong(problem, metric, s)
	return problem
}

// faultOfRefusedName blames a name that cannot be read, if no other name of its signal has series.
func (m *Moment) faultOfRefusedName(signals []gpu.Signal) *report.Problem {
	for _, signal := range signals {
		histories := m.state.Snapshot[signal]
		if slices.ContainsFunc(histories, func(h *samples.History) bool { return h.Len() > 0 }) {
			continue
		}
		for _, h := range histories {
			if err := samples.ReadError(h); err != nil {
				return faultProblem(querier.FaultOf(err))
			}
		}
	}
	return nil
}
