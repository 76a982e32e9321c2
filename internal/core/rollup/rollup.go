// Package rollup answers one question: what is the statistic over the window,
// the devices and the pods? It reads no label and knows no dialect. It does no I/O,
// and time is an argument, so two replicas with the same inputs agree.
package rollup

import (
	"cmp"
	"math"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Aggregator answers queries at the instant of its view. It is not safe for concurrent use.
type Aggregator struct {
	attribution.View
	// Abandoned, if set, is closed once nobody waits for the answer. Later readings are then empty.
	Abandoned <-chan struct{}

	// Offered reads gpu_demand.
	Offered offered.Reader
}

// Query is a metric with its options.
type Query struct {
	Metric     gpu.Metric
	Window     time.Duration
	Stat       window.Stat
	GPUs, Pods gpu.Combine
	// Container is empty for all.
	Container string
	// Capacity is the most requests that a pod runs at once, or 0 if that is not given.
	Capacity float64
	// TokenTime is the longest that a token should take, or 0 for no target.
	TokenTime time.Duration
	// FirstTokenTime is the longest that a first token should take, or 0 for no goal.
	// Percentile is the percent of the requests that should meet that, or 0 for DefaultPercentile.
	FirstTokenTime time.Duration
	Percentile     float64
}

// DefaultPercentile is that of a goal for the first token.
const DefaultPercentile = 95

// Goal returns that for the first token.
func (q Query) Goal() demand.Goal {
	return demand.Goal{Within: q.FirstTokenTime, Share: cmp.Or(q.Percentile, DefaultPercentile) / 100}
}

// NewQuery returns the query with no options.
func NewQuery(metric gpu.Metric, rules timing.Rules) Query {
	return Query{Metric: metric, Window: rules.Window, Stat: window.Mean, GPUs: metric.Combine, Pods: metric.Combine}
}

// Reading is a value, or the reason that there is none, with what it rests on.
type Reading struct {
	Value float64
	// At is the time of the newest sample; over several devices, the oldest such.
	At      gpu.Time
	Omitted gpu.Reason

	// Combine is how the object's parts were combined: a group's pods, or else its devices.
	Combine gpu.Combine
	Devices []measure.Device
	// Members are a group's readings, in the order of its pods.
	Members []Reading
	// Filled counts the devices or pods whose part in a sum is estimated.
	Filled int
	// SteadyPods is set if a sum is that of the last time when the number of pods held still. It is that number.
	SteadyPods int
	// Terms are set for gpu_demand. Batches is set if it found a batching server, even one
	// with no value. Capacity is then what the value is measured against.
	Terms    *demand.Terms
	Batches  bool
	Capacity *offered.Capacity
	// Pool is set for gpu_demand behind a gateway.
	Pool *offered.Pool

	// hasSeries is set if a pod has the metric's series, even if they give no value now.
	hasSeries bool
}

func omitted(reason gpu.Reason) Reading { return Reading{Omitted: reason} }

func ofDevices(r measure.Reading) Reading {
	return Reading{Value: r.Value, At: r.At, Omitted: r.Omitted, Devices: r.Devices, Filled: r.Filled}
}

// finder returns what one pod, node or other object has for a signal.
type finder func(gpu.Signal) attribution.Found

// object is what a formula reads. Its pod is nil if it is not a pod.
type object struct {
	find finder
	pod  *cluster.Pod
	// until is set if only the samples before that time are read.
	until gpu.Time
}

// compute applies a metric's formula to one object.
func (a *Aggregator) compute(q Query, of object) Reading {
	select {
	case <-a.Abandoned:
		return omitted(gpu.NoSeries)
	default:
	}
	reading := formulas[q.Metric.Kind].compute(a, q, of)
	reading.Combine = q.GPUs
	return bounded(reading)
}

// bounded refuses a value that would overflow in the HPA, or that is not a number.
func bounded(reading Reading) Reading {
	fits := math.Abs(reading.Value) <= gpu.MaxValue
	if reading.Omitted == "" && !fits {
		reading.Value = 0
		reading.Omitted = gpu.Impossible
	}
	return reading
}

// Outside reads a Deployment or Service on a signal from outside its pods.
func (a *Aggregator) Outside(ref gpu.Ref, q Query) Reading {
	if FormulaOf(q.Metric).OfPods {
		return omitted(gpu.NoPods)
	}
	find := func(signal gpu.Signal) attribution.Found { return a.View.Outside(ref, signal) }
	return a.compute(q, object{find: find})
}
