package demand

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Knowledge is what the pods of one template, on one kind of GPU, have shown that they can do.
// The zero value knows nothing. Its methods return a new one, so it may be shared.
type Knowledge struct {
	// Updated is the time of the newest sample that it has learned from.
	Updated gpu.Time

	curve Curve
	// fits are earlier measurements of the base, oldest first.
	fits  []fit
	peaks peaks
	// cacheBatch is the batch that would fill the KV cache, or 0.
	cacheBatch float64
	// typical is what a pod did lately, while no request waited for room.
	typical Interval
	spent   spending
	// pods and intervals count what the latest lesson came from, and engines is how many each pod had.
	pods, intervals, engines int
}

// Lesson is what some pods that are alike have done lately.
type Lesson struct {
	// Pods must hold at least one pod, and each must have an interval.
	Pods []History
	// Window is the time over which the prompts are taken to be the present ones.
	Window time.Duration
	// IsEarly is set if the pods are all in their slow start. Their speed is then used, but not kept as a measurement of the base.
	IsEarly bool
	// AreHeldBack is set if requests for the pods now wait in a gateway.
	AreHeldBack bool
}

// After returns what is known after a lesson. What an earlier template knew fills in for what is not measured yet.
func (k Knowledge) After(lesson Lesson, earlier Knowledge) Knowledge {
	previous := k.Updated
	k.pods, k.intervals, k.engines = len(lesson.Pods), 0, lesson.Pods[0].Engines
	for _, pod := range lesson.Pods {
		k.intervals += len(pod.Intervals)
		k.Updated = max(k.Updated, pod.Intervals[len(pod.Intervals)-1].At)
	}
	peak := lesson.peak()
	k.peaks = k.peaks.with(k.Updated, peak)
	k.typical = cmp.Or(lesson.typical(peak.batch), k.typical)
	k.cacheBatch = cmp.Or(lesson.cacheBatch(), k.cacheBatch)

	latest, fastest := lesson.measureBase()
	measured := medianFit(append(slices.Clip(k.fits), latest))
	if curve, known := lesson.curve(measured, fastest, earlier.guessedCrowding()); known {
		k.curve = curve
	}
	sinceLastLesson := min(lesson.Window, k.Updated.Sub(previous))
	k.spent = k.spent.plus(lesson.spending(k.curveOrGuess(earlier), sinceLastLesson))

	isDue := len(k.fits) == 0 || k.Updated.Sub(k.fits[len(k.fits)-1].at) >= CostWindow
	isTrusted := !lesson.IsEarly && latest.relativeError < halfTrusted
	if isDue && isTrusted {
		latest.at = k.Updated
		k.fits = lastFits(append(slices.Clip(k.fits), latest))
	}
	return k
}

// With joins two sets of knowledge. It keeps the peaks, fits and spending of both, and the newer of all else.
func (k Knowledge) With(other Knowledge) Knowledge {
	if other.Updated > k.Updated {
		k, other = other, k
	}
	k.curve = cmp.Or(k.curve, other.curve)
	k.typical = cmp.Or(k.typical, other.typical)
	k.cacheBatch = cmp.Or(k.cacheBatch, other.cacheBatch)
	k.peaks = k.peaks.with(k.Updated, other.peaks...)
	k.fits = lastFits(slices.Concat(other.fits, k.fits))
	k.spent = other.spent.plus(k.spent)
	return k
}

func lastFits(fits []fit) []fit {
	slices.SortStableFunc(fits, func(a, b fit) int { return cmp.Compare(a.at, b.at) })
	return fits[max(0, len(fits)-keptFits):]
}

// curveOrGuess has a cautious crowding for a server that has never timed its tokens.
func (k Knowledge) curveOrGuess(earlier Knowledge) Curve {
	curve := k.curve
	if !curve.hasBase() {
		curve.Crowding = earlier.guessedCrowding()
	}
	return curve
}

// guessedCrowding is the crowding to expect of a later template. Unlike the base, it holds for a model that is only faster or slower.
func (k Knowledge) guessedCrowding() float64 {
	if len(k.fits) == 0 {
		return cautiousCrowding
	}
	return distrust * k.curve.Crowding
}

// measureBase returns the pods' median fit, and the fastest token of each.
func (l Lesson) measureBase() (median fit, fastest []float64) {
	var fits []fit
	buffer := make([]Interval, usualIntervals)
	for _, pod := range l.Pods {
		timed := pod.timedSlices(buffer, sliceOf(l.Window))
		fastest = append(fastest, fastestToken(timed))
		if f, ok := fitBase(timed, pod.Timing); ok {
			fits = append(fits, f)
		}
	}
	return medianFit(fits), fastest
}

// timedSlices returns the slices that tell how long a token takes. The result overwrites buffer.
func (h History) timedSlices(buffer []Interval, length time.Duration) []Interval {
	return slices.DeleteFunc(inSlices(buffer, h.Intervals, length), func(i Interval) bool {
		// Some servers count the wait in the queue into a request's time.
		mayIncludeWait := h.Timing != PerToken && i.hasLongQueue()
		return !i.isTimed() || mayIncludeWait
	})
}

// curve is the median pod's. Its base is a blend of the measured one and a guess, by the confidence of the measurement.
// fastest has one token time for each pod. It fails if no pod has timed its tokens in the window.
func (l Lesson) curve(measured fit, fastest []float64, guessedCrowding float64) (median Curve, known bool) {
	confidence := measured.confidence()
	var curves []Curve
	for n, pod := range l.Pods {
		recent := joined(tail(pod.Intervals, l.Window))
		if !recent.isTimed() {
			continue
		}
		guessed := withCrowding(guessedCrowding, recent)
		base := confidence*measured.base + (1-confidence)*guessed.Base
		recent = pod.withAllGenerating(recent)
		curves = append(curves, withBase(min(base, fastest[n]), recent))
	}
	if curves == nil {
		return median, false
	}
	median = lowerMedian(curves, func(c Curve) float64 { return c.Crowding })
	median.Confidence = confidence
	return median, true
}

// withAllGenerating counts the requests that the server has not timed, at the same time per token as the others.
func (h History) withAllGenerating(i Interval) Interval {
	all := h.generatingIn(i)
	if i.Generating > 0 {
		i.Tokens *= all / i.Generating
	}
	i.Generating = all
	return i
}

// cacheBatch is the batch that would fill the median pod's KV cache, or 0 if no pod shows its cache in use.
func (l Lesson) cacheBatch() float64 {
	var batches []float64
	for _, pod := range l.Pods {
		if batch, known := batchThatFillsCache(pod.Intervals, l.Window); known {
			batches = append(batches, batch)
		}
	}
	if batches == nil {
		return 0
	}
	return lowerMedian(batches, func(batch float64) float64 { return batch })
}
