package cluster

import (
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Pod is the little of a pod that the adapter uses. It is immutable.
type Pod struct {
	gpu.Ref
	UID    string
	Node   string
	Labels LabelSet
	Owner  Owner
	// RandomName is set if no pod in another cluster is likely to have its name.
	RandomName bool

	State State
	// Started is when the last of its containers started, and ReadySince its last turn to Ready.
	Started, ReadySince gpu.Time

	// HoldsDevice is set by any extended resource or claim, since vendors and
	// admins name GPU resources freely.
	HoldsDevice bool
	// WantsGPU is set when that resource is recognisably a GPU, or a claim.
	WantsGPU bool
	// WantsSlice is set when it is a MIG slice.
	WantsSlice bool
	// Devices is how many it asks for, or 0 if that is unknown.
	Devices int32
}

// State is where a pod is in its life.
type State uint8

// The states.
const (
	// Stopped is any pod with a container that is not running.
	Stopped State = iota
	// Finished pods have given their devices back.
	Finished
	// Loading pods run and have not been Ready since they started.
	Loading
	Ready
	// FailingProbe pods turned unready after their containers started.
	FailingProbe
	Terminating
)

// TrimPod keeps what the adapter uses.
func TrimPod(pod *corev1.Pod) *Pod {
	p := &Pod{
		Ref:    gpu.Ref{Namespace: intern(pod.Namespace), Name: pod.Name},
		UID:    string(pod.UID),
		Node:   intern(pod.Spec.NodeName),
		Labels: newLabelSet(pod.Labels),
		Owner:  controllerOf(pod),
	}
	p.RandomName = pod.GenerateName != "" && p.Owner.value().kind != StatefulSet
	p.readDevices(&pod.Spec)
	p.readStatus(pod)
	return p
}

func (p *Pod) readDevices(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			// An extended resource must have a limit, so the requests add nothing.
			for name, amount := range containers[i].Resources.Limits {
				if !isExtended(name) || amount.IsZero() {
					continue
				}
				p.HoldsDevice = true
				if isGPU(name) {
					p.WantsGPU = true
					p.WantsSlice = p.WantsSlice || strings.HasPrefix(string(name), "nvidia.com/mig-")
					p.Devices += int32(min(amount.Value(), 1<<16))
				}
			}
		}
	}
	if len(spec.ResourceClaims) > 0 {
		p.HoldsDevice, p.WantsGPU, p.Devices = true, true, 0
	}
}

func isExtended(name corev1.ResourceName) bool {
	domain, _, found := strings.Cut(string(name), "/")
	return found && domain != "kubernetes.io" && (!strings.HasSuffix(domain, ".kubernetes.io") || domain == "deviceclass.resource.kubernetes.io")
}

// HasGPU reports whether a node's resources include a GPU.
func HasGPU(resources corev1.ResourceList) bool {
	for name, amount := range resources {
		if isGPU(name) && !amount.IsZero() {
			return true
		}
	}
	return false
}

// isGPU reports whether a resource's name shows it to be a GPU or part of one.
func isGPU(name corev1.ResourceName) bool {
	domain, rest, _ := strings.Cut(strings.ToLower(string(name)), "/")
	network := strings.Contains(rest, "rdma") || strings.Contains(rest, "hostdev") || strings.Contains(rest, "mlnx") || strings.Contains(rest, "sriov")
	return isExtended(name) && !network &&
		(domain == "nvidia.com" || domain == "amd.com" || strings.Contains(domain+"/"+rest, "gpu") || strings.Contains(rest, "vcuda"))
}

func (p *Pod) readStatus(pod *corev1.Pod) {
	running := pod.Status.Phase == corev1.PodRunning && len(pod.Status.ContainerStatuses) > 0
	for i := range pod.Status.ContainerStatuses {
		if state := pod.Status.ContainerStatuses[i].State.Running; state != nil {
			p.Started = max(p.Started, instant(state.StartedAt.Time))
		} else {
			running = false
		}
	}
	var ready corev1.PodCondition
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			ready = condition
		}
	}
	switch changed := instant(ready.LastTransitionTime.Time); {
	case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		p.State = Finished
	case pod.DeletionTimestamp != nil:
		p.State = Terminating
	case !running:
		p.State = Stopped
	case ready.Status == corev1.ConditionTrue:
		p.State, p.ReadySince = Ready, changed
	case changed > p.Started:
		p.State = FailingProbe
	default:
		p.State = Loading
	}
}

func instant(t time.Time) gpu.Time { return max(0, gpu.At(t)) }

// intern shares the strings that many pods repeat.
func intern(s string) string { return unique.Make(s).Value() }
