package rollup

import (
	"cmp"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// countDevices gives each reporting device a value of 1, whichever signal shows it.
func countDevices(_ *Aggregator, q Query, of object) Reading {
	var bySignal []attribution.Found
	for _, signal := range q.Metric.Signals {
		bySignal = append(bySignal, of.find(signal))
	}
	inventory := attribution.Inventory(bySignal)
	if inventory.Absent != "" {
		return omitted(inventory.Absent)
	}
	devices := measure.Each(inventory.Tracks, 0, window.Last, 0)
	for i := range devices {
		devices[i].Value = 1
	}
	return ofDevices(measure.Combine(devices, gpu.Sum))
}

// countHeld counts the devices of a group's served pods, a shared one once.
func (a *Aggregator) countHeld(pods []*cluster.Pod, members []Reading) Reading {
	held := map[attribution.DeviceKey]bool{}
	oldest := a.Now
	for i, pod := range pods {
		if members[i].Omitted != "" {
			continue
		}
		oldest = min(oldest, members[i].At)
		for _, d := range members[i].Devices {
			key := attribution.KeyOf(pod.Node, d.Device)
			key.Card = cmp.Or(key.Card, pod.Name) // a card with no identity is taken to be the pod's alone
			held[key] = true
		}
	}
	if len(held) == 0 {
		return omitted(members[0].Omitted)
	}
	return Reading{Value: float64(len(held)), At: oldest}
}

// countAllocated narrows a node's count of devices to those that a pod holds, Ready or not.
func (a *Aggregator) countAllocated(node string, q Query, count Reading) Reading {
	held := a.HeldOn(node, q.Metric.Signals)
	count.Value = 0
	for i := range count.Devices {
		d := &count.Devices[i]
		d.Value = 0
		if slices.ContainsFunc(held, func(t attribution.Track) bool { return t.SameDevice(d.Track) }) {
			d.Value = 1
		}
		count.Value += d.Value
	}
	if count.Value == 0 && slices.ContainsFunc(a.Cluster.PodsOn(node), a.shouldHoldGPU) {
		return omitted(gpu.Unattributed) // an exporter that maps no pods makes every GPU look free
	}
	return count
}

func (a *Aggregator) shouldHoldGPU(pod *cluster.Pod) bool {
	return pod.WantsGPU && pod.State == cluster.Ready && !a.isNew(pod)
}
