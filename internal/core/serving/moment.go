package serving

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// SignalsFor adds to a metric's signals those that decide whether these subjects' pods are served.
func SignalsFor(subjects []lookup.Subject, signals []gpu.Signal) []gpu.Signal {
	hasFailingProbe := func(s lookup.Subject) bool { return slices.ContainsFunc(s.Pods, rollup.NeedsUtilization) }
	if !slices.ContainsFunc(subjects, hasFailingProbe) {
		return signals
	}
	deciding := []gpu.Signal{gpu.Utilization}
	// With no exporter, the server's own requests decide. A metric of the GPU has no value then anyway.
	if slices.ContainsFunc(signals, isOfServer) {
		deciding = append(deciding, gpu.Running, gpu.Waiting)
	}
	return withSignals(signals, deciding)
}

// withSignals adds those that are missing, and leaves its arguments as they are.
func withSignals(signals, more []gpu.Signal) []gpu.Signal {
	for _, signal := range more {
		if !slices.Contains(signals, signal) {
			signals = append(slices.Clip(signals), signal)
		}
	}
	return signals
}

func isOfServer(signal gpu.Signal) bool {
	traits, isBuiltin := signal.Traits()
	return isBuiltin && !traits.Scope.Hardware()
}

// Moment is one consistent look at the samples, the cluster and the clock.
type Moment struct {
	ctx            context.Context
	aggregator     rollup.Aggregator
	state          *poll.State
	clusterCurrent bool
	gateways       *Gateways
}

// Now returns the present moment. clusterCurrent says whether the subjects come from a list of pods that is current.
// Its work stops when ctx ends.
func (s *Server) Now(ctx context.Context, state *poll.State, clusterCurrent bool) *Moment {
	gateways, arePoolsKnown := s.gatewayMap(state)
	m := &Moment{ctx: ctx, state: state, clusterCurrent: clusterCurrent && arePoolsKnown, gateways: s.Gateways}
	m.aggregator.Offered.Gateways = gateways
	m.aggregator.View = attribution.View{Snapshot: state.Snapshot, Cluster: s.Cluster, Rules: s.Rules, Now: gpu.At(time.Now())}
	m.aggregator.Abandoned = ctx.Done()
	if s.Learning != nil {
		m.aggregator.Offered.Memory = s.Learning.memory
	}
	return m
}

// Time is the moment's instant.
func (m *Moment) Time() time.Time { return m.aggregator.Now.Wall() }

// RunsLLM reports whether any of the pods runs an LLM server.
func (m *Moment) RunsLLM(pods []*cluster.Pod) bool {
	return slices.ContainsFunc(pods, m.aggregator.RunsLLM)
}

// Decision is what one request gets for one metric.
type Decision struct {
	// Outage is set if nothing is served, through no fault of the subjects.
	Outage *report.Problem
	// Readings are in the order of the subjects. Without an Outage, those with a value are served.
	// They are nil if nothing could be read.
	Readings []rollup.Reading
}

// Decide reads the subjects, and decides which of them are served.
func (m *Moment) Decide(subjects []lookup.Subject, q rollup.Query) Decision {
	if outage := m.whyUnreadable(q.Metric.Signals); outage != nil {
		return Decision{Outage: outage}
	}
	if m.wasRedefined(q.Metric) {
		return Decision{Outage: reloading()}
	}
	decision := Decision{Readings: make([]rollup.Reading, len(subjects))}
	for i := range subjects {
		decision.Readings[i] = m.read(&subjects[i], q)
	}
	if m.ctx.Err() != nil {
		return Decision{Outage: abandoned()}
	}
	// In an outage's last moments, some pods have aged out and others not yet.
	// The rest would be an arbitrary sample of the workload.
	if hasStale(decision.Readings) {
		decision.Outage = m.backendFault(q.Metric.Signals)
	}
	return decision
}

// Trouble says what is wrong with the cluster, or with the backend for any of the signals. Values may still be served.
func (m *Moment) Trouble(signals []gpu.Signal) *report.Problem {
	if outage := m.whyUnreadable(signals); outage != nil {
		return outage
	}
	return m.backendFault(signals)
}

func (m *Moment) whyUnreadable(signals []gpu.Signal) *report.Problem {
	if !m.clusterCurrent {
		return clusterUnknown()
	}
	if m.state.Loaded(signals...) {
		return nil
	}
	if fault := m.backendFault(signals); fault != nil {
		return fault
	}
	return loading()
}

// wasRedefined reports whether a reload came between the look-up of a metric and that of its samples.
func (m *Moment) wasRedefined(metric gpu.Metric) bool {
	catalog := m.state.Catalog()
	if catalog == nil { // a program built the state by hand
		return false
	}
	inForce, _ := catalog.Metric(metric.Name)
	return !reflect.DeepEqual(inForce, metric)
}

func (m *Moment) read(s *lookup.Subject, q rollup.Query) rollup.Reading {
	role := s.Row().Role
	switch {
	case q.Metric.Scope.Outside():
		return m.aggregator.Outside(s.Ref, q)
	case role == kinds.Pod:
		return m.aggregator.Pod(s.Pods[0], q)
	case role == kinds.Node:
		return m.aggregator.Node(s.Name, s.Pods, q)
	default:
		name := offered.Name{Kind: s.Kind, Ref: s.Ref}
		return m.aggregator.Group(rollup.Group{Role: role, Pods: s.Pods, Departures: s.Departures, Name: name, Blueprint: s.Blueprint, Shape: s.Shape}, q)
	}
}

func hasStale(readings []rollup.Reading) bool {
	for i := range readings {
		if readings[i].Omitted == gpu.Stale || hasStale(readings[i].Members) {
			return true
		}
	}
	return false
}
