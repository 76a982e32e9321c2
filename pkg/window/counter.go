package window

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Rates turns a counter into its growth per second between neighbouring
// samples. A fall is a restart from zero, and a gap over maxGap has no rate.
func Rates(counter []gpu.Sample, maxGap time.Duration) []gpu.Sample {
	if len(counter) < 2 {
		return nil
	}
	rates := make([]gpu.Sample, 0, len(counter)-1)
	for i, s := range counter[1:] {
		growth, gap := s.Value-counter[i].Value, s.At.Sub(counter[i].At)
		if growth < 0 {
			growth = s.Value
		}
		if gap <= maxGap {
			rates = append(rates, gpu.Sample{At: s.At, Value: growth / gap.Seconds()})
		}
	}
	return rates
}

// Buckets maps a histogram's upper bounds to their cumulative counts or rates.
type Buckets map[float64]float64

// Quantile interpolates within the bucket that holds the rank, as PromQL's
// histogram_quantile does. It fails if nothing was observed, or without both
// a finite and an infinite bound.
func (b Buckets) Quantile(rank float64) (float64, bool) {
	total := b[math.Inf(1)]
	if total <= 0 || len(b) < 2 {
		return 0, false
	}
	bounds := slices.Sorted(maps.Keys(b))
	lower, below := min(0, bounds[0]), 0.0
	for _, upper := range bounds[:len(bounds)-1] {
		if count := b[upper]; count >= rank*total && count > below {
			return lower + (upper-lower)*(rank*total-below)/(count-below), true
		}
		lower, below = upper, max(below, b[upper])
	}
	return lower, true
}
