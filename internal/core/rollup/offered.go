package rollup

import (
	"cmp"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// These formulas hand over to package offered, which knows LLM servers and their gateways.

func (q Query) offeredOptions(until gpu.Time) offered.Options {
	return offered.Options{
		Options:   demand.Options{Window: q.Window, MaxBatch: q.Capacity, TokenTime: q.TokenTime, FirstToken: q.Goal()},
		Stat:      q.Stat,
		GPUs:      q.GPUs,
		Container: q.Container,
		Until:     until,
	}
}

func (g Group) workload() offered.Workload {
	return offered.Workload{Name: g.Name, Pods: g.Pods, Blueprint: g.Blueprint}
}

// offeredWork is gpu_demand.
func offeredWork(a *Aggregator, q Query, of object) Reading {
	work := a.Offered.Read(&a.View, offered.Pod{Pod: of.pod, Find: of.find}, q.offeredOptions(of.until))
	reading := ofDevices(work.Reading)
	reading.Terms = work.Terms
	reading.Batches = work.Batches
	reading.Capacity = work.Capacity
	reading.Pool = work.Pool
	return reading
}

// offeredTotal lets a sum of gpu_demand put a workload to sleep, and wake it.
func offeredTotal(a *Aggregator, group Group, q Query, combined Reading) Reading {
	sum := measure.Reading{Value: combined.Value, At: combined.At, Omitted: combined.Omitted}
	total, pool := a.Offered.Total(&a.View, group.workload(), sum, q.offeredOptions(0))
	combined.Pool = pool
	if measure.AddsUp(q.Pods) {
		combined.Value, combined.At, combined.Omitted = total.Value, total.At, total.Omitted
	}
	return combined
}

func gatewayMetric(q Query) offered.GatewayMetric {
	if q.Metric.Kind == gpu.HeldAtGateway {
		return offered.HeldShare
	}
	return offered.FirstTokenQuantile(cmp.Or(ranks[q.Stat], q.Metric.Quantile))
}

func atGateway(a *Aggregator, q Query, of object) Reading {
	return ofDevices(a.Offered.ForPod(&a.View, of.pod, q.offeredOptions(of.until), q.Metric.Signals[0], gatewayMetric(q)))
}

func atGatewayWithNoPods(a *Aggregator, group Group, q Query, combined Reading) Reading {
	if group.Blueprint == nil {
		return combined
	}
	return ofDevices(a.Offered.ForBlueprint(&a.View, group.workload(), q.offeredOptions(0), q.Metric.Signals[0], gatewayMetric(q)))
}
