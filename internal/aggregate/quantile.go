package aggregate

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// quantile pools the observations of all engines, because quantiles cannot be averaged.
func quantile(_ *Aggregator, q Query, find finder) Reading {
	rates := read(find(q.Metric.Signals[0]), q.Window, window.Mean, gpu.Max)
	if rates.Omitted != "" {
		return omitted(rates.Omitted)
	}
	buckets := window.Buckets{}
	for _, rate := range rates.Devices {
		if rate.Usable() {
			buckets[rate.Bucket] += rate.Value
		}
	}
	value, observed := buckets.Quantile(q.Metric.Quantile)
	if !observed {
		return omitted(gpu.NoObservations)
	}
	if !rates.Devices[0].Source.Valid.Contains(value) {
		return omitted(gpu.Impossible)
	}
	return Reading{Value: value, At: rates.At}
}
