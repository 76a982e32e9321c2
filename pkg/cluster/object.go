package cluster

import (
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Kind is a kind of object that can have metrics.
type Kind string

// The kinds that code refers to by name. Kinds has the full list.
const (
	PodKind     Kind = "Pod"
	Deployment  Kind = "Deployment"
	ReplicaSet  Kind = "ReplicaSet"
	StatefulSet Kind = "StatefulSet"
	Job         Kind = "Job"
	Service     Kind = "Service"
	Namespace   Kind = "Namespace"
	Node        Kind = "Node"
)

// Kinds lists the kinds that can have metrics.
func Kinds() []Kind {
	var all []Kind
	for _, row := range kinds.All() {
		all = append(all, Kind(row.Name))
	}
	return all
}

// Resource returns where the API serves a kind.
func (k Kind) Resource() schema.GroupVersionResource { return kinds.Of(k).Resource }

// Namespaced reports whether objects of the kind live in a namespace.
func (k Kind) Namespaced() bool { return kinds.Of(k).Namespaced() }

// Object is the metadata of anything but a pod. It is immutable.
type Object struct {
	gpu.Ref
	UID    string
	Labels LabelSet
	Owner  Owner
	// selector is a Service's. It is nil if the Service selects no pods.
	selector labels.Selector
}

// Owner is an object's controller. Most are shared by many pods, so it is interned.
type Owner struct{ ref unique.Handle[ownerRef] }

// Reference names the controller. It is empty if there is none.
func (o Owner) Reference() metav1.OwnerReference {
	ref := o.value()
	return metav1.OwnerReference{APIVersion: ref.apiVersion, Kind: string(ref.kind), Name: ref.name, UID: types.UID(ref.uid)}
}

type ownerRef struct {
	kind       Kind
	name, uid  string
	apiVersion string
}

func controllerOf(object metav1.Object) Owner {
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil {
		return Owner{unique.Make(ownerRef{Kind(ref.Kind), ref.Name, string(ref.UID), ref.APIVersion})}
	}
	return Owner{}
}

func (o Owner) value() ownerRef {
	if o == (Owner{}) {
		return ownerRef{}
	}
	return o.ref.Value()
}

func trimObject(object metav1.Object) *Object {
	trimmed := &Object{
		Ref:    gpu.Ref{Namespace: intern(object.GetNamespace()), Name: object.GetName()},
		UID:    string(object.GetUID()),
		Labels: newLabelSet(object.GetLabels()),
		Owner:  controllerOf(object),
	}
	if service, ok := object.(*corev1.Service); ok && len(service.Spec.Selector) > 0 {
		trimmed.selector = labels.SelectorFromValidatedSet(service.Spec.Selector)
	}
	return trimmed
}

// LabelSet implements labels.Labels on one interned string of "key=value\n"
// lines, which the pods of a workload share. A map each would dwarf the rest.
type LabelSet struct{ lines unique.Handle[string] }

func newLabelSet(set map[string]string) LabelSet {
	var lines strings.Builder
	for _, key := range slices.Sorted(maps.Keys(set)) {
		lines.WriteString(key + "=" + set[key] + "\n")
	}
	return LabelSet{unique.Make(lines.String())}
}

// pairs yields each "key=value".
func (s LabelSet) pairs(yield func(string) bool) {
	if s == (LabelSet{}) {
		return
	}
	for line := range strings.Lines(s.lines.Value()) {
		if !yield(line[:len(line)-1]) {
			return
		}
	}
}

// Lookup returns a label's value, and whether it is set.
func (s LabelSet) Lookup(key string) (string, bool) {
	for pair := range s.pairs {
		if len(pair) > len(key) && pair[len(key)] == '=' && pair[:len(key)] == key {
			return pair[len(key)+1:], true
		}
	}
	return "", false
}

// Has reports whether a label is set.
func (s LabelSet) Has(key string) bool {
	_, found := s.Lookup(key)
	return found
}

// Get returns a label's value.
func (s LabelSet) Get(key string) string {
	value, _ := s.Lookup(key)
	return value
}
