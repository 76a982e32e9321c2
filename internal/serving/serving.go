// Package serving makes the one decision on whether a value is served. The API's
// replies, the reports and the adapter's own metrics all come from it.
package serving

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/aggregate"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/rules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Subject is one object that a request is about.
type Subject struct {
	Kind cluster.Kind
	gpu.Ref
	// Pods are the pod itself, or the group's members.
	Pods []*cluster.Pod
	// Departures are the pods that a workload has lost lately.
	Departures []cluster.Departure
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

// SignalsFor adds to a metric's signals those that decide whether these subjects' pods are served.
func SignalsFor(subjects []Subject, signals []gpu.Signal) []gpu.Signal {
	if slices.Contains(signals, gpu.Utilization) {
		return signals
	}
	for i := range subjects {
		if slices.ContainsFunc(subjects[i].Pods, aggregate.NeedsUtilization) {
			return append(slices.Clip(signals), gpu.Utilization)
		}
	}
	return signals
}

// Moment is one consistent look at the samples, the cluster and the clock.
type Moment struct {
	ctx            context.Context
	aggregator     aggregate.Aggregator
	state          *poller.State
	clusterCurrent bool
}

// Now returns the present moment. clusterCurrent says whether the subjects come from a list of pods that is current.
// Its work stops when ctx ends.
func Now(ctx context.Context, state *poller.State, mirror *cluster.Mirror, clusterCurrent bool, rules rules.Rules) *Moment {
	view := attribution.View{Snapshot: state.Snapshot, Cluster: mirror, Rules: rules, Now: gpu.At(time.Now())}
	return &Moment{ctx: ctx, aggregator: aggregate.Aggregator{View: view, Abandoned: ctx.Done()}, state: state, clusterCurrent: clusterCurrent}
}

// Time is the moment's instant.
func (m *Moment) Time() time.Time { return m.aggregator.Now.Wall() }

// Decision is what one request gets for one metric.
type Decision struct {
	// Outage is set if nothing is served, through no fault of the subjects.
	Outage *report.Problem
	// Readings are in the order of the subjects. Without an Outage, those with a value are served.
	// They are nil if nothing could be read.
	Readings []aggregate.Reading
}

// Decide reads the subjects, and decides which of them are served.
func (m *Moment) Decide(subjects []Subject, q aggregate.Query) Decision {
	if outage := m.whyUnreadable(q.Metric.Signals); outage != nil {
		return Decision{Outage: outage}
	}
	if m.wasRedefined(q.Metric) {
		return Decision{Outage: reloading()}
	}
	decision := Decision{Readings: make([]aggregate.Reading, len(subjects))}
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

func (m *Moment) read(s *Subject, q aggregate.Query) aggregate.Reading {
	role := s.Row().Role
	switch {
	case q.Metric.Scope.Outside():
		return m.aggregator.Outside(s.Ref, q)
	case role == kinds.Pod:
		return m.aggregator.Pod(s.Pods[0], q)
	case role == kinds.Node:
		return m.aggregator.Node(s.Name, s.Pods, q)
	default:
		return m.aggregator.Group(aggregate.Group{Role: role, Pods: s.Pods, Departures: s.Departures}, q)
	}
}

func hasStale(readings []aggregate.Reading) bool {
	for i := range readings {
		if readings[i].Omitted == gpu.Stale || hasStale(readings[i].Members) {
			return true
		}
	}
	return false
}
