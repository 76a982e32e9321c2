// Package window computes statistics over samples. Everything in it is a pure
// function, which is why two replicas with the same samples agree.
package window

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Since returns the samples at or after from.
func Since(samples []gpu.Sample, from gpu.Time) []gpu.Sample {
	return samples[sort.Search(len(samples), func(i int) bool { return samples[i].At >= from }):]
}

// Before returns the samples before until.
func Before(samples []gpu.Sample, until gpu.Time) []gpu.Sample {
	return samples[:len(samples)-len(Since(samples, until))]
}

// Tail returns the samples in (newest-width, newest]. It is empty only if samples is.
func Tail(samples []gpu.Sample, width time.Duration) []gpu.Sample {
	if len(samples) == 0 {
		return nil
	}
	newest := Newest(samples).At
	return Since(samples, min(newest, newest.Add(-width)+1))
}

// Newest returns the last of samples, which must not be empty.
func Newest(samples []gpu.Sample) gpu.Sample { return samples[len(samples)-1] }

// Nearest returns the sample closest to at. Samples must not be empty.
func Nearest(samples []gpu.Sample, at gpu.Time) gpu.Sample {
	i := len(Before(samples, at))
	if i == len(samples) || i > 0 && at-samples[i-1].At <= samples[i].At-at {
		i--
	}
	return samples[i]
}

// Stat reduces a window to one value.
type Stat string

// The statistics.
const (
	Mean Stat = "mean"
	Max  Stat = "max"
	Min  Stat = "min"
	Last Stat = "last"
	EWMA Stat = "ewma"
	P50  Stat = "p50"
	P90  Stat = "p90"
	P95  Stat = "p95"
	P99  Stat = "p99"
)

// Stats lists the statistics.
func Stats() []Stat { return []Stat{Mean, Max, Min, Last, EWMA, P50, P90, P95, P99} }

// Of reduces the window of the given width that ends at the newest sample.
// Samples must not be empty.
func (s Stat) Of(samples []gpu.Sample, width time.Duration) float64 {
	samples = Tail(samples, width)
	switch s {
	case Max:
		return fold(samples, math.Max)
	case Min:
		return fold(samples, math.Min)
	case Last:
		return Newest(samples).Value
	case EWMA:
		return ewma(samples, width/3)
	case P50:
		return nearestRank(samples, 50)
	case P90:
		return nearestRank(samples, 90)
	case P95:
		return nearestRank(samples, 95)
	case P99:
		return nearestRank(samples, 99)
	default:
		return fold(samples, func(a, b float64) float64 { return a + b }) / float64(len(samples))
	}
}

func fold(samples []gpu.Sample, step func(a, b float64) float64) float64 {
	result := samples[0].Value
	for _, s := range samples[1:] {
		result = step(result, s.Value)
	}
	return result
}

// ewma weighs by elapsed time, so the result does not depend on the scrape interval.
func ewma(samples []gpu.Sample, timeConstant time.Duration) float64 {
	result := samples[0].Value
	for i, s := range samples[1:] {
		weight := 1 - math.Exp(-s.At.Sub(samples[i].At).Seconds()/timeConstant.Seconds())
		result += weight * (s.Value - result)
	}
	return result
}

func nearestRank(samples []gpu.Sample, percent int) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = s.Value
	}
	slices.Sort(values)
	return values[(percent*len(values)+99)/100-1]
}
