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
	// Members are the pods in service behind it, of all workloads. It is nil if only the workload's own are known.
	Members []*cluster.Pod

	// keys is how the engine of the workload's series begins, and models are the names that it answers to. With none, all count.
	keys         string
	models       []string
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

// Find returns nil if no known gateway is in front of a pod. It takes the name of the pod's workload.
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
			front = m.findByLabels(kind, pod)
		}
		if front == nil {
			continue
		}
		front.Kind = kind
		front.Name = cmp.Or(front.Name, kind.Name)
		front.Pods = slices.DeleteFunc(front.Pods, func(p *cluster.Pod) bool { return p.State != cluster.Ready })
		front.Members = slices.DeleteFunc(front.Members, func(p *cluster.Pod) bool { return !p.InService() || slices.Contains(front.Pods, p) })
		front.keys = keysOf(kind, gpu.Ref{Namespace: pod.Namespace, Name: workload})
		front.models = strings.Fields(pod.Models)
		front.isUnreadable = m.IsUnreadable
		return front
	}
	return nil
}

// findByPool never goes by the model, because two pools may serve the same one.
func (m *Map) findByPool(pod *cluster.Pod) *Front {
	for _, pool := range m.Pools[pod.Namespace] {
		if !pool.Selector.Matches(pod.Labels) {
			continue
		}
		front := &Front{Name: pool.Name, Members: m.Cluster.Pods(pod.Namespace, pool.Selector)}
		if service := m.Cluster.Object(cluster.Service, gpu.Ref{Namespace: pod.Namespace, Name: pool.Picker}); service != nil {
			front.Pods = m.Cluster.Members(cluster.Service, service)
		}
		return front
	}
	return nil
}

func (m *Map) findByLabels(kind *dialect.Gateway, pod *cluster.Pod) *Front {
	if kind.SharedLabel != "" && !pod.Labels.Has(kind.SharedLabel) {
		return nil
	}
	own, served := labels.Set(kind.PodLabels), labels.Set(kind.Serves)
	front := &Front{}
	if kind.SharedLabel != "" {
		front.Name = pod.Labels.Get(kind.SharedLabel)
		shared := labels.Set{kind.SharedLabel: front.Name}
		own, served = labels.Merge(own, shared), labels.Merge(served, shared)
		front.Members = m.Cluster.Pods(pod.Namespace, served.AsSelectorPreValidated())
	}
	if !served.AsSelectorPreValidated().Matches(pod.Labels) || own.AsSelectorPreValidated().Matches(pod.Labels) {
		return nil
	}
	front.Pods = m.Cluster.Pods(cmp.Or(kind.Namespace, pod.Namespace), own.AsSelectorPreValidated())
	return front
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
			front = cmp.Or(front, &Front{})
			// A sibling that is not scraped is a part of the gateway too.
			if router := m.Cluster.Pod(owner); router != nil && !slices.Contains(front.Pods, router) {
				front.Pods = append(front.Pods, view.Siblings(router)...)
			}
		}
	}
	return front
}

// keysOf writes the keys as a series' engine has them.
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
