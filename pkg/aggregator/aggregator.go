// Package aggregator ties samples to pods and rolls them up. It does no I/O, and
// time is an argument: a value is a pure function of a Snapshot, the cluster's
// present status and the clock, evaluated when it is asked for.
//
// This is the released face of the stages in internal/core, from samples to rollup.
package aggregator

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

type (
	// Rules are the operator's settings.
	Rules = timing.Rules
	// History holds the recent samples of one source. It is immutable.
	History = samples.History
	// Update collects one poll into the successor of a History.
	Update = samples.Update
	// Snapshot holds each signal's histories, the preferred source first. It is immutable.
	Snapshot = samples.Snapshot
	// Cluster is what a View needs to know of pods and nodes.
	Cluster = attribution.Cluster
	// Query is a metric with its options.
	Query = rollup.Query
	// Terms are the parts of gpu_demand, each in percent of one pod. They add up to it.
	Terms = demand.Terms
)

// DefaultRules suit an exporter that refreshes every 30 s and is scraped every 15 to 60 s.
func DefaultRules() Rules { return timing.Default() }

// NewHistory returns an empty history.
func NewHistory(source *dialect.Source) *History { return samples.New(source) }

// NewQuery returns the query with no options.
func NewQuery(metric gpu.Metric, rules Rules) Query { return rollup.NewQuery(metric, rules) }

// View answers queries at one instant.
type View struct {
	Snapshot Snapshot
	Cluster  Cluster
	Rules    Rules
	Now      gpu.Time
}

func (v *View) stages() *rollup.Aggregator {
	return &rollup.Aggregator{View: attribution.View(*v)}
}

// Pod reads one pod. If its state is FailingProbe, the snapshot must also hold utilization.
func (v *View) Pod(pod *cluster.Pod, q Query) Reading { return released(v.stages().Pod(pod, q)) }

// Group reads the pods of a workload or namespace as one.
func (v *View) Group(pods []*cluster.Pod, q Query) Reading {
	return released(v.stages().Group(rollup.Group{Pods: pods}, q))
}

// Node reads a node. A metric about hardware counts every device once, free ones
// included. Any other is that of the node's pods as a group.
func (v *View) Node(node string, q Query) Reading {
	return released(v.stages().Node(node, v.Cluster.PodsOn(node), q))
}

// Outside reads a Deployment or Service on a signal from outside its pods.
func (v *View) Outside(object gpu.Ref, q Query) Reading {
	return released(v.stages().Outside(object, q))
}

// Diagnose narrows down why a pod has no series, by looking at the rest of its node.
// The more signals the snapshot holds, the sharper it is.
func (v *View) Diagnose(pod *cluster.Pod, metric gpu.Metric, reason gpu.Reason) gpu.Reason {
	return v.stages().WhyPodLacks(pod, metric, reason)
}

// DiagnoseNode narrows down why a node has no series.
func (v *View) DiagnoseNode(name string, metric gpu.Metric) gpu.Reason {
	return v.stages().WhyNodeLacks(name, metric, gpu.NoSeries)
}
