package rollup

import (
	"maps"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Formula is how one kind of metric comes from its signals, and which options it takes.
type Formula struct {
	compute func(*Aggregator, Query, object) Reading
	// narrowOnNode, if set, is a second step for a node.
	narrowOnNode func(a *Aggregator, node string, q Query, computed Reading) Reading
	// completeGroup, if set, is a second step for a workload. It also runs if the workload has no pods.
	completeGroup func(a *Aggregator, group Group, q Query, combined Reading) Reading

	// Stats, GPUs and Pods are the valid values of those options.
	Stats      []window.Stat
	GPUs, Pods []gpu.Combine
	// TakesCapacity is set if the capacity, tpot, ttft and percentile options are valid.
	TakesCapacity bool

	// OfPods is set if only a pod can have the metric, so that a node is just a group of pods.
	OfPods bool
	// PassesFull is set if a percentage may go over 100.
	PassesFull bool
}

// formulas has one row for each gpu.Kind.
var formulas = map[gpu.Kind]Formula{
	gpu.Plain:         {compute: plain, Stats: window.Stats(), GPUs: gpu.Combines(), Pods: PodCombines()},
	gpu.MemoryShare:   {compute: memoryFill, Stats: window.Stats(), GPUs: gpu.Combines(), Pods: PodCombines()},
	gpu.Demand:        {compute: offeredWork, completeGroup: offeredTotal, Stats: window.Stats(), GPUs: gpu.Combines(), Pods: PodCombines(), TakesCapacity: true, OfPods: true, PassesFull: true},
	gpu.Histogram:     {compute: quantile, Stats: slices.Sorted(maps.Keys(ranks)), GPUs: gpu.Combines(), Pods: PodCombines()},
	gpu.HeldAtGateway: {compute: atGateway, completeGroup: atGatewayWithNoPods, Stats: []window.Stat{window.Mean}, GPUs: onlySum, Pods: PodCombines(), OfPods: true},
	gpu.GatewayHistogram: {
		compute: atGateway, completeGroup: atGatewayWithNoPods,
		Stats: slices.Sorted(maps.Keys(ranks)), GPUs: []gpu.Combine{gpu.Max}, Pods: []gpu.Combine{gpu.Max}, OfPods: true,
	},
	gpu.DeviceCount:    {compute: countDevices, Stats: window.Stats(), GPUs: onlySum, Pods: onlySum},
	gpu.AllocatedCount: {compute: countDevices, narrowOnNode: (*Aggregator).countAllocated, Stats: window.Stats(), GPUs: onlySum, Pods: onlySum},
}

var onlySum = []gpu.Combine{gpu.Sum}

// FormulaOf returns a metric's row.
func FormulaOf(metric gpu.Metric) Formula {
	formula := formulas[metric.Kind]
	if metric.Kind == gpu.Histogram && metric.Unit != gpu.Seconds {
		// A histogram of the config file has always taken stat=mean, and served its own quantile for it.
		formula.Stats = append([]window.Stat{window.Mean}, formula.Stats...)
	}
	return formula
}

// PodCombines lists the ways to combine a group's pods.
func PodCombines() []gpu.Combine { return append(gpu.Combines(), gpu.Total) }

// maxTemperature is where gpu.Temperature's readings stop being possible.
func maxTemperature() float64 {
	traits, _ := gpu.Temperature.Traits()
	return traits.Valid.Max
}

// Ceiling returns the highest value that one pod can have, or 0 if there is none.
func Ceiling(q Query) float64 {
	switch {
	case measure.AddsUp(q.GPUs), FormulaOf(q.Metric).PassesFull:
		return 0
	case q.Metric.Unit == gpu.Percent:
		return 100
	case q.Metric.Unit == gpu.Celsius:
		return maxTemperature()
	default:
		return 0
	}
}

// plain is a statistic of one signal.
func plain(_ *Aggregator, q Query, of object) Reading {
	return ofDevices(measure.Read(of.find(q.Metric.Signals[0]), q.Window, q.Stat, q.GPUs))
}
