package gateway

import (
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// LostAPod reports whether one of the gateway's own pods ceased to take requests in the width before a time.
func (f *Front) LostAPod(width time.Duration, until gpu.Time) bool {
	return slices.ContainsFunc(f.losses, func(at gpu.Time) bool { return until.Add(-width) < at && at <= until })
}

// noteFailedProbes adds to the losses. A pod that is unready because it has not yet served is no loss.
func (f *Front) noteFailedProbes() {
	for _, pod := range f.Pods {
		if pod.InService() && pod.UnreadySince >= pod.ServingSince {
			f.losses = append(f.losses, pod.UnreadySince)
		}
	}
}

// departuresIn returns the times at which the pods of a gateway were deleted or ended.
func (m *Map) departuresIn(namespace string, isOfGateway func(*cluster.Pod) bool) (times []gpu.Time) {
	for _, gone := range m.Cluster.Departures(cluster.Namespace, &cluster.Object{Ref: gpu.Ref{Name: namespace}}) {
		if isOfGateway(gone.Pod) {
			times = append(times, gone.Latest)
		}
	}
	return times
}

func (f *Front) hasSiblingOf(other *cluster.Pod) bool {
	return slices.ContainsFunc(f.Pods, func(pod *cluster.Pod) bool { return pod.Template == other.Template })
}
