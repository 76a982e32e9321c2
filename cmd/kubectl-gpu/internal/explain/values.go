package explain

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// checkValues reports the values that are missing, and those that will mislead an HPA.
func (a *analysis) checkValues(m *Metric) {
	if p := m.adapter.Problem; p != nil {
		a.Findings.Add(show.Problem, p.Reason, "No fresh data: "+p.Cause+".", p.NextStep)
		return
	}
	pods := m.podValues()
	a.checkOmitted(m, pods)
	maps.DeleteFunc(pods, func(_ string, value report.Value) bool { return value.Value == nil })
	if len(pods) == 0 {
		return
	}
	all := func(holds func(report.Value) bool) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(pods)), func(value report.Value) bool { return !holds(value) })
	}
	onUtilization := func(v report.Value) bool {
		return m.Name == gpu.UtilizationMetric || v.Terms != nil && v.Terms.Basis != "requests"
	}
	if all(func(v report.Value) bool { return onUtilization(v) && slices.Min(v.History) >= 98 }) {
		a.Findings.Add(show.Warning, "PinnedUtilization", "Utilization is pinned at 100%, so it cannot show how much more is needed. An LLM server reads that with a single request.",
			"scale on gpu_demand, and for an LLM server give it the capacity option")
	}
	if all(func(v report.Value) bool { return v.Terms != nil && !v.Terms.Queue }) {
		a.Findings.Add(show.Note, "NoQueueSignal", "The pods report no queue, so gpu_demand falls back to utilization and stops at 100.", "have Prometheus scrape the inference server's own metrics")
	}
	if strings.HasPrefix(m.Name, "gpu_memory_u") && a.steady(m, gpu.MemoryUtilizationMetric, 2, func(low, high float64) bool { return low >= 80 && high-low < 1 }) != nil {
		a.Findings.Add(show.Warning, "PreallocatedMemory", "GPU memory is nearly full and does not move, as when a server takes it all at start. More replicas will not lower it.",
			"scale on gpu_demand or inference_kv_cache_utilization")
	}
	// A live power reading never repeats to the milliwatt for long.
	if frozen := a.steady(m, gpu.PowerMetric, 10, func(low, high float64) bool { return low == high && low != math.Trunc(low) }); frozen != nil {
		a.Findings.Add(show.Warning, "FrozenExporter", "The power reading of "+show.Some(frozen)+" does not change at all. The exporter may be repeating old values, which look fresh.",
			"restart the exporter on that node")
	}
}

func (a *analysis) checkOmitted(m *Metric, pods map[string]report.Value) {
	byReason, served := map[string][]string{}, 0
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		if p := pods[name].Problem; p != nil {
			byReason[p.Reason] = append(byReason[p.Reason], name)
		} else {
			served++
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		names, severity := byReason[reason], show.Problem
		if gpu.Reason(reason).Expected() {
			if severity = show.Note; served == 0 {
				severity = show.Warning
			}
		}
		p := pods[names[0]].Problem
		a.Findings.Add(severity, reason, fmt.Sprintf("No %s for %s: %s.", m.Name, show.Some(names), p.Cause), p.NextStep)
	}
	if len(m.Items) == 0 && a.Autoscaler != nil && a.Autoscaler.Replicas > 0 {
		a.Findings.Add(show.Problem, "NothingToRead", "There is no object to read "+m.Name+" from.", "check the HPA's describedObject, and that the workload has pods")
	}
	for _, item := range m.Items {
		if p := item.Values[m.Name].Problem; p != nil && item.Kind != string(cluster.PodKind) && byReason[p.Reason] == nil {
			a.Findings.Add(show.Problem, p.Reason, fmt.Sprintf("No %s for %s: %s.", m.Name, item.Name, p.Cause), p.NextStep)
		}
	}
}

// steady names the pods whose history of another metric has enough points and stays within a range.
// It is a hint beside the main answer, so an error just gives none.
func (a *analysis) steady(of *Metric, metric string, points int, holds func(low, high float64) bool) []string {
	request := of.request
	request.Metrics, request.Options = []string{metric}, "window="+min(10*time.Minute, of.adapter.MaxWindow.Duration).String()
	result, err := a.env.Report(a.ctx, request)
	if err != nil {
		return nil
	}
	var names []string
	for name, value := range (&Metric{Name: metric, Items: result.Items}).podValues() {
		// The later half, since a server takes its memory some time after it starts.
		if history := value.History; len(history) >= points && holds(slices.Min(history[len(history)/2-1:]), slices.Max(history[len(history)/2-1:])) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
