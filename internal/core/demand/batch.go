package demand

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// peak is the largest batch that most pods ran in some time.
type peak struct {
	at    gpu.Time
	batch float64
	// isLimit is set if requests then waited for room on most pods.
	isLimit bool
}

// peak takes the pods' median, because one pod's queue or slowness says nothing of the others.
func (l Lesson) peak() peak {
	var ofPods []peak
	fullPods := 0
	buffer := make([]Interval, usualIntervals)
	for _, pod := range l.Pods {
		scrapes := spaced(buffer, pod.Intervals, sliceOf(l.Window)) // more scrapes would catch a higher peak
		own := peakOf(scrapes)
		ofPods = append(ofPods, own)
		isAtPeak := func(i Interval) bool { return i.Running >= nearly*own.batch }
		waitsInGateway := l.AreHeldBack && slices.ContainsFunc(tail(pod.Intervals, RecentWindow(l.Window)), isAtPeak)
		if waitsInGateway || waitedForRoom(scrapes, own.batch, sliceOf(l.Window)) {
			fullPods++
		}
	}
	median := lowerMedian(ofPods, func(p peak) float64 { return p.batch })
	median.isLimit = fullPods > len(l.Pods)/2
	return median
}

// peakOf returns the last time that one pod ran its largest batch.
func peakOf(intervals []Interval) (largest peak) {
	for _, i := range intervals {
		if i.Running >= largest.batch {
			largest = peak{at: i.At, batch: i.Running}
		}
	}
	return largest
}

// waitedForRoom reports whether requests waited because a pod's batch was at its largest.
// A short queue that also stands beside smaller batches waits for something else.
func waitedForRoom(intervals []Interval, largest float64, slice time.Duration) bool {
	var withQueue, withLongQueue time.Duration
	var belowPeak, belowPeakWithQueue int
	for _, i := range intervals {
		isAtPeak := i.Running >= nearly*largest && largest > 0
		switch {
		case isAtPeak && i.LeastWaiting > max(fewestWaiting, i.Running):
			return true
		case isAtPeak && IsLongQueue(i.LeastWaiting, i.Running):
			withLongQueue += i.Length
			withQueue += i.Length
		case isAtPeak && i.LeastWaiting >= 1:
			withQueue += i.Length
		case isAtPeak:
		case i.Waiting > 0:
			belowPeak++
			belowPeakWithQueue++
		default:
			belowPeak++
		}
	}
	// A limit is remembered for days, so one scrape with a few requests that have just come must not set it.
	hasStood := func(queue time.Duration) bool { return queue.Seconds() >= nearly*2*slice.Seconds() }
	waitsAtAnyBatch := belowPeakWithQueue > belowPeak/2
	return hasStood(withLongQueue) || hasStood(withQueue) && !waitsAtAnyBatch
}

// peaks are those that still matter, oldest first.
type peaks []peak

// with adds peaks of any time. It forgets those that are too old, or that a later one supersedes.
func (p peaks) with(now gpu.Time, more ...peak) peaks {
	all := slices.Concat(p, more)
	slices.SortStableFunc(all, func(a, b peak) int { return cmp.Compare(a.at, b.at) })
	var kept peaks
	for _, next := range all {
		kept = slices.DeleteFunc(kept, next.supersedes)
		if next.batch > 0 && now.Sub(next.at) < Memory {
			kept = append(kept, next)
		}
	}
	return kept
}

// supersedes reports whether an earlier peak can be forgotten. A limit stays until a clearly larger batch disproves it.
func (p peak) supersedes(earlier peak) bool {
	if earlier.isLimit && !p.isLimit {
		return p.disproves(earlier)
	}
	return p.batch >= earlier.batch
}

func (p peak) disproves(limit peak) bool { return nearly*p.batch > limit.batch }

// largest has a batch of 0 if no request has been seen.
func (p peaks) largest() (largest peak) {
	for _, next := range p {
		if next.batch > largest.batch {
			largest = next
		}
	}
	return largest
}

// limit is the latest one, because a limit falls when prompts get longer.
func (p peaks) limit() (latest peak, known bool) {
	for _, next := range slices.Backward(p) {
		if next.isLimit {
			return next, true
		}
	}
	return latest, false
}

// batchThatFillsCache is for one pod's present prompts. It fails if the pod has shown no cache in use lately.
func batchThatFillsCache(intervals []Interval, window time.Duration) (batch float64, known bool) {
	shared := sharedCache(intervals)
	var running, fill float64
	for _, i := range tail(intervals, window) {
		if i.Running > 0 {
			running += i.Running
			fill += i.CacheFill - shared
		}
	}
	if fill <= 0 {
		return 0, false
	}
	return running * (WholePod - shared) / fill, true
}

// sharedCache is the percent of the cache that does not grow with the batch. A prefix that all requests have is stored once.
func sharedCache(intervals []Interval) float64 {
	observations := make([]observation, 0, usualIntervals)
	leastFill := math.Inf(1)
	for _, i := range intervals {
		if i.Running > 0 && i.CacheFill > 0 {
			observations = append(observations, observation{y: i.CacheFill, x: i.Running})
			leastFill = min(leastFill, i.CacheFill)
		}
	}
	p, ok := fitPlane(observations)
	if !ok {
		return 0
	}
	shared, standardError := p.at(0)
	// The shared part is in every fill, so it must be below the least one. If it is not, the prompts have changed and spoiled the fit.
	if shared >= leastFill {
		return 0
	}
	return max(0, shared-beyondChance*standardError)
}

// lowerMedian sorts its argument, which must not be empty.
func lowerMedian[T any](all []T, by func(T) float64) T {
	slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(by(a), by(b)) })
	return all[(len(all)-1)/2]
}
