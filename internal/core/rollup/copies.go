package rollup

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// copyCounts says how many of a group's pods were told each device's whole value.
type copyCounts map[attribution.CopyKey]int

func countCopies(pods []*cluster.Pod, readings []Reading) copyCounts {
	counts := copyCounts{}
	for i, pod := range pods {
		if readings[i].Omitted != "" {
			continue
		}
		for _, d := range readings[i].Devices {
			if mayBeCopied(d) {
				counts[d.CopyKey(pod.Node)]++
			}
		}
	}
	return counts
}

func mayBeCopied(d measure.Device) bool {
	return d.Usable() && d.Sharing.IsWholeDevice() && d.Device.Card() != ""
}

// ownPart splits each copied value evenly among the pods that have it, so that a
// sum counts it once. Two pods that are each told 80 add 40 each.
func (c copyCounts) ownPart(pod *Reading, node string, q Query) float64 {
	isCopied := func(d measure.Device) bool { return mayBeCopied(d) && c[d.CopyKey(node)] > 1 }
	if len(c) == 0 || !slices.ContainsFunc(pod.Devices, isCopied) {
		return pod.Value
	}
	split := slices.Clone(pod.Devices)
	for i, d := range split {
		if isCopied(d) {
			split[i].Value /= float64(c[d.CopyKey(node)])
		}
	}
	own := measure.Combine(split, q.GPUs).Value
	if pod.Terms == nil {
		return own
	}

	// Of gpu_demand, only Busy comes from the card. The queue is the pod's own.
	terms := *pod.Terms
	if whole := measure.Combine(pod.Devices, q.GPUs).Value; whole > 0 {
		terms.Busy *= own / whole
	}
	return demand.Total(terms)
}
