package rollup

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Outcomes sorts requests by whether they met a limit on their latency. It holds counts or rates.
type Outcomes struct {
	Within, Missed float64
	// Unsure are in the bucket that the limit cuts. Latencies are far from even within a bucket, so none is interpolated.
	Unsure float64
	// Shed were refused or timed out at a gateway. They count as missed.
	Shed float64
}

// OutcomesOf sorts a histogram's observations.
func OutcomesOf(buckets window.Buckets, limit time.Duration) Outcomes {
	below, above := boundsAround(buckets, limit)
	all := buckets[math.Inf(1)]
	within := min(buckets[below], all)
	atMost := min(max(within, buckets[above]), all)
	return Outcomes{Within: within, Unsure: atMost - within, Missed: all - atMost}
}

// boundsAround returns the bounds of the bucket that a limit cuts. They are equal if the limit is itself a bound.
func boundsAround(buckets window.Buckets, limit time.Duration) (below, above float64) {
	const rounding = 1e-6 // some servers keep their bounds in 32 bits
	seconds := limit.Seconds()
	for _, bound := range slices.Sorted(maps.Keys(buckets)) {
		switch {
		case math.Abs(bound-seconds) <= rounding*seconds:
			return bound, bound
		case bound > seconds:
			return below, bound
		}
		below = bound
	}
	return below, math.Inf(1)
}

// All is the sum of the outcomes.
func (o Outcomes) All() float64 { return o.Within + o.Unsure + o.Missed + o.Shed }

// Plus adds other outcomes, times a weight.
func (o Outcomes) Plus(other Outcomes, weight float64) Outcomes {
	return Outcomes{
		Within: o.Within + weight*other.Within,
		Missed: o.Missed + weight*other.Missed,
		Unsure: o.Unsure + weight*other.Unsure,
		Shed:   o.Shed + weight*other.Shed,
	}
}

// Percents returns the range of the share that met the limit, and the share that was shed. There must be at least one outcome.
func (o Outcomes) Percents() (atLeast, atMost, shed float64) {
	all := o.All()
	return 100 * (o.Within / all), 100 * ((o.Within + o.Unsure) / all), 100 * (o.Shed / all)
}

// behindGateway adds the shed requests. A histogram may count tokens, or only the
// streamed answers, so its outcomes are first scaled to the requests that were served.
func (o Outcomes) behindGateway(traffic gateway.Traffic) Outcomes {
	switch {
	case traffic.Served == 0 && traffic.Shed > 0:
		return Outcomes{Shed: traffic.Shed}
	case traffic.Served == 0, o.All() == 0:
		return o
	default:
		return Outcomes{Shed: traffic.Shed}.Plus(o, traffic.Served/o.All())
	}
}
