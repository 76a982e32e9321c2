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
	pods := l.Pods
	peaks := make([]peak, len(pods))
	full := 0
	for n, pod := range pods {
		for _, i := range pod.Intervals {
			if i.Running >= peaks[n].batch {
				peaks[n] = peak{at: i.At, batch: i.Running}
			}
		}
		isAtPeak := func(i Interval) bool { return i.Running >= nearly*peaks[n].batch }
		waitsInGateway := l.AreHeldBack && slices.ContainsFunc(tail(pod.Intervals, RecentWindow(l.Window)), isAtPeak)
		if waitsInGateway || waitedForRoom(pod.Intervals, peaks[n].batch) {
			full++
		}
	}
	median := lowerMedian(peaks, func(p peak) float64 { return p.batch })
	median.isLimit = full > len(pods)/2
	return median
}

// waitedForRoom reports whether requests waited because a pod's batch was at its largest.
// A short queue that also stands beside smaller batches waits for something else.
func waitedForRoom(intervals []Interval, largest float64) bool {
	var waitingAtPeak float64
	var below, waitsBelow int
	for _, i := range intervals {
		isAtPeak := i.Running >= nearly*largest && largest > 0
		switch {
		case isAtPeak && i.hasLongQueue():
			return true
		case isAtPeak:
			waitingAtPeak += math.Floor(i.Waiting) // a part of a request is a mean, and would add up with the scrapes
		case i.Waiting > 0:
			below++
			waitsBelow++
		default:
			below++
		}
	}
	// A single request may just have come during a step.
	return waitingAtPeak > 1 && waitsBelow <= below/2
}

// peaks are those that still matter, oldest first.
type peaks []peak

// with adds peaks of any time. It forgets those that are too old, or that a later one says all about.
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
	return running * (wholePod - shared) / fill, fill > 0
}

// sharedCache is the percent of the cache that does not grow with the batch. A prefix that all requests have is stored once.
func sharedCache(intervals []Interval) float64 {
	var observations []observation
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
	// No fill was less than what is shared. A line that says so comes from prompts that have changed.
	if shared >= leastFill {
		return 0
	}
	return max(0, shared-2*standardError)
}

// lowerMedian sorts its argument, which must not be empty.
func lowerMedian[T any](all []T, by func(T) float64) T {
	slices.SortStableFunc(all, func(a, b T) int { return cmp.Compare(by(a), by(b)) })
	return all[(len(all)-1)/2]
}
