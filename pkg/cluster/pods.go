package cluster

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// podIndex finds pods without scanning the cluster, or even a namespace.
type podIndex struct {
	namespaces map[string]*namespacePods
	byNode     map[string][]*Pod
}

type namespacePods struct {
	byName map[string]*Pod
	// Pods with equal labels are matched against a selector once for all.
	byLabels map[LabelSet]podSet
	byOwner  map[Owner]podSet
}

type podSet map[*Pod]struct{}

func newPodIndex() *podIndex {
	return &podIndex{namespaces: map[string]*namespacePods{}, byNode: map[string][]*Pod{}}
}

func (x *podIndex) get(ref gpu.Ref) *Pod {
	if ns := x.namespaces[ref.Namespace]; ns != nil {
		return ns.byName[ref.Name]
	}
	return nil
}

// all yields every pod, in no order.
func (x *podIndex) all(yield func(*Pod) bool) {
	for _, ns := range x.namespaces {
		for _, pod := range ns.byName {
			if !yield(pod) {
				return
			}
		}
	}
}

func (x *podIndex) put(ref gpu.Ref, pod *Pod) {
	x.remove(ref)
	ns := x.namespaces[ref.Namespace]
	if ns == nil {
		ns = &namespacePods{byName: map[string]*Pod{}, byLabels: map[LabelSet]podSet{}, byOwner: map[Owner]podSet{}}
		x.namespaces[pod.Namespace] = ns
	}
	ns.byName[pod.Name] = pod
	join(ns.byLabels, pod.Labels, pod)
	join(ns.byOwner, pod.Owner, pod)
	if pod.Node != "" {
		x.byNode[pod.Node] = append(x.byNode[pod.Node], pod)
	}
}

func (x *podIndex) remove(ref gpu.Ref) {
	pod := x.get(ref)
	if pod == nil {
		return
	}
	ns := x.namespaces[ref.Namespace]
	leave(ns.byLabels, pod.Labels, pod)
	leave(ns.byOwner, pod.Owner, pod)
	delete(ns.byName, ref.Name)
	if len(ns.byName) == 0 {
		delete(x.namespaces, ref.Namespace)
	}
	x.byNode[pod.Node] = slices.DeleteFunc(x.byNode[pod.Node], func(p *Pod) bool { return p == pod })
	if len(x.byNode[pod.Node]) == 0 {
		delete(x.byNode, pod.Node)
	}
}

func join[K comparable](sets map[K]podSet, key K, pod *Pod) {
	if sets[key] == nil {
		sets[key] = podSet{}
	}
	sets[key][pod] = struct{}{}
}

func leave[K comparable](sets map[K]podSet, key K, pod *Pod) {
	delete(sets[key], pod)
	if len(sets[key]) == 0 {
		delete(sets, key)
	}
}

// where returns the pods of the sets whose key passes, by name.
func where[K comparable](sets map[K]podSet, passes func(K) bool) []*Pod {
	var pods []*Pod
	for key, set := range sets {
		if passes(key) {
			pods = slices.AppendSeq(slices.Grow(pods, len(set)), maps.Keys(set))
		}
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

func (x *podIndex) selected(namespace string, selector labels.Selector) []*Pod {
	ns := x.namespaces[namespace]
	if ns == nil {
		return nil
	}
	return where(ns.byLabels, func(set LabelSet) bool { return selector.Matches(set) })
}
