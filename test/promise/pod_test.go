package promise

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// role is what a pod does. Only servers take requests and report a queue.
type role string

const (
	server  role = "web"
	worker  role = "worker" // part of a multi-node server: it has a GPU, and nothing else to report
	gateway role = "gateway"
)

// pod is one pod, as its kubelet knows it. Each node has one GPU.
type pod struct {
	name, node, version string
	role                role
	created             time.Time
	arguments           []string
	// clockError is how far its node's clock is ahead.
	clockError time.Duration

	// arrived, started, sidecarStarted and readinessChanged are by the node's clock. A zero start means not running.
	arrived, started, sidecarStarted, readinessChanged time.Time
	ready, terminating                                 bool
	// unreachable is set once its node has died.
	unreachable bool
	// disturbed is set while a disturbance is at work on it.
	disturbed bool

	// weight is its part of the traffic, against that of the others.
	weight float64
	// work is the part of its time, in percent, that it works now. finished counts its requests.
	work, finished float64
	// requestSeconds is the time that its requests have spent running.
	requestSeconds float64
	exporter       exporter
	scrapePhase    int
}

// letters are those of Kubernetes's own names. The adapter finds a workload's past pods by such names.
const letters = "bcdfghjklmnpqrstvwxz"

func hashOf(version int) string { return "v" + letters[version:version+1] }

func podName(role role, version, number int) string {
	return fmt.Sprintf("%s-%s-bbb%c%c", role, hashOf(version), letters[number/len(letters)], letters[number%len(letters)])
}

func (p *pod) startedLongAgo() {
	p.arrived = time.Now().Add(-time.Hour)
	p.started = p.arrived
	p.sidecarStarted = p.arrived
	p.readinessChanged = p.arrived.Add(time.Minute)
	p.ready = true
}

func (p *pod) now() time.Time { return time.Now().Add(p.clockError) }

func (p *pod) running() bool { return !p.started.IsZero() }

func (p *pod) takesRequests() bool {
	isGone := p.terminating || p.unreachable
	return p.role == server && p.ready && !isGone
}

func (p *pod) setReady(ready bool) {
	if p.ready != ready {
		p.ready = ready
		p.readinessChanged = p.now()
	}
}

// object is the pod as the API server holds it.
func (p *pod) object() *corev1.Pod {
	object := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         fixture.Namespace,
			Name:              p.name,
			CreationTimestamp: metav1.NewTime(p.created),
			UID:               types.UID(p.name + "-uid"),
			Labels:            map[string]string{"app": string(p.role), "pod-template-hash": p.version},
			OwnerReferences:   fixture.OwnedBy("ReplicaSet", string(p.role)+"-"+p.version),
		},
		Spec:   corev1.PodSpec{NodeName: p.node, Containers: []corev1.Container{{Name: "proxy"}, {Name: "main", Args: p.arguments}}},
		Status: p.status(),
	}
	if p.role != gateway {
		object.Spec.Containers[1].Resources.Limits = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}
	}
	if p.terminating {
		object.DeletionTimestamp = new(metav1.Now())
	}
	return object
}

func (p *pod) status() corev1.PodStatus {
	if p.arrived.IsZero() {
		return corev1.PodStatus{Phase: corev1.PodPending}
	}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(p.readinessChanged)}
	if p.ready {
		ready.Status = corev1.ConditionTrue
	}
	return corev1.PodStatus{
		Phase:             corev1.PodRunning,
		StartTime:         new(metav1.NewTime(p.arrived)),
		Conditions:        []corev1.PodCondition{ready},
		ContainerStatuses: []corev1.ContainerStatus{containerStatus("main", p.started), containerStatus("proxy", p.sidecarStarted)},
	}
}

func containerStatus(name string, started time.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: name}
	if !started.IsZero() {
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}
	}
	return status
}
