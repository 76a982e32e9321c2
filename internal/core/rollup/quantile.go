package rollup

import (
	"cmp"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// ranks are the values of the stat option that replace a histogram metric's own quantile.
var ranks = map[window.Stat]float64{window.P50: 0.5, window.P90: 0.9, window.P95: 0.95, window.P99: 0.99}

// quantile pools the observations of all engines, because quantiles cannot be averaged.
func quantile(_ *Aggregator, q Query, of object) Reading {
	rates := measure.Read(of.find(q.Metric.Signals[0]), q.Window, window.Mean, gpu.Max)
	if rates.Omitted != "" {
		return omitted(rates.Omitted)
	}
	value, observed := bucketsOf(rates).Quantile(cmp.Or(ranks[q.Stat], q.Metric.Quantile))
	if !observed && isIdle(q, of) {
		return Reading{At: rates.At}
	}
	if !observed {
		return omitted(gpu.NoObservations)
	}
	if !rates.Devices[0].Source.Valid.Contains(value) {
		return omitted(gpu.Impossible)
	}
	return Reading{Value: value, At: rates.At}
}

// bucketsOf adds up the rates of all engines. It is empty if they have no value.
func bucketsOf(rates measure.Reading) window.Buckets {
	buckets := window.Buckets{}
	for _, rate := range rates.Devices {
		if rates.Omitted == "" && rate.Usable() {
			buckets[rate.Bucket] += rate.Value
		}
	}
	return buckets
}

// isIdle reports whether the metric's other signals, which count requests, prove that there were none.
// An idle server's latency is 0, because an HPA does not scale down while a metric has no value.
func isIdle(q Query, of object) bool {
	requests := q.Metric.Signals[1:]
	for _, signal := range requests {
		most := measure.Read(of.find(signal), q.Window, window.Max, gpu.Max)
		if most.Omitted != "" || most.Value > 0 {
			return false
		}
	}
	return len(requests) > 0
}
