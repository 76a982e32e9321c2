package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// statusDelay is how long after a container's restart the kubelet may stamp the
// pod as unready. Such a pod is loading, and has not failed a probe.
const statusDelay = 5 * time.Second

// readStatus takes what one status shows by itself. memory.go adds what earlier ones showed.
func (p *Pod) readStatus(pod *corev1.Pod) {
	started, running := startOf(mainStatuses(pod))
	p.Created = instant(pod.CreationTimestamp)
	p.Started = started
	p.startStamp = started
	p.Arrived = started
	if pod.Status.StartTime != nil {
		p.Arrived = instant(*pod.Status.StartTime)
	}

	ready, changed := readiness(pod)
	if !ready {
		p.UnreadySince = cmp.Or(changed, p.Created)
	}
	switch phase := pod.Status.Phase; {
	case phase == corev1.PodSucceeded, phase == corev1.PodFailed:
		p.State = Finished
		p.Ended = max(endOf(pod.Status.ContainerStatuses), changed, p.Arrived)
	case pod.DeletionTimestamp != nil:
		p.State = Terminating
		p.UnreadySince = deletedAt(pod)
	case phase != corev1.PodRunning, !running:
		p.State = Stopped
	case ready:
		p.State = Ready
		p.readyStamp = changed
		p.ReadySince = changed
		p.ServingSince = changed
	case changed > started.Add(statusDelay):
		p.State = FailingProbe
		p.ServingSince = changed
		p.Past = WasServing
	default:
		p.State = Loading
	}
}

// mainStatuses returns the statuses of the containers that do the pod's work.
func mainStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	names := mainContainers(pod)
	var statuses []corev1.ContainerStatus
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if slices.Contains(names, status.Name) {
			statuses = append(statuses, status)
		}
	}
	if len(statuses) == 0 {
		return pod.Status.ContainerStatuses
	}
	return statuses
}

// mainContainers names the containers that hold a GPU, or else any device. A pod
// with neither has one main container: the one whose log kubectl would show.
func mainContainers(pod *corev1.Pod) []string {
	if names := containersHolding(&pod.Spec, isGPU); len(names) > 0 {
		return names
	}
	if names := containersHolding(&pod.Spec, isExtended); len(names) > 0 {
		return names
	}
	if name := pod.Annotations["kubectl.kubernetes.io/default-container"]; name != "" {
		return []string{name}
	}
	if len(pod.Spec.Containers) == 0 {
		return nil
	}
	return []string{pod.Spec.Containers[0].Name}
}

// containersHolding names the long-running containers that have such a resource, or a claim.
func containersHolding(spec *corev1.PodSpec, matches func(corev1.ResourceName) bool) []string {
	var names []string
	consider := func(container *corev1.Container) {
		if len(container.Resources.Claims) > 0 || hasAny(container.Resources.Limits, matches) {
			names = append(names, container.Name)
		}
	}
	for i := range spec.Containers {
		consider(&spec.Containers[i])
	}
	for i := range spec.InitContainers {
		policy := spec.InitContainers[i].RestartPolicy
		if policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			consider(&spec.InitContainers[i])
		}
	}
	return names
}

// startOf returns the latest start among the containers, and whether all of them run.
func startOf(statuses []corev1.ContainerStatus) (started gpu.Time, running bool) {
	running = len(statuses) > 0
	for i := range statuses {
		state := statuses[i].State.Running
		if state == nil {
			running = false
			continue
		}
		started = max(started, instant(state.StartedAt))
	}
	return started, running
}

// endOf returns the latest end among the containers. An evicted pod may have none.
func endOf(statuses []corev1.ContainerStatus) (ended gpu.Time) {
	for i := range statuses {
		if state := statuses[i].State.Terminated; state != nil {
			ended = max(ended, instant(state.FinishedAt))
		}
	}
	return ended
}

func readiness(pod *corev1.Pod) (ready bool, changed gpu.Time) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue, instant(condition.LastTransitionTime)
		}
	}
	return false, 0
}

// deletedAt undoes the grace period, which the API server adds to the deletion's stamp.
func deletedAt(pod *corev1.Pod) gpu.Time {
	deadline := instant(*pod.DeletionTimestamp)
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		return deadline.Add(-time.Duration(*grace) * time.Second)
	}
	return deadline
}

// instant is 0 for a time that is not set.
func instant(t metav1.Time) gpu.Time { return max(0, gpu.At(t.Time)) }
