package cluster

import (
	"cmp"
	"strings"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Pod is the little of a pod that the adapter uses. It is immutable. Its times fall like this:
//
//	Arrived    Started    ServingSince    UnreadySince    ReadySince
//	   |-- pulls --|-- loads --|--- serves ---|-- fails a probe --|-- serves again
type Pod struct {
	gpu.Ref
	UID    string
	Node   string
	Labels LabelSet
	Owner  Owner
	// Template is the same for the pods that one workload makes alike, also across
	// a rollout. It is zero if the pod's controller is not known to do that.
	Template Owner

	// Created is by the API server's clock. Arrived is when its node took it on.
	Created, Arrived gpu.Time
	// Started is when the last of its GPU containers started, and ReadySince its last turn to Ready.
	Started, ReadySince gpu.Time
	// ServingSince is the earliest time, since that start, at which it is known
	// to have finished loading. A failed probe does not move it.
	ServingSince gpu.Time
	// UnreadySince is its last turn to unready. It stays when the pod is Ready again,
	// and is 0 for a Ready pod that was not seen to fail its probe.
	UnreadySince gpu.Time
	// Ended is when a Finished pod gave its devices back.
	Ended gpu.Time
	// startStamp is Started by the node's own clock. It tells one run of the containers from the next.
	// readyStamp does the same for its turns to Ready.
	startStamp, readyStamp gpu.Time

	// GPUContainer names the container that holds its GPUs. It is empty if none does, or several do.
	GPUContainer string
	// Models are the names that its LLM server answers to, with spaces between. It is empty if its arguments do not give them all.
	Models string
	// MaxBatch is the most requests that each engine of its LLM server runs at once, or 0 if its arguments do not say.
	MaxBatch int32
	// Devices is how many it asks for, or 0 if that is unknown.
	Devices int32
	// CardPercent is how much of a card its container may use, or 0 if it has no such limit.
	CardPercent float32

	State State
	Past  Past

	// RandomName is set if no pod in another cluster is likely to have its name.
	RandomName bool
	// HoldsDevice is set by any extended resource or claim, since vendors and
	// admins name GPU resources freely.
	HoldsDevice bool
	// WantsGPU is set when that resource is recognisably a GPU, or a claim.
	WantsGPU bool
	// WantsSlice is set when it is a MIG slice.
	WantsSlice bool
	// RunsLLM is set if the image or the command of a GPU container names a known LLM server.
	RunsLLM bool
}

// State is where a pod is in its life.
type State uint8

// The states. Only a pod's GPU containers count, so a sidecar's restart is just a failed probe.
const (
	// Stopped is any pod with a GPU container that is not running.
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

// Past is what a pod did before its ServingSince. Kubernetes keeps only the last
// change of readiness, so the adapter knows this only if it was watching.
type Past uint8

// The pasts.
const (
	// PastUnknown pods turned Ready then, either for the first time or after a failed probe.
	PastUnknown Past = iota
	// WasLoading pods were seen to turn Ready for the first time.
	WasLoading
	// WasServing pods had been Ready already, for an unknown time.
	WasServing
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
	p.Template = templateOf(p.Owner, pod.Labels)
	p.readDevices(pod)
	p.readServer(&pod.Spec)
	p.readStatus(pod)
	return p
}

// rolloutHashLabel is what an Argo Rollout has in place of a Deployment's label.
const rolloutHashLabel = "rollouts-pod-template-hash"

// templateOf follows a ReplicaSet to its Deployment by name: a Deployment adds the hash of its template to its own.
func templateOf(owner Owner, labels map[string]string) Owner {
	ref := owner.value()
	// A controller that stamps a revision on its pods, as a CloneSet does, makes them from a template.
	hasRevision := labels[appsv1.ControllerRevisionHashLabelKey] != ""
	if !kinds.Of(ref.kind).IsWorkload() && !hasRevision {
		return Owner{}
	}
	hash := cmp.Or(labels[appsv1.DefaultDeploymentUniqueLabelKey], labels[rolloutHashLabel])
	deployment, hasHash := strings.CutSuffix(ref.name, "-"+hash)
	if ref.kind == ReplicaSet && hasHash {
		return Owner{unique.Make(ownerRef{kind: Deployment, name: deployment})}
	}
	return owner
}

// isReplica reports whether its siblings take over the pod's work when it goes.
func (p *Pod) isReplica() bool { return p.Template != Owner{} && !p.hasOwnWork() }

func (p *Pod) hasOwnWork() bool {
	kind := p.Owner.value().kind
	return kinds.Of(kind).Role == kinds.Batch || kind == Kind(kinds.DaemonSet.Name)
}

// InService reports whether the pod has finished loading and still runs.
func (p *Pod) InService() bool { return p.State == Ready || p.State == FailingProbe }

// intern shares the strings that many pods repeat.
func intern(s string) string { return unique.Make(s).Value() }
