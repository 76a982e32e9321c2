package serving

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/pools"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Gateways is what a Server needs to find the gateway in front of a workload.
type Gateways struct {
	pools      func() (list pools.List, isKnown bool)
	blueprints BlueprintReader
}

// BlueprintReader tells what a workload with no pods would make.
type BlueprintReader func(context.Context, schema.GroupVersionResource, gpu.Ref) (*lookup.Blueprint, error)

// NewGateways takes the way to the cluster's InferencePools, and to its workloads' templates.
func NewGateways(pools func() (list pools.List, isKnown bool), blueprints BlueprintReader) *Gateways {
	return &Gateways{pools: pools, blueprints: blueprints}
}

// gatewayMap knows no gateway if the Server has no Gateways.
func (s *Server) gatewayMap(state *poll.State) (m gateway.Map, isKnown bool) {
	if s.Gateways == nil || state.Catalog() == nil {
		return m, true
	}
	m = gateway.Map{Cluster: s.Cluster, Kinds: state.Catalog().Gateways()}
	m.Pools, isKnown = s.Gateways.pools()
	inUse := slices.DeleteFunc(gateway.Signals(), func(signal gpu.Signal) bool { return !poll.IsInUse(state, signal) })
	m.IsUnreadable = !state.Loaded(inUse...) || state.Fault(inUse...) != ""
	return m, isKnown
}

// AddBlueprints reads the template of each workload that has no pod in service, unless the cluster shows that it can have no gateway.
func (m *Moment) AddBlueprints(subjects []lookup.Subject) {
	for i := range subjects {
		s := &subjects[i]
		row := s.Row()
		isScalable := row.Role == kinds.Replicas || row.Role == kinds.Mixed && s.Kind != cluster.Service
		if m.gateways == nil || !isScalable || slices.ContainsFunc(s.Pods, (*cluster.Pod).InService) || !m.mayHaveGateway(s.Namespace) {
			continue
		}
		blueprint, err := m.gateways.blueprints(m.ctx, row.Resource, s.Ref)
		if err != nil {
			klog.V(2).InfoS("Cannot read a workload that has no pods", "namespace", s.Namespace, "name", s.Name, "err", err)
		}
		s.Blueprint = blueprint
	}
}

func (m *Moment) mayHaveGateway(namespace string) bool {
	known := m.aggregator.Offered.Gateways
	return len(known.Pools[namespace]) > 0 || slices.ContainsFunc(known.Kinds, func(kind dialect.Gateway) bool { return !kind.OfPools && m.mayExist(&kind) })
}

// mayExist reports whether the backend has the witness of a kind of gateway, or does not say which names it has.
func (m *Moment) mayExist(kind *dialect.Gateway) bool {
	return slices.ContainsFunc(kind.Series, func(s dialect.Series) bool {
		return s.Signal == gpu.GatewayWitness && !poll.Lacks(m.state, s.Name)
	})
}

// gatewaySignals returns those that the subjects need. With no gateway, that is none.
func (m *Moment) gatewaySignals(subjects []lookup.Subject) []gpu.Signal {
	known := &m.aggregator.Offered.Gateways
	var needed []gpu.Signal
	for i := range subjects {
		s := &subjects[i]
		pods := s.Pods
		if s.Blueprint != nil {
			pods = []*cluster.Pod{s.Blueprint.Pod}
		}
		for n, pod := range pods {
			isLikeTheLast := n > 0 && pod.Labels == pods[n-1].Labels
			if !isLikeTheLast && known.Find(&m.aggregator.View, pod, "") != nil {
				return gateway.Signals()
			}
		}
		// A router that only its series show holds nothing back, so it matters only to a workload that may sleep.
		for k := range known.Kinds {
			if kind := &known.Kinds[k]; s.Kind != cluster.PodKind && gateway.IsKnownBySeries(kind) && m.mayExist(kind) {
				needed = []gpu.Signal{gpu.GatewayWitness}
			}
		}
	}
	return needed
}

// GatewayOf describes a reading's gateway to a reader of one namespace. It is nil if there is none.
func GatewayOf(reading *rollup.Reading, namespace string) *report.Gateway {
	p := reading.Pool
	if p == nil {
		return nil
	}
	described := &report.Gateway{
		Kind: p.Kind.Name, Name: p.Name, ReadyPods: len(p.Pods), ScrapedPods: p.Scraped,
		Arrived: p.Arrived(), Served: p.Served, Shed: p.Shed, Held: p.Held,
		Blind: p.IsBlind, CanWake: !p.Kind.CannotWake, CanHold: p.Has(gpu.GatewayHeld) || p.Has(gpu.GatewayInFlight),
		OtherModels: p.WasAskedForOthers, Role: string(p.Role),
	}
	for _, pod := range p.Pods {
		if pod.Namespace == namespace {
			described.Pods = append(described.Pods, pod.Name)
		}
	}
	for _, load := range p.Roles {
		described.Roles = append(described.Roles, report.PoolRole{Role: string(load.Role), Pods: load.Pods, Running: load.Running, Waiting: load.Waiting})
	}
	return described
}
