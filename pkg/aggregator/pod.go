package aggregator

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// overloaded is the utilization from which a failed readiness probe is put down to load.
const overloaded = 50

// Pod reads one pod. If its state is FailingProbe, the snapshot must also hold utilization.
func (v *View) Pod(pod *cluster.Pod, q Query) Reading {
	if q.Metric.Scope.Hardware() && !pod.HoldsDevice {
		return Reading{Omitted: gpu.NoGPU}
	}
	scope := podScope{pod: pod, container: q.Container, from: v.eligibleFrom(pod)}
	if reason := v.ineligible(pod); reason != "" {
		return Reading{Omitted: reason}
	}
	reading := v.read(q, func(signal gpu.Signal) ([]track, gpu.Reason) {
		tracks, reason := v.podTracks(scope, signal)
		for i := range tracks {
			if t := &tracks[i]; t.usable() && v.blind(t, q.Window) {
				t.omitted = gpu.BlindShares
			}
		}
		return tracks, reason
	})
	if v.isNew(pod) && (reading.Omitted == gpu.TooFewSamples || reading.Omitted == gpu.NoSeries || v.awaitsFirstScrape(q, &reading)) {
		return Reading{Omitted: gpu.WarmingUp, Devices: reading.Devices}
	}
	return reading
}

// eligibleFrom is when a pod's samples begin to count. Kubernetes rounds its
// times down to the second, so the next second is the first that is certain.
func (v *View) eligibleFrom(pod *cluster.Pod) gpu.Time {
	return max(pod.ReadySince, pod.Started.Add(v.Rules.Warmup)).Add(time.Second)
}

// isNew reports whether a pod has not yet had the time to get a value.
func (v *View) isNew(pod *cluster.Pod) bool {
	return v.Now.Sub(v.eligibleFrom(pod)) < v.Rules.MaxSampleAge
}

func (v *View) ineligible(pod *cluster.Pod) gpu.Reason {
	switch pod.State {
	case cluster.Ready:
		return ""
	case cluster.Terminating:
		return gpu.Terminating
	case cluster.Loading:
		return gpu.NotReady
	case cluster.FailingProbe:
		if v.busy(pod) {
			return ""
		}
		return gpu.FailingProbe
	default:
		return gpu.NotRunning
	}
}

func (v *View) busy(pod *cluster.Pod) bool {
	tracks, _ := v.podTracks(podScope{pod: pod, from: v.eligibleFrom(pod)}, gpu.Utilization)
	latest := fold(measure(tracks, Query{Stat: window.Last}), gpu.Mean)
	return pod.HoldsDevice && latest.Omitted == "" && latest.Value >= overloaded
}
