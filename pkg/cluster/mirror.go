// Package cluster mirrors the pods, owners, nodes and HPAs of a cluster, trimmed
// to the fields that the adapter uses. It holds the only watches.
package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Mirror is the cluster as last seen. It is safe for concurrent use.
type Mirror struct {
	mu         sync.RWMutex
	pods       *podIndex
	objects    map[Kind]byNamespace[*Object]
	hpas       byNamespace[*hpa.Autoscaler]
	departures departures
}

// NewMirror returns an empty mirror, for Watch or the Put methods to fill.
func NewMirror() *Mirror {
	return &Mirror{
		pods:       newPodIndex(),
		objects:    map[Kind]byNamespace[*Object]{},
		hpas:       byNamespace[*hpa.Autoscaler]{},
		departures: departures{byNamespace: map[string][]Departure{}, memory: leastMemory},
	}
}

// PutPod adds or replaces a pod. It takes the pod's stamps as they are, and looks at no clock.
func (m *Mirror) PutPod(pod *corev1.Pod) {
	trimmed := TrimPod(pod)
	m.mu.Lock()
	defer m.mu.Unlock()
	trimmed.remember(m.pods.get(trimmed.Ref), sighting{inOrder: true})
	m.pods.put(trimmed.Ref, trimmed)
}

// Put adds or replaces any other object.
func (m *Mirror) Put(kind Kind, object metav1.Object) {
	trimmed := trimObject(object)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.objects[kind] == nil {
		m.objects[kind] = byNamespace[*Object]{}
	}
	m.objects[kind].put(trimmed.Ref, trimmed)
}

// Pod returns nil if there is no such pod.
func (m *Mirror) Pod(ref gpu.Ref) *Pod {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.pods.get(ref)
}

// Pods returns the matching pods of a namespace, by name.
func (m *Mirror) Pods(namespace string, selector labels.Selector) []*Pod {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.pods.selected(namespace, selector)
}

// PodsOn returns the pods bound to a node.
func (m *Mirror) PodsOn(node string) []*Pod {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clone(m.pods.byNode[node])
}

// GPUPods returns the bound pods that want a GPU, in all namespaces.
func (m *Mirror) GPUPods() []*Pod {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var pods []*Pod
	for _, onNode := range m.pods.byNode {
		for _, pod := range onNode {
			if pod.WantsGPU {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// Members returns the pods of a namespace, Service or workload, by name. Ownership goes
// by UID, so a recreated workload does not inherit its predecessor's pods.
func (m *Mirror) Members(kind Kind, object *Object) []*Pod {
	if kind == Namespace {
		return m.Pods(object.Name, labels.Everything())
	}
	if object.selector != nil {
		return m.Pods(object.Namespace, object.selector)
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	ns := m.pods.namespaces[object.Namespace]
	if ns == nil {
		return nil
	}
	return where(ns.byOwner, func(owner Owner) bool { return m.controls(kind, object, owner) })
}

// PodsOfTemplate returns a namespace's pods that have the given Template, by name.
func (m *Mirror) PodsOfTemplate(namespace string, template Owner) []*Pod {
	m.mu.RLock()
	defer m.mu.RUnlock()
	ns := m.pods.namespaces[namespace]
	if ns == nil {
		return nil
	}
	return where(ns.byOwner, func(owner Owner) bool {
		for pod := range ns.byOwner[owner] {
			return pod.Template == template // all pods of one owner have the same
		}
		return false
	})
}

// controls reports whether a pod's owner is the workload, or acts for it as a
// ReplicaSet does for a Deployment. The caller holds mu.
func (m *Mirror) controls(kind Kind, workload *Object, podOwner Owner) bool {
	owner := podOwner.value()
	if owner.kind == Kind(kinds.Of(kind).Via) {
		agent := m.objects[owner.kind][workload.Namespace][owner.name]
		if agent != nil && agent.UID == owner.uid {
			owner = agent.Owner.value()
		}
	}
	return owner.kind == kind && owner.name == workload.Name && owner.uid == workload.UID
}

// Object returns nil if there is no such object.
func (m *Mirror) Object(kind Kind, ref gpu.Ref) *Object {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.objects[kind][ref.Namespace][ref.Name]
}

// Objects returns the matching objects, by name. Nodes and namespaces are in namespace "".
func (m *Mirror) Objects(kind Kind, namespace string, selector labels.Selector) []*Object {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var objects []*Object
	for _, object := range m.objects[kind][namespace] {
		if selector.Matches(object.Labels) {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b *Object) int { return cmp.Compare(a.Name, b.Name) })
	return objects
}

// HasNode reports whether the cluster has a node of that name.
func (m *Mirror) HasNode(name string) bool { return m.Object(Node, gpu.Ref{Name: name}) != nil }

// MetricsInUse returns the custom metric names that any HPA asks for.
func (m *Mirror) MetricsInUse() []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	names := map[string]bool{}
	for _, hpas := range m.hpas {
		for _, autoscaler := range hpas {
			for _, metric := range autoscaler.Metrics {
				if metric.IsCustom() {
					names[metric.Name] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Autoscalers returns the HPAs of one namespace, or of all for "", by name.
func (m *Mirror) Autoscalers(namespace string) []*hpa.Autoscaler {
	m.mu.RLock()
	defer m.mu.RUnlock()
	found := slices.Collect(maps.Values(m.hpas[namespace]))
	if namespace == "" {
		for _, hpas := range m.hpas {
			found = slices.AppendSeq(found, maps.Values(hpas))
		}
	}
	slices.SortFunc(found, func(a, b *hpa.Autoscaler) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// PutAutoscaler adds or replaces an HPA.
func (m *Mirror) PutAutoscaler(autoscaler *autoscalingv2.HorizontalPodAutoscaler) {
	trimmed := hpa.Trim(autoscaler)
	m.mu.Lock()
	defer m.mu.Unlock()
	hpaStore{plainStore[*hpa.Autoscaler]{m.hpas}}.Put(entry[*hpa.Autoscaler]{trimmed.Ref, trimmed}, sighting{})
}

// MetricNames lists the custom metrics that an HPA asks for.
func MetricNames(autoscaler *autoscalingv2.HorizontalPodAutoscaler) []string {
	var names []string
	for _, metric := range hpa.Trim(autoscaler).Metrics {
		if metric.IsCustom() {
			names = append(names, metric.Name)
		}
	}
	return names
}

type byNamespace[T any] map[string]map[string]T

func (b byNamespace[T]) put(ref gpu.Ref, value T) {
	if b[ref.Namespace] == nil {
		b[ref.Namespace] = map[string]T{}
	}
	b[ref.Namespace][ref.Name] = value
}

func (b byNamespace[T]) remove(ref gpu.Ref) {
	delete(b[ref.Namespace], ref.Name)
	if len(b[ref.Namespace]) == 0 {
		delete(b, ref.Namespace)
	}
}
