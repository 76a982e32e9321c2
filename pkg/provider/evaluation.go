package provider

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// evaluation is one request's consistent look at the data.
type evaluation struct {
	view           aggregator.View
	state          *poller.State
	clusterCurrent bool
}

func (p *Provider) evaluate(ctx context.Context, subjects []subject, signals ...gpu.Signal) *evaluation {
	failing := func(pod *cluster.Pod) bool { return pod.State == cluster.FailingProbe && pod.HoldsDevice }
	if slices.ContainsFunc(subjects, func(s subject) bool { return slices.ContainsFunc(s.pods, failing) }) {
		signals = append(slices.Clip(signals), gpu.Utilization) // it decides whether such a pod is served
	}
	state := p.Samples.Demand(ctx, signals...)
	return &evaluation{
		view:  aggregator.View{Snapshot: state.Snapshot, Cluster: p.Cluster, Rules: p.Rules, Now: gpu.At(time.Now())},
		state: state, clusterCurrent: p.ClusterCurrent(),
	}
}

func (e *evaluation) read(s *subject, q aggregator.Query) aggregator.Reading {
	switch {
	case q.Metric.Scope.Outside():
		return e.view.Outside(s.Ref, q)
	case s.kind == cluster.PodKind:
		return e.view.Pod(s.pods[0], q)
	case s.kind == cluster.Node:
		return e.view.Node(s.Name, q)
	default:
		return e.view.Group(s.pods, q)
	}
}

// blocked says why a metric cannot be read for any object, if it cannot.
func (e *evaluation) blocked(metric gpu.Metric) *report.Problem {
	switch {
	case !e.clusterCurrent:
		return &report.Problem{
			Reason: "ClusterUnknown", Backend: true, Cause: "the adapter has no current list of pods",
			NextStep: "wait a few seconds; if this lasts, check its log and its rights to list and watch pods",
		}
	case e.state.Loaded(metric.Signals...):
		return nil
	case e.fault(metric) != nil:
		return e.fault(metric)
	default:
		return &report.Problem{
			Reason: report.Loading, Backend: true, Cause: "Prometheus has not answered the first query yet",
			NextStep: "try again in a few seconds; if this lasts, check Prometheus's load",
		}
	}
}

func (e *evaluation) fault(metric gpu.Metric) *report.Problem {
	fault := e.state.Fault(metric.Signals...)
	if fault == "" {
		return nil
	}
	return &report.Problem{Reason: string(fault), Cause: fault.Cause(), NextStep: fault.NextStep(), Backend: true}
}

// decaying catches an outage in its last moments, when some pods have aged out
// and others not yet. The rest would be an arbitrary sample of the workload.
func (e *evaluation) decaying(metric gpu.Metric, reading *aggregator.Reading) *report.Problem {
	if hasStale(reading) {
		return e.fault(metric)
	}
	return nil
}

func hasStale(reading *aggregator.Reading) bool {
	return reading.Omitted == gpu.Stale || slices.ContainsFunc(reading.Members, func(member aggregator.Reading) bool { return member.Omitted == gpu.Stale })
}

// problem says why a reading has no value.
func (e *evaluation) problem(metric gpu.Metric, s *subject, reason gpu.Reason) *report.Problem {
	switch reason {
	case gpu.NotRunning, gpu.Terminating, gpu.NotReady, gpu.NoGPU, gpu.NoPods:
	default:
		if fault := e.fault(metric); fault != nil {
			return fault
		}
	}
	if s.kind == cluster.PodKind {
		reason = e.view.Diagnose(s.pods[0], metric, reason)
	} else if s.kind == cluster.Node && reason == gpu.NoSeries {
		reason = e.view.DiagnoseNode(s.Name, metric)
	}
	return problemOf(reason)
}

func problemOf(reason gpu.Reason) *report.Problem {
	return &report.Problem{Reason: string(reason), Cause: reason.Cause(), NextStep: reason.NextStep()}
}

// mostTelling picks the one explanation that fits in an HPA's condition. A fault
// says more than a pod that is starting, or one that was never meant to have a GPU.
func (e *evaluation) mostTelling(metric gpu.Metric, subjects []subject, readings []aggregator.Reading) (who string, problem *report.Problem) {
	weight := func(i int) int {
		switch reason := readings[i].Omitted; {
		case reason == gpu.NoGPU, subjects[i].kind == cluster.PodKind && !subjects[i].pods[0].WantsGPU:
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
	s, reading := &subjects[best], &readings[best]
	who = strings.ToLower(string(s.kind)) + " " + s.Name
	if len(subjects) > 1 {
		who = fmt.Sprintf("any of %d %s, such as %s", len(subjects), s.kind.Resource().Resource, s.Name)
	}
	if reading.Omitted == gpu.TooFewValues || len(reading.Members) == 0 {
		return who, e.problem(metric, s, reading.Omitted)
	}
	if s.kind == cluster.Node { // its pods are other namespaces'
		return who, e.problem(metric, s, gpu.NoPods)
	}
	member, problem := e.mostTelling(metric, podSubjects(s.pods), reading.Members)
	return who + ", nor for " + member, problem
}

// explain builds the error whose message lands in kubectl describe hpa.
func explain(metric gpu.Metric, who string, problem *report.Problem) error {
	if problem.Backend {
		return status(http.StatusServiceUnavailable, "no %s: %s; %s", metric.Name, problem.Cause, problem.NextStep)
	}
	return status(http.StatusNotFound, "no %s for %s: %s; %s", metric.Name, who, problem.Cause, problem.NextStep)
}

// status never sets a time to retry: the HPA's worker would sleep on it, ten times over.
func status(code int32, format string, args ...any) *apierrors.StatusError {
	reasons := map[int32]metav1.StatusReason{
		http.StatusBadRequest: metav1.StatusReasonBadRequest, http.StatusNotFound: metav1.StatusReasonNotFound,
		http.StatusMethodNotAllowed: metav1.StatusReasonMethodNotAllowed, http.StatusServiceUnavailable: metav1.StatusReasonServiceUnavailable,
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reasons[code], Message: fmt.Sprintf(format, args...)}}
}
