package aggregator

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Group reads the pods of a workload or namespace as one.
func (v *View) Group(pods []*cluster.Pod, q Query) Reading {
	if len(pods) == 0 {
		return Reading{Omitted: gpu.NoPods}
	}
	if q.Metric.Kind.Counts() {
		return v.countHeld(pods, q)
	}
	members := make([]Reading, len(pods))
	for i, pod := range pods {
		members[i] = v.Pod(pod, q)
	}
	var sharers map[deviceKey]int
	if q.Pods == gpu.Sum && q.Metric.Scope.Hardware() {
		sharers = countSharers(pods, members)
	}
	var parts tally
	for i, pod := range pods {
		switch member := &members[i]; {
		case member.Omitted == "":
			parts.add(v.withoutCopies(member, pod.Node, q, sharers), member.At)
		case pod.State == cluster.Ready && pod.WantsGPU && !v.isNew(pod) && member.Omitted != gpu.NoContainer:
			parts.miss(member.Omitted)
		}
	}
	reading := bounded(parts.combine(q.Pods))
	if reading.Members = members; len(parts.values) == 0 {
		reading.Omitted = members[0].Omitted
	}
	return reading
}

func countSharers(pods []*cluster.Pod, members []Reading) map[deviceKey]int {
	sharers := map[deviceKey]int{}
	for i, pod := range pods {
		for _, d := range members[i].Devices {
			if members[i].Omitted == "" && d.Omitted == "" && d.Device.Card() != "" {
				sharers[keyOf(pod.Node, d.Device)]++
			}
		}
	}
	return sharers
}

// withoutCopies splits each copied value evenly among its sharers, so that a sum has it once.
func (v *View) withoutCopies(member *Reading, node string, q Query, sharers map[deviceKey]int) float64 {
	var split []DeviceReading
	for i, d := range member.Devices {
		if n := sharers[keyOf(node, d.Device)]; n > 1 && d.Omitted == "" && !v.isShare(d.track) {
			if split == nil {
				split = slices.Clone(member.Devices)
			}
			split[i].Value /= float64(n)
		}
	}
	if split == nil {
		return member.Value
	}
	// The difference, since gpu_demand has more in it than its devices' values.
	return member.Value - fold(member.Devices, q.GPUs).Value + fold(split, q.GPUs).Value
}
