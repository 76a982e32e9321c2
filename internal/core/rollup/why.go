package rollup

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// WhyPodLacks sharpens the reason that a pod has no value. It is too costly for every read.
func (a *Aggregator) WhyPodLacks(pod *cluster.Pod, metric gpu.Metric, reason gpu.Reason) gpu.Reason {
	switch {
	case reason == gpu.Stale && metric.Scope.Hardware() && a.DiagnosePod(pod, metric.Signals[0]) == gpu.Unattributed:
		return gpu.Unattributed // its exporter is up, and has stopped naming it
	case reason != gpu.NoSeries:
		return reason
	case metric.Scope.Hardware():
		return a.DiagnosePod(pod, metric.Signals[0])
	default:
		return gpu.NotScraped
	}
}

// WhyNodeLacks sharpens the reason that a node has no value.
func (a *Aggregator) WhyNodeLacks(node string, metric gpu.Metric, reason gpu.Reason) gpu.Reason {
	if reason != gpu.NoSeries || !metric.Scope.Hardware() {
		return reason
	}
	return a.DiagnoseNode(node, metric.Signals[0])
}

// StaleSeries names a pod's series of these signals whose newest reading is too old.
func (a *Aggregator) StaleSeries(pod *cluster.Pod, signals []gpu.Signal) []string {
	var names []string
	for _, signal := range signals {
		for _, track := range a.View.Pod(attribution.PodScope{Pod: pod}, signal).Tracks {
			if track.Omitted == gpu.Stale && !slices.Contains(names, track.Source.Name) {
				names = append(names, track.Source.Name)
			}
		}
	}
	return names
}
