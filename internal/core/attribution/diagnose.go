package attribution

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// DiagnosePod narrows down why a pod has no series of a hardware signal, by looking at
// the rest of its node. Only an explanation is worth that cost, and no value depends on it.
// The more signals the snapshot holds, the sharper it is.
func (v *View) DiagnosePod(pod *cluster.Pod, wanted gpu.Signal) gpu.Reason {
	node := v.surveyNode(pod.Node, pod.UID)
	// Without the memory signal, a slice that lacks profiling series has none at all.
	unseenSlice := pod.WantsSlice && node.reporting == 0 && v.Snapshot[gpu.MemoryUsed] == nil
	switch {
	case wanted == gpu.Utilization && (node.podIsOnSlice || unseenSlice):
		return gpu.NoProfiling
	case node.namesPod:
		return gpu.NotExported
	case !pod.WantsGPU:
		return gpu.NoGPU
	case !node.fleetReports:
		return gpu.NoSeries
	case node.reporting == 0:
		return gpu.NoExporter
	case node.credited == node.reporting:
		return gpu.SharedCard
	case node.credited > 0 && node.asked > node.reporting:
		return gpu.SharedCard
	default:
		return gpu.Unattributed
	}
}

// DiagnoseNode narrows down why a node has no series of a hardware signal.
func (v *View) DiagnoseNode(name string, wanted gpu.Signal) gpu.Reason {
	node := v.surveyNode(name, "")
	switch {
	case !node.fleetReports:
		return gpu.NoSeries
	case node.reporting == 0:
		return gpu.NoExporter
	case node.hasSlices && wanted == gpu.Utilization:
		return gpu.NoProfiling
	default:
		return gpu.NotExported
	}
}

// survey is what the live GPU series of all signals say about a node, and about one pod on it.
type survey struct {
	// fleetReports is set if any node has such series.
	fleetReports bool
	// profilesSlices is set if a slice has a utilization, and hasShares if a series is one pod's on a shared card.
	hasSlices, profilesSlices, hasShares bool
	// These count devices: those that report, those of them that name a pod, and those that the node's pods ask for.
	reporting, credited, asked int

	namesPod, podIsOnSlice bool
}

func (v *View) surveyNode(node, podUID string) survey {
	histories := v.liveHardware()
	pods := v.Cluster.PodsOn(node)
	result := survey{fleetReports: len(histories) > 0, asked: devicesAskedBy(pods)}
	reporting, credited := map[DeviceKey]bool{}, map[DeviceKey]*cluster.Pod{}
	for _, h := range histories {
		for _, s := range v.seriesOn(h, node, pods) {
			if !v.Fresh(s.Seen) {
				continue
			}
			origin := s.Origin()
			isSlice := origin.Device.Slice != ""
			result.hasSlices = result.hasSlices || isSlice
			result.profilesSlices = result.profilesSlices || isSlice && h.Source().Signal == gpu.Utilization
			reporting[KeyOf(node, origin.Device)] = true

			holder := v.holder(&origin)
			if holder == nil {
				continue
			}
			earlier := credited[KeyOf(node, origin.Device)]
			hasSecondHolder := earlier != nil && earlier.UID != holder.UID
			isPodsOwnPart := origin.Share != "" && holder.CardPercent > 0
			result.hasShares = result.hasShares || hasSecondHolder || isPodsOwnPart
			credited[KeyOf(node, origin.Device)] = holder
			if holder.UID == podUID {
				result.namesPod = true
				result.podIsOnSlice = result.podIsOnSlice || isSlice
			}
		}
	}
	result.reporting = len(reporting)
	result.credited = len(credited)
	return result
}

func (v *View) liveHardware() []*samples.History {
	var live []*samples.History
	for _, histories := range v.Snapshot {
		for _, h := range histories {
			if h.Source().Scope.Hardware() && v.Fresh(h.Newest()) {
				live = append(live, h)
			}
		}
	}
	return live
}

func devicesAskedBy(pods []*cluster.Pod) int {
	asked := 0
	for _, pod := range pods {
		if pod.State != cluster.Finished {
			asked += int(pod.Devices)
		}
	}
	return asked
}
