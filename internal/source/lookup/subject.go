package lookup

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Subject is one object that a request is about.
type Subject struct {
	Kind cluster.Kind
	gpu.Ref
	// Pods are the pod itself, or the group's members.
	Pods []*cluster.Pod
	// Departures are the pods that a workload has lost lately.
	Departures []cluster.Departure
	// Blueprint is set for a workload with no pod in service, if its gateway is of interest.
	Blueprint *Blueprint
	// Shape says how the pods make up replicas.
	Shape Shape
	// Unwatched is set for a kind that has no row in the table of kinds.
	Unwatched *kinds.Kind
}

// Row describes the subject's kind.
func (s *Subject) Row() kinds.Kind {
	if s.Unwatched != nil {
		return *s.Unwatched
	}
	return kinds.Of(s.Kind)
}

// PodSubjects makes each pod a subject.
func PodSubjects(pods []*cluster.Pod) []Subject {
	subjects := make([]Subject, len(pods))
	for i, pod := range pods {
		subjects[i] = Subject{Kind: cluster.PodKind, Ref: pod.Ref, Pods: pods[i : i+1]}
	}
	return subjects
}

// GroupSubject is a namespace, a Service or a workload with the pods that it has now.
func GroupSubject(mirror *cluster.Mirror, kind cluster.Kind, object *cluster.Object) Subject {
	return Subject{Kind: kind, Ref: object.Ref, Pods: mirror.Members(kind, object), Departures: mirror.Departures(kind, object)}
}
