package demand

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Curve says how a batch slows the requests in it: with n running, a token takes Base x (1 + Crowding x n).
//
// Base belongs to the model and the GPU, so it is learned from a long time. Crowding changes
// with the length of the prompts, so it comes from Base and the latest window alone.
type Curve struct {
	// Base is in seconds. It is 0 if the server has not counted any tokens lately.
	Base     float64
	Crowding float64
	// Confidence, from 0 to 1, is how much of the curve is measured. The rest is the cautious guess.
	Confidence float64
}

const (
	// cautiousCrowding makes 8 requests half as fast as one. On a T4 that takes about 20, and on H100s 35 or more.
	cautiousCrowding = 1.0 / 8
	// fitSpan is the time that one line is fitted to. It is short, so that most spans see one mix of prompts.
	fitSpan = 3 * time.Minute
	// fewestPoints is the least that a line and its error can be judged from.
	fewestPoints = 6
	// halfTrusted is the error of Base, as a part of the time per token, at which a fit counts as much as the guess.
	halfTrusted = 0.1
	// modelError, as a part of the time per token, is what no number of points averages away.
	// So batches that differ by only 2% teach little, however well a line fits them.
	modelError = 0.004
	// leastBase, as a part of the time per token, keeps Crowding finite.
	leastBase = 0.02
)

// TokenTime is the seconds that a token takes in a batch of that size.
func (c Curve) TokenTime(batch float64) float64 { return c.Base * (1 + c.Crowding*batch) }

// speed is the throughput of a batch, in tokens per Base.
func (c Curve) speed(batch float64) float64 { return batch / (1 + c.Crowding*batch) }

// batchWithSpeed is the inverse of speed. It is infinite for a speed that no batch reaches.
func (c Curve) batchWithSpeed(speed float64) float64 { return speed / max(0, 1-c.Crowding*speed) }

// learnCurve takes the histories of pods that are alike.
func learnCurve(pods []History, window time.Duration) Curve {
	var tokens, generating, products float64
	for _, history := range pods {
		recent := history.tail(window)
		podTokens, podGenerating := recent.throughput()
		if podTokens == 0 {
			continue
		}
		tokens += podTokens
		generating += podGenerating
		products += podTokens * podGenerating * recent.burstiness()
	}
	if products == 0 {
		return Curve{Crowding: cautiousCrowding}
	}
	tokenTime := generating / tokens
	batch := products / tokens // as the average token sees it

	guessed := tokenTime / (1 + cautiousCrowding*batch)
	measured, confidence := combineFits(fitSpans(pods), halfTrusted*tokenTime)
	base := confidence*measured + (1-confidence)*guessed
	base = max(leastBase*tokenTime, min(base, tokenTime))
	return Curve{Base: base, Crowding: (tokenTime/base - 1) / batch, Confidence: confidence}
}

// point is one interval's time per token, against the size of its batch.
type point struct {
	batch, tokenTime float64
	// witness rises with the batch, and does not share its errors of measurement. Such errors
	// would bend a plain fit, but cancel against a witness. An exact batch is its own witness.
	witness float64
}

func pointOf(i Interval) point {
	p := point{batch: i.Generating, tokenTime: i.Generating / i.Tokens}
	switch i.Timing {
	case PerToken:
		p.witness = i.Generating
	case PerRequest:
		p.witness = i.MeanRunning
	default:
		p.witness = i.Tokens
	}
	return p
}

// fit is where a line meets a batch of 0, and the variance of that.
type fit struct{ base, variance float64 }

// fitSpans fits one line to each fitSpan of the clock. Intervals with a queue are
// left out, since the batch is then stuck at its limit and only the prompts vary.
func fitSpans(pods []History) []fit {
	spans := map[gpu.Time][]point{}
	for _, history := range pods {
		for _, i := range history {
			isMeasured := i.Tokens > 0 && i.Generating > 0
			if isMeasured && !i.hasLongQueue() {
				span := i.At / gpu.Time(0).Add(fitSpan)
				spans[span] = append(spans[span], pointOf(i))
			}
		}
	}
	var fits []fit
	for _, span := range slices.Sorted(maps.Keys(spans)) {
		if line, ok := fitLine(spans[span]); ok {
			fits = append(fits, line)
		}
	}
	return fits
}

// fitLine finds how the time per token and the batch each rise with the witness. Their ratio is the slope:
// if more of the witness brings 10 more requests and 5 ms more, a request costs 0.5 ms. From a mean
// of 30 ms at 20 requests, the base is then 20 ms. It fails if the batches are all alike.
func fitLine(points []point) (line fit, ok bool) {
	if len(points) < fewestPoints {
		return fit{}, false
	}
	count := float64(len(points))
	mean := meanPoint(points)
	var witnessSpread, withBatch, withTime float64
	for _, p := range points {
		offset := p.witness - mean.witness
		witnessSpread += offset * offset
		withBatch += offset * (p.batch - mean.batch)
		withTime += offset * (p.tokenTime - mean.tokenTime)
	}
	batchSpread := withBatch / math.Sqrt(witnessSpread*count)
	if !(batchSpread > 0) {
		return fit{}, false
	}
	slope := withTime / withBatch
	base := mean.tokenTime - slope*mean.batch

	noise := 0.0
	for _, p := range points {
		miss := p.tokenTime - base - slope*p.batch
		noise += miss * miss / (count - 2)
	}
	slopeByChance := noise * witnessSpread / (withBatch * withBatch)
	slopeByModel := modelError * mean.tokenTime / batchSpread
	slopeVariance := slopeByChance + slopeByModel*slopeByModel
	return fit{base: base, variance: noise/count + slopeVariance*mean.batch*mean.batch}, true
}

func meanPoint(points []point) point {
	var sum point
	for _, p := range points {
		sum.batch += p.batch
		sum.tokenTime += p.tokenTime
		sum.witness += p.witness
	}
	count := float64(len(points))
	return point{batch: sum.batch / count, tokenTime: sum.tokenTime / count, witness: sum.witness / count}
}

// combineFits takes the median, so that a span in which the prompts changed does no
// harm. A fit whose error is tolerance has half a vote. Ties go to the lower base, which errs high.
func combineFits(fits []fit, tolerance float64) (base, confidence float64) {
	vote := func(variance float64) float64 { return 1 / (1 + variance/(tolerance*tolerance)) }
	var votes, precision float64
	for _, f := range fits {
		votes += vote(f.variance)
		precision += 1 / f.variance
	}
	slices.SortFunc(fits, func(a, b fit) int { return cmp.Compare(a.base, b.base) })
	counted := 0.0
	for _, f := range fits {
		counted += vote(f.variance)
		if counted >= votes/2 {
			return f.base, vote(1 / precision)
		}
	}
	return 0, 0
}
