// Package aggregator ties samples to pods and rolls them up. It does no I/O, and
// time is an argument: a value is a pure function of a Snapshot, the cluster's
// present status and the clock, evaluated when it is asked for.
package aggregator

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Rules are the operator's settings.
type Rules struct {
	// Window is the default, and MaxWindow the longest that a query may ask for.
	Window, MaxWindow time.Duration
	MaxSampleAge      time.Duration
	Warmup            time.Duration
}

// DefaultRules suit an exporter that refreshes every 30 s and is scraped every 15 to 60 s.
func DefaultRules() Rules {
	return Rules{Window: time.Minute, MaxWindow: 15 * time.Minute, MaxSampleAge: 2 * time.Minute, Warmup: 30 * time.Second}
}

// Retention is the age of the oldest sample that a value can depend on.
func (r Rules) Retention() time.Duration { return r.MaxWindow + r.MaxSampleAge }

// Snapshot holds each signal's histories, the preferred source first. It is immutable.
type Snapshot map[gpu.Signal][]*History

// Cluster is what attribution needs to know.
type Cluster interface {
	Pod(gpu.Ref) *cluster.Pod
	PodsOn(node string) []*cluster.Pod
	HasNode(name string) bool
}

// View answers queries at one instant.
type View struct {
	Snapshot Snapshot
	Cluster  Cluster
	Rules    Rules
	Now      gpu.Time
}

func (v *View) fresh(at gpu.Time) bool { return v.Now.Sub(at) <= v.Rules.MaxSampleAge }

// Query is a metric with its options.
type Query struct {
	Metric     gpu.Metric
	Window     time.Duration
	Stat       window.Stat
	GPUs, Pods gpu.Combine
	// Container is empty for all.
	Container string
	// Capacity is how many requests a pod runs at once, or 0 if that is unknown.
	Capacity float64
}

// NewQuery returns the query with no options.
func NewQuery(metric gpu.Metric, rules Rules) Query {
	return Query{Metric: metric, Window: rules.Window, Stat: window.Mean, GPUs: metric.Combine, Pods: metric.Combine}
}

// Reading is a value, or the reason that there is none, with what it rests on.
type Reading struct {
	Value float64
	// At is the time of the newest sample; over several devices, the oldest such.
	At      gpu.Time
	Omitted gpu.Reason
	Devices []DeviceReading
	// Members are a group's readings, in the order of its pods.
	Members []Reading
	// Filled counts the devices or pods whose part in a sum is estimated.
	Filled int
	// Terms are set for gpu_demand.
	Terms *Terms
}

// DeviceReading is one device's or engine's part in a Reading.
type DeviceReading struct {
	Device gpu.Device
	Source *dialect.Source
	// Window holds the samples behind Value. It must not be changed.
	Window  []gpu.Sample
	Value   float64
	Omitted gpu.Reason

	track *track
}
