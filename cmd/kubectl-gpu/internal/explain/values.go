package explain

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// checkValues finds the values that are missing, and those that will mislead an HPA.
func checkValues(findings *show.Findings, m *Metric) {
	if p := m.adapter.Problem; p != nil {
		findings.Add(show.Problem, p.Reason, "No fresh data: "+p.Cause+".", p.NextStep)
		return
	}
	checkOmitted(findings, m)
	checkCapacity(findings, m)
	checkLatencyGoals(findings, m)
	if !m.onLLMServer && m.allServed(m.isPinned) {
		findings.Add(show.Warning, hpa.PinnedUtilization,
			"Utilization is pinned at 100%, so it cannot show how much more is needed. An LLM server reads that with a single request.",
			"if the server reports its queue to Prometheus, scale on gpu_demand")
	}
	if m.allServed(lacksQueue) {
		findings.Add(show.Note, "NoQueueSignal",
			"The pods report no queue, so gpu_demand shows only the work that they do, and stops at about 100.",
			"if the server exports a queue, check that Prometheus has that series")
	}
	if len(m.memoryFill.where(isFullAndFlat)) > 0 {
		findings.Add(show.Warning, "PreallocatedMemory",
			"GPU memory is nearly full and does not move, as when a server takes it all at start. More replicas will not lower it.",
			"scale on gpu_demand")
	}
	if frozen := m.power.where(isFrozen); len(frozen) > 0 {
		findings.Add(show.Warning, "FrozenExporter",
			"The power reading of "+show.Some(frozen)+" does not change at all. The exporter may be repeating old values, which look fresh.",
			"restart the exporter on that node")
	}
}

func checkOmitted(findings *show.Findings, m *Metric) {
	add := func(severity show.Severity, who string, p *report.Problem) {
		findings.Add(severity, p.Reason, fmt.Sprintf("No %s for %s: %s.", m.Name, who, p.Cause), p.NextStep)
	}
	pods := m.podValues()
	// Pods with one reason may have different causes, and each wait has its own length.
	namesByProblem := map[report.Problem][]string{}
	var problems []report.Problem
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		p := pods[name].Problem
		if p == nil {
			continue
		}
		if namesByProblem[*p] == nil {
			problems = append(problems, *p)
		}
		namesByProblem[*p] = append(namesByProblem[*p], name)
	}
	slices.SortStableFunc(problems, func(a, b report.Problem) int { return strings.Compare(a.Reason, b.Reason) })
	anyServed := len(m.servedPods()) > 0
	for _, p := range problems {
		add(severityOf(p.Reason, anyServed), show.Some(namesByProblem[p]), &p)
	}

	for _, item := range m.Items {
		p := item.Values[m.Name].Problem
		isOfPods := func(other report.Problem) bool { return other.Reason == p.Reason }
		if p != nil && !slices.ContainsFunc(problems, isOfPods) { // a group's own reason
			add(severityOf(p.Reason, false), item.Name, p)
		}
	}
}

// severityOf makes little of a reason that is part of a pod's normal life, unless the HPA is left with nothing.
func severityOf(reason string, hpaHasValues bool) show.Severity {
	switch {
	case !gpu.Reason(reason).Expected():
		return show.Problem
	case hpaHasValues:
		return show.Note
	default:
		return show.Warning
	}
}

// podValues returns each pod that a metric was read from.
func (m *Metric) podValues() map[string]report.Value {
	values := map[string]report.Value{}
	for _, item := range m.Items {
		for _, part := range m.withMembers(item) {
			if part.Kind == string(cluster.PodKind) {
				values[part.Name] = part.Values[m.Name]
			}
		}
	}
	return values
}

func (m *Metric) withMembers(item report.Item) []report.Item {
	return append([]report.Item{item}, item.Values[m.Name].Pods...)
}

func (m *Metric) servedPods() []report.Value {
	values := slices.Collect(maps.Values(m.podValues()))
	return slices.DeleteFunc(values, func(value report.Value) bool { return value.Value == nil })
}

// allServed reports whether some pods have a value, and the test holds for each.
func (m *Metric) allServed(holds func(report.Value) bool) bool {
	served := m.servedPods()
	fails := func(value report.Value) bool { return !holds(value) }
	return len(served) > 0 && !slices.ContainsFunc(served, fails)
}

// isPinned leaves out gpu_demand, which also sees the queue or else has a finding of its own.
func (m *Metric) isPinned(value report.Value) bool {
	if m.info.Signal != gpu.Utilization || m.Unit != gpu.Percent || hasTerms(value) {
		return false
	}
	return len(value.History) > 0 && slices.Min(value.History) >= 98
}

func lacksQueue(value report.Value) bool { return value.Terms != nil && !value.Terms.Queue }

// trends holds each pod's readings of one metric, oldest first.
type trends map[string][]float64

// where names the pods whose readings pass a test.
func (t trends) where(passes func([]float64) bool) []string {
	names := slices.Sorted(maps.Keys(t))
	return slices.DeleteFunc(names, func(name string) bool { return !passes(t[name]) })
}

// laterRange skips the first half, since a server takes its memory some time after it starts.
func laterRange(readings []float64) (low, high float64) {
	later := readings[len(readings)/2-1:]
	return slices.Min(later), slices.Max(later)
}

func isFullAndFlat(percents []float64) bool {
	if len(percents) < 2 {
		return false
	}
	low, high := laterRange(percents)
	return low >= 80 && high-low < 1
}

// isFrozen relies on a live power reading never repeating to the milliwatt for long. Whole watts may repeat.
func isFrozen(watts []float64) bool {
	if len(watts) < 10 {
		return false
	}
	low, high := laterRange(watts)
	return low == high && low != math.Trunc(low)
}
