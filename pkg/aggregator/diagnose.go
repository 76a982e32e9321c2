package aggregator

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Diagnose narrows down why a pod has no series, by looking at the rest of its
// node. It is apart from Pod because only an explanation is worth that cost.
// The more signals the snapshot holds, the sharper it is.
func (v *View) Diagnose(pod *cluster.Pod, metric gpu.Metric, reason gpu.Reason) gpu.Reason {
	if reason != gpu.NoSeries {
		return reason
	}
	if !metric.Scope.Hardware() {
		return gpu.NotScraped
	}
	wanted := metric.Signals[0]
	node := v.survey(pod)
	switch {
	case wanted == gpu.Utilization && (node.onSlice || pod.WantsSlice && !node.named && node.reporting == 0 && v.Snapshot[gpu.MemoryUsed] == nil):
		return gpu.NoProfiling
	case node.named:
		return gpu.NotExported
	case !pod.WantsGPU:
		return gpu.NoGPU
	case node.reporting == 0 && !node.anywhere:
		return gpu.NoSeries
	case node.reporting == 0:
		return gpu.NoExporter
	case node.credited == node.reporting, node.credited > 0 && node.overbooked:
		return gpu.SharedCard
	default:
		return gpu.Unattributed
	}
}

// survey is what the live GPU series of any signal say about a pod's node.
type survey struct {
	anywhere, sliced    bool
	reporting, credited int
	// named is set if one names the pod, and onSlice if that is a slice's.
	named, onSlice bool
	// overbooked is set if the node's pods ask for more devices than it has.
	overbooked bool
}

func (v *View) survey(pod *cluster.Pod) survey {
	var result survey
	pods := v.Cluster.PodsOn(pod.Node)
	devices := map[deviceKey]bool{}
	for _, histories := range v.Snapshot {
		for _, h := range histories {
			if !h.source.Scope.Hardware() || !v.fresh(h.newest) {
				continue
			}
			result.anywhere = true
			for _, s := range slices.DeleteFunc(v.seriesOn(h, pod.Node, pods), func(s *series) bool { return !v.fresh(s.seen) }) {
				origin := s.origin.Value()
				holder, _ := v.holder(&origin)
				result.sliced = result.sliced || origin.Device.Slice != ""
				key := keyOf(pod.Node, origin.Device)
				devices[key] = devices[key] || holder != nil
				if holder != nil && holder.UID == pod.UID {
					result.named, result.onSlice = true, result.onSlice || origin.Device.Slice != ""
				}
			}
		}
	}
	asked := 0
	for _, neighbour := range pods {
		if neighbour.State != cluster.Finished {
			asked += int(neighbour.Devices)
		}
	}
	for _, credited := range devices {
		if result.reporting++; credited {
			result.credited++
		}
	}
	result.overbooked = asked > result.reporting
	return result
}

// DiagnoseNode narrows down why a node has no series.
func (v *View) DiagnoseNode(name string, metric gpu.Metric) gpu.Reason {
	switch node := v.survey(&cluster.Pod{Node: name}); {
	case !metric.Scope.Hardware() || !node.anywhere:
		return gpu.NoSeries
	case node.reporting == 0:
		return gpu.NoExporter
	case node.sliced && metric.Signals[0] == gpu.Utilization:
		return gpu.NoProfiling
	default:
		return gpu.NotExported
	}
}
