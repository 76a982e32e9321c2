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
	var sharers map[copyKey]int
	if q.Pods == gpu.Sum && q.Metric.Scope.Hardware() {
		sharers = countSharers(pods, members)
	}
	var parts tally
	for i, pod := range pods {
		switch member := &members[i]; {
		case member.Omitted == "":
			parts.add(v.withoutCopies(member, pod.Node, q, sharers), member.At)
		case pod.State == cluster.Ready && !v.isNew(pod) && member.Omitted != gpu.NoContainer && holdsGPU(i, pods, members):
			parts.miss(member.Omitted)
		}
	}
	reading := bounded(parts.combine(q.Pods))
	if reading.Members = members; len(parts.values) == 0 {
		reading.Omitted = members[0].Omitted
	}
	return reading
}

// holdsGPU also knows a resource with an unfamiliar name, once it has had a reading in this pod or a sibling.
func holdsGPU(i int, pods []*cluster.Pod, members []Reading) bool {
	pod := pods[i]
	if pod.WantsGPU || !pod.HoldsDevice {
		return pod.WantsGPU
	}
	for j, sibling := range pods {
		if len(members[j].Devices) > 0 && sibling.HoldsDevice && !sibling.WantsGPU && sibling.Owner == pod.Owner {
			return true
		}
	}
	return false
}

// copyKey is the same for the readings that may be copies of one value.
type copyKey struct {
	deviceKey
	share string
}

func copyKeyOf(node string, d *DeviceReading) copyKey {
	return copyKey{keyOf(node, d.Device), d.track.strands[0].share}
}

func countSharers(pods []*cluster.Pod, members []Reading) map[copyKey]int {
	sharers := map[copyKey]int{}
	for i, pod := range pods {
		for _, d := range members[i].Devices {
			if members[i].Omitted == "" && d.Omitted == "" && d.Device.Card() != "" {
				sharers[copyKeyOf(pod.Node, &d)]++
			}
		}
	}
	return sharers
}

// withoutCopies splits each copied value evenly among its sharers, so that a sum has it once.
func (v *View) withoutCopies(member *Reading, node string, q Query, sharers map[copyKey]int) float64 {
	var split []DeviceReading
	for i, d := range member.Devices {
		if n := sharers[copyKeyOf(node, &d)]; n > 1 && d.Omitted == "" && !v.isShare(d.track) {
			if split == nil {
				split = slices.Clone(member.Devices)
			}
			split[i].Value /= float64(n)
		}
	}
	if split == nil {
		return member.Value
	}
	own, terms := fold(split, q.GPUs).Value, member.Terms
	if terms == nil {
		return own
	}
	whole := fold(member.Devices, q.GPUs).Value
	if whole == 0 {
		return member.Value
	}
	return terms.Busy*own/whole + terms.Growth + terms.Backlog // the queue is the pod's own
}
