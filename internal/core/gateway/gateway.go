// Package gateway answers two questions: which gateway is in front of a workload (this file), and what
// has passed through it (traffic.go)? It does no I/O. The kinds of gateway are rows in pkg/dialect/gateways.go.
package gateway

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/pools"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Cluster is what a Map needs of the mirror.
type Cluster interface {
	Pod(gpu.Ref) *cluster.Pod
	Pods(namespace string, selector labels.Selector) []*cluster.Pod
	Object(cluster.Kind, gpu.Ref) *cluster.Object
	Members(cluster.Kind, *cluster.Object) []*cluster.Pod
	Departures(cluster.Kind, *cluster.Object) []cluster.Departure
}

// Map knows the gateways of one cluster at one instant. The zero value knows none.
type Map struct {
	Cluster Cluster
	Pools   pools.List
	Kinds   []dialect.Gateway
	// IsUnreadable is set while the backend fails for the gateways' signals. No gateway then counts as scraped.
	IsUnreadable bool
}

// Front is the gateway in front of one workload.
type Front struct {
	Kind *dialect.Gateway
	// Name is that of the pool or the graph, or else of the kind.
	Name string
	// Pods are the gateway's own that are Ready.
	Pods []*cluster.Pod
	// IsDown is set if it has pods, and none of them is Ready.
	IsDown bool
	// Members are the pods in service that share the workload's requests: its own, a canary's, the other role's.
	Members []*cluster.Pod

	// keys is how the Engine of the workload's series begins, such as "route=chat,".
	keys string
	// models are the names that the workload answers to. If they are unknown, it is empty and every name counts.
	models []string
	// losses are the times at which one of the gateway's own pods ceased to take requests.
	losses       []gpu.Time
	isUnreadable bool
}

// Signals are those that Read needs.
func Signals() []gpu.Signal {
	return []gpu.Signal{
		gpu.GatewayWitness, gpu.GatewayArrived, gpu.GatewayDispatched, gpu.GatewayShed, gpu.GatewayHeld,
		gpu.GatewayInFlight, gpu.GatewayReadable, gpu.GatewayUnreadable, gpu.GatewayMaxBatch,
	}
}

// IsKnownBySeries reports whether nothing in the cluster shows a gateway of this kind, so that its witness must be polled to find it.
func IsKnownBySeries(kind *dialect.Gateway) bool { return !kind.OfPools && len(kind.PodLabels) == 0 }

// Find returns the gateway in front of a pod of the named workload, or nil if there is none.
func (m *Map) Find(view *attribution.View, pod *cluster.Pod, workload string) *Front {
	for i := range m.Kinds {
		kind := &m.Kinds[i]
		var front *Front
		switch {
		case kind.OfPools:
			front = m.findByPool(pod)
		case IsKnownBySeries(kind):
			front = m.findByWitness(view, kind, pod)
		default:
			front = m.findByLabels(view, kind, pod)
		}
		if front == nil {
			continue
		}
		front.Kind = kind
		front.Name = cmp.Or(front.Name, kind.Name)
		front.noteFailedProbes()
		front.keepWorkingPods()
		front.keys = keysOf(kind, gpu.Ref{Namespace: pod.Namespace, Name: workload})
		front.models = strings.Fields(pod.Models)
		front.isUnreadable = m.IsUnreadable
		return front
	}
	return nil
}

// keepWorkingPods leaves the gateway's Ready pods, each once, and the members that are in service.
func (f *Front) keepWorkingPods() {
	var ready []*cluster.Pod
	for _, pod := range f.Pods {
		if pod.State == cluster.Ready && !slices.Contains(ready, pod) {
			ready = append(ready, pod)
		}
	}
	f.Members = slices.DeleteFunc(f.Members, func(p *cluster.Pod) bool { return !p.InService() || slices.Contains(f.Pods, p) })
	f.IsDown = len(f.Pods) > 0 && len(ready) == 0
	f.Pods = ready
}

// findByPool never goes by the model, because two pools may serve the same one.
// Several pools may select the pod, as during a move from v1alpha2 to v1. Their pickers then add up.
func (m *Map) findByPool(pod *cluster.Pod) *Front {
	var front *Front
	for _, pool := range m.Pools[pod.Namespace] {
		if !pool.Selector.Matches(pod.Labels) {
			continue
		}
		if front == nil {
			front = &Front{Name: pool.Name, Members: m.Cluster.Pods(pod.Namespace, pool.Selector)}
		}
		service := m.Cluster.Object(cluster.Service, gpu.Ref{Namespace: pod.Namespace, Name: pool.Picker})
		if service != nil {
			front.Pods = append(front.Pods, m.Cluster.Members(cluster.Service, service)...)
			for _, gone := range m.Cluster.Departures(cluster.Service, service) {
				front.losses = append(front.losses, gone.Latest)
			}
		}
	}
	return front
}

// findByLabels finds Dynamo's frontend, and the gateways of the config file.
func (m *Map) findByLabels(view *attribution.View, kind *dialect.Gateway, pod *cluster.Pod) *Front {
	if kind.SharedLabel != "" && !pod.Labels.Has(kind.SharedLabel) {
		return nil
	}
	front := &Front{}
	shared := labels.Set{}
	if kind.SharedLabel != "" {
		front.Name = pod.Labels.Get(kind.SharedLabel)
		shared[kind.SharedLabel] = front.Name
	}
	own := labels.Merge(kind.PodLabels, shared).AsSelectorPreValidated()
	served := labels.Merge(kind.Serves, shared).AsSelectorPreValidated()
	if !served.Matches(pod.Labels) || own.Matches(pod.Labels) {
		return nil
	}
	namespace := cmp.Or(kind.Namespace, pod.Namespace)
	front.Pods = m.Cluster.Pods(namespace, own)
	front.losses = m.departuresIn(namespace, func(gone *cluster.Pod) bool { return own.Matches(gone.Labels) })
	if hasSeriesForEachWorkload(kind) {
		front.Members = ownPods(view, pod)
		return front
	}
	front.Members = slices.DeleteFunc(m.Cluster.Pods(pod.Namespace, served), func(other *cluster.Pod) bool {
		isHelper := pod.HoldsDevice && !other.HoldsDevice // such as Dynamo's planner
		return isHelper || kind.ModelLabel != "" && serveDifferentModels(pod, other)
	})
	return front
}

func hasSeriesForEachWorkload(kind *dialect.Gateway) bool {
	for _, value := range kind.Keys {
		if strings.Contains(value, "{name}") {
			return true
		}
	}
	return false
}

// serveDifferentModels reports whether the names of both pods are known, and they have none in common.
func serveDifferentModels(a, b *cluster.Pod) bool {
	if a.Models == "" || b.Models == "" {
		return false
	}
	ofB := strings.Fields(b.Models)
	return !slices.ContainsFunc(strings.Fields(a.Models), func(model string) bool { return slices.Contains(ofB, model) })
}

// ownPods returns those of a pod's workload. A blueprint's pod stands for a workload that has none in service.
func ownPods(view *attribution.View, pod *cluster.Pod) []*cluster.Pod {
	if !pod.InService() {
		return nil
	}
	return view.Siblings(pod)
}

// findByWitness takes a router to be in front of every LLM server in its namespace. The model's name then picks the requests.
func (m *Map) findByWitness(view *attribution.View, kind *dialect.Gateway, pod *cluster.Pod) *Front {
	if !pod.RunsLLM && pod.Models == "" {
		return nil
	}
	namespace := cmp.Or(kind.Namespace, pod.Namespace)
	var front *Front
	for _, h := range view.Snapshot[gpu.GatewayWitness] {
		if h.Source().Dialect != kind.Name {
			continue
		}
		for s := range samples.All(h) {
			owner := s.Origin().Owner.Ref
			if owner.Namespace != namespace {
				continue
			}
			if front == nil {
				front = &Front{Members: ownPods(view, pod)}
			}
			// A sibling that is not scraped is a part of the gateway too.
			if router := m.Cluster.Pod(owner); router != nil && !slices.Contains(front.Pods, router) {
				front.Pods = append(front.Pods, view.Siblings(router)...)
			}
		}
	}
	if front != nil {
		front.losses = m.departuresIn(namespace, front.hasSiblingOf)
	}
	return front
}

// keysOf fills in a kind's keys, and writes them as a series' Engine has them: "route=chat,".
func keysOf(kind *dialect.Gateway, workload gpu.Ref) string {
	var keys strings.Builder
	for _, label := range slices.Sorted(maps.Keys(kind.Keys)) {
		value := strings.NewReplacer("{namespace}", workload.Namespace, "{name}", workload.Name).Replace(kind.Keys[label])
		keys.WriteString(label + "=" + value + ",")
	}
	return keys.String()
}

// Role is a pod's part in a pool that splits the reading of prompts from the making of tokens.
type Role string

// The roles. A pod that does both, or has no label, counts as Decode.
const (
	Prefill Role = "prefill"
	Decode  Role = "decode"
)

var roleLabels = []string{
	"llm-d.ai/role", "disaggregatedset.x-k8s.io/role", "nvidia.com/dynamo-component-type", "nvidia.com/dynamo-sub-component-type",
}

// RoleOf reads a pod's labels.
func RoleOf(pod *cluster.Pod) Role {
	for _, label := range roleLabels {
		if role := pod.Labels.Get(label); role == "prefill" || role == "encode-prefill" || role == "encode" {
			return Prefill
		}
	}
	return Decode
}
