package env

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// longestStart is the longest time that is taken for a start. A longer one is more likely a probe that failed later.
const longestStart = time.Hour

// StartTime is the usual time from a pod's creation to Ready: the median wait for a node and an image, plus the time to load.
// A status has only the last time that a pod turned Ready. A failed probe can only make that later, so the quickest load counts.
func (w *Workload) StartTime() (start time.Duration, known bool) {
	var waits, loads []time.Duration
	for i := range w.Pods {
		pod := cluster.TrimPod(&w.Pods[i])
		took := pod.ReadySince.Sub(pod.Created)
		isReadyInFirstRun := pod.State == cluster.Ready && !HasRestarted(&w.Pods[i])
		isPlausible := took >= 0 && took <= longestStart
		if isReadyInFirstRun && isPlausible {
			waits = append(waits, pod.Started.Sub(pod.Created))
			loads = append(loads, pod.ReadySince.Sub(pod.Started))
		}
	}
	if waits == nil {
		return 0, false
	}
	slices.Sort(waits)
	return waits[len(waits)/2] + slices.Min(loads), true
}

// LeastStartTime is for a workload whose StartTime is unknown. It goes by the probes' initial delays, and by the age of a pod that still loads.
func (w *Workload) LeastStartTime(now time.Time) time.Duration {
	var least time.Duration
	for _, example := range w.Examples() {
		for _, container := range example.Spec.Containers {
			least = max(least, initialDelay(container.StartupProbe), initialDelay(container.ReadinessProbe))
		}
	}
	for i := range w.Pods {
		if pod := &w.Pods[i]; cluster.TrimPod(pod).State == cluster.Loading && !HasRestarted(pod) {
			least = max(least, now.Sub(pod.CreationTimestamp.Time))
		}
	}
	return least
}

func initialDelay(probe *corev1.Probe) time.Duration {
	if probe == nil {
		return 0
	}
	return time.Duration(probe.InitialDelaySeconds) * time.Second
}

// HasRestarted reports whether any of a pod's containers has run before.
func HasRestarted(pod *corev1.Pod) bool {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool { return status.RestartCount > 0 })
}
