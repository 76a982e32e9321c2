// Package serving makes the one decision on whether a value is served (moment.go), and on who
// answers for a name (owner.go). The API's replies, the reports and the adapter's own metrics all come from it.
package serving

import (
	"context"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/metrics/pkg/apis/custom_metrics"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Samples is where a Server gets its data.
type Samples interface {
	Catalog() *dialect.Catalog
	Demand(ctx context.Context, signals ...gpu.Signal) *poll.State
}

// Server answers requests for the built-in metrics and the config file's signals, and explains its answers.
type Server struct {
	lookup.Directory
	// ClusterCurrent reports whether the directory's mirror is up to date.
	ClusterCurrent func() bool
	Samples        Samples
	Rules          timing.Rules
	// Learning may be nil. gpu_demand then knows only what the samples in memory show.
	Learning *Learning
	// Gateways may be nil. No gateway is then seen.
	Gateways *Gateways
	// Forwarding is set if other names go to another adapter. Left are names of ours that go there too.
	Forwarding bool
	Left       []string
}

// Values serves those of a resolved target's objects that have a value.
func (s *Server) Values(ctx context.Context, t lookup.Target, q rollup.Query) (*custom_metrics.MetricValueList, error) {
	moment, _, subjects := s.look(ctx, q.Metric.Signals, func() []lookup.Subject { return s.Find(t) })
	decision := moment.Decide(subjects, q)
	if decision.Outage != nil {
		return nil, noValue(q.Metric, "", decision.Outage)
	}
	if len(subjects) == 0 {
		return nil, t.NotFound()
	}
	list := &custom_metrics.MetricValueList{Items: make([]custom_metrics.MetricValue, 0, len(subjects))}
	for i := range subjects {
		if reading := &decision.Readings[i]; reading.Omitted == "" {
			list.Items = append(list.Items, metricValue(&subjects[i], q, reading))
		}
	}
	if len(list.Items) == 0 {
		who, problem := moment.Explain(q.Metric, subjects, decision.Readings)
		return nil, noValue(q.Metric, who, problem)
	}
	return list, nil
}

// look gathers what a request needs. The wait for samples can take seconds, so it
// comes first. The cluster is asked whether it is current just before the subjects are
// found: asked afterwards, it could vouch for a newer list than the one that was read.
func (s *Server) look(ctx context.Context, signals []gpu.Signal, find func() []lookup.Subject) (*Moment, *poll.State, []lookup.Subject) {
	state := s.Samples.Demand(ctx, signals...)
	current := s.ClusterCurrent()
	subjects := find()
	moment := s.Now(ctx, state, current)
	needed := SignalsFor(subjects, signals)
	if readsGateways(signals) {
		moment.AddBlueprints(subjects)
		needed = withSignals(needed, moment.gatewaySignals(subjects))
	}
	if len(needed) > len(signals) {
		return s.look(ctx, needed, find)
	}
	if waited := s.Learning.recall(ctx, moment, signals, subjects); waited {
		return s.look(ctx, signals, find)
	}
	return moment, state, subjects
}

// readsGateways reports whether the signals are those of gpu_demand, or of a gateway's own metric.
func readsGateways(signals []gpu.Signal) bool {
	return slices.Contains(signals, gpu.TokenSeconds) || slices.Contains(signals, gpu.GatewayWitness)
}

func metricValue(s *lookup.Subject, q rollup.Query, reading *rollup.Reading) custom_metrics.MetricValue {
	value := reading.Value
	if q.Metric.Unit == gpu.Bytes {
		value = math.Round(value)
	}
	return custom_metrics.MetricValue{
		DescribedObject: custom_metrics.ObjectReference{
			APIVersion: s.Row().Resource.GroupVersion().String(),
			Kind:       string(s.Kind),
			Namespace:  s.Namespace,
			Name:       s.Name,
		},
		Metric:        custom_metrics.MetricIdentifier{Name: q.Metric.Name},
		Timestamp:     metav1.NewTime(reading.At.Wall()),
		WindowSeconds: new(int64(math.Ceil(q.Window.Seconds()))),
		Value:         *resource.NewMilliQuantity(int64(math.Round(value*1000)), resource.DecimalSI),
	}
}
