package demand

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// fit is one measurement of Curve.Base.
type fit struct {
	at   gpu.Time
	base float64
	// relativeError is its standard error, as a part of the time per token.
	relativeError float64
}

// confidence is 1 for an exact fit, and falls to 0 for a useless one.
func (f fit) confidence() float64 {
	return 1 / (1 + square(f.relativeError/halfTrusted))
}

// fitBase finds what a token would take with no request and no prompt in its step. If 10 more requests make
// it 5 ms slower, and it takes 30 ms with 20 requests, then the base is 20 ms. It takes one pod's timed slices.
func fitBase(timed []Interval, timing Timing) (f fit, ok bool) {
	observations := make([]observation, 0, usualIntervals)
	for n, batch := range batchesOf(timed, timing) {
		o := observation{y: timed[n].tokenTime(), x: batch}
		if timing == PerToken {
			o.z = timed[n].PromptTokens * o.y // the prompt tokens in one step
		}
		observations = append(observations, o)
	}
	p, ok := fitPlane(observations)
	if !ok {
		return f, false
	}
	// x counts the other requests that a token finds in the batch. At 0 it still has its own, so an empty batch is at -1.
	const emptyBatch = -1
	base, _ := p.at(emptyBatch)
	// One slice must not make a fit look sure. If the load changed within it, its means are off the line.
	rest, ok := fitPlane(withoutFarthest(observations, p.mean.x))
	if !ok {
		return f, false
	}
	_, standardError := rest.at(emptyBatch)
	f = fit{
		at:            timed[len(timed)-1].At,
		base:          min(base, fastestToken(timed)),
		relativeError: standardError / p.mean.y,
	}
	return f, base > 0
}

// withoutFarthest deletes the observation whose x is farthest from the mean.
func withoutFarthest(all []observation, mean float64) []observation {
	farthest := 0
	for n, o := range all {
		if math.Abs(o.x-mean) > math.Abs(all[farthest].x-mean) {
			farthest = n
		}
	}
	return slices.Delete(all, farthest, farthest+1)
}

// batchesOf returns the batch of each slice, free of the errors that are also in its time per token.
//
// TGI counts a request's seconds when it ends, so one long request raises both Generating and the time per token,
// and least squares would see a slope. The cure is an instrumental variable: a second measure of the batch with errors of its own.
// Generating is replaced by what that measure predicts for it.
func batchesOf(timed []Interval, timing Timing) []float64 {
	batches := make([]float64, len(timed))
	if timing == PerToken {
		for n, i := range timed {
			batches[n] = i.Generating
		}
		return batches
	}
	observations := make([]observation, len(timed))
	for n, i := range timed {
		observations[n] = observation{y: i.Generating, x: i.MeanRunning}
		if timing == Untimed {
			observations[n].x = i.Tokens
		}
	}
	p, _ := fitPlane(observations) // if it fails, all predictions are alike, and the fit of the base fails too
	for n, o := range observations {
		batches[n] = p.mean.y + p.xSlope*(o.x-p.mean.x)
	}
	return batches
}

// fastestToken bounds the base, since no step is shorter than that.
func fastestToken(timed []Interval) float64 {
	fastest := math.Inf(1)
	for _, i := range timed {
		fastest = min(fastest, i.tokenTime())
	}
	return fastest
}

// medianFit takes the median, so that an odd pod, or a time in which the prompts changed, does no harm.
// Each fit votes with its confidence. A near tie goes to the lower base, which makes demand err high.
// With no fits, the error is infinite and the confidence is 0.
func medianFit(fits []fit) fit {
	var votes, precision float64
	for _, f := range fits {
		votes += f.confidence()
		precision += 1 / square(f.relativeError)
	}
	lowestFirst := slices.SortedFunc(slices.Values(fits), func(a, b fit) int { return cmp.Compare(a.base, b.base) })
	var median fit
	var counted float64
	for _, f := range lowestFirst {
		median = f
		counted += f.confidence()
		if counted >= nearly*votes/2 {
			break
		}
	}
	median.relativeError = 1 / math.Sqrt(precision)
	return median
}
