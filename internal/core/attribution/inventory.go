package attribution

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Inventory joins what several signals found for one object into its reporting
// devices, each once. No one signal covers them all: a slice may lack utilization.
func Inventory(bySignal []Found) Found {
	var devices []Track
	whyNone := gpu.NoSeries
	for _, found := range bySignal {
		usable := without(found.Tracks, func(t *Track) bool { return !t.Usable() })
		devices = FillFromLowerRank(devices, usable)
		if whyNone == gpu.NoSeries && len(usable) == 0 {
			whyNone = found.whyNoneUsable()
		}
	}
	if len(devices) == 0 {
		return absent(whyNone)
	}
	return Found{Tracks: keepSlices(devices)}
}

func (f Found) whyNoneUsable() gpu.Reason {
	if f.Absent != "" {
		return f.Absent
	}
	return f.Tracks[0].Omitted
}

// HeldOn returns the devices of a node that a pod holds, Ready or not. Any source
// of any of the signals may be the one that names the holder.
func (v *View) HeldOn(node string, signals []gpu.Signal) []Track {
	pods := v.Cluster.PodsOn(node)
	var held []Track
	for _, signal := range signals {
		for _, h := range v.Snapshot[signal] {
			if h.Len() == 0 {
				continue
			}
			for _, t := range v.gatherNode(h, node, pods) {
				if v.isHeld(&t) {
					held = append(held, t)
				}
			}
		}
	}
	return held
}

func (v *View) isHeld(t *Track) bool {
	return slices.ContainsFunc(t.strands, func(s strand) bool {
		origin := s.Origin()
		pod := v.holder(&origin)
		if pod == nil || pod.State == cluster.Finished {
			return false
		}
		return v.Fresh(s.Seen) && v.mismatch(t.history, &origin, pod) == ""
	})
}
