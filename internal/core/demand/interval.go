package demand

import (
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Interval is what one engine of an LLM server did from one scrape to the next. With several engines, it is their mean.
type Interval struct {
	// At is the time of the later scrape, and Length the time since the earlier one.
	At     gpu.Time
	Length time.Duration
	// Running, Waiting and CacheFill, in percent, are the gauges at the later scrape.
	Running, Waiting, CacheFill float64
	// LeastWaiting is the queue of the engine that has the shortest. One full engine does not show the limit of the others.
	LeastWaiting float64
	// MeanRunning is the mean of the gauge at both scrapes.
	MeanRunning float64
	// Starting is the mean number of requests before their first token, and Generating that of those after it.
	// By Little's law, each is the rate at which the server counts the seconds that they spend.
	Starting, Generating float64
	// Tokens are those after a request's first, and PromptTokens those read. Both are per second.
	Tokens, PromptTokens float64
	// Requests are those that it finished, per second.
	Requests float64
}

// Timing is how a server counts the seconds that its requests spend on their tokens.
type Timing uint8

// The timings.
const (
	// Untimed servers do not count them, so Generating is just MeanRunning.
	Untimed Timing = iota
	// PerRequest servers count at a request's end, so one interval may get the seconds of several.
	PerRequest
	// PerToken servers count as they go, so Generating is exact.
	PerToken
)

// History is what one pod has done lately.
type History struct {
	// Intervals are oldest first.
	Intervals []Interval
	Timing    Timing
	// TimesStart is set if the server counts the time to the first token, and CountsFinished if it counts its requests.
	TimesStart, CountsFinished bool
	// Engines is how many the pod has.
	Engines int
}

// tail returns the intervals that end in the last width. It is empty only if the history is.
func tail(intervals []Interval, width time.Duration) []Interval {
	if len(intervals) == 0 {
		return nil
	}
	from := intervals[len(intervals)-1].At.Add(-width)
	first := len(intervals) - 1
	for first > 0 && intervals[first-1].At > from {
		first--
	}
	return intervals[first:]
}

// joined makes one interval of one or more. Every field is a mean over their time, also the gauges.
func joined(intervals []Interval) Interval {
	all := Interval{At: intervals[len(intervals)-1].At}
	for _, i := range intervals {
		all.Length += i.Length
	}
	for _, i := range intervals {
		weight := float64(i.Length) / float64(all.Length)
		all.Running += weight * i.Running
		all.Waiting += weight * i.Waiting
		all.LeastWaiting += weight * i.LeastWaiting
		all.CacheFill += weight * i.CacheFill
		all.MeanRunning += weight * i.MeanRunning
		all.Starting += weight * i.Starting
		all.Generating += weight * i.Generating
		all.Requests += weight * i.Requests
		all.Tokens += weight * i.Tokens
		all.PromptTokens += weight * i.PromptTokens
	}
	return all
}

// inSlices joins intervals into ones of about the given length, so that the result does not depend on
// how often they were scraped. It counts back from the newest, so that it does not depend on the clock either.
// The result overwrites buffer.
func inSlices(buffer, intervals []Interval, length time.Duration) []Interval {
	joins := buffer[:0]
	for len(intervals) > 0 {
		slice := tail(intervals, time.Duration(nearly*float64(length))) // scrapes are a few milliseconds off their times
		joins = append(joins, joined(slice))
		intervals = intervals[:len(intervals)-len(slice)]
	}
	slices.Reverse(joins)
	return joins
}

// spaced keeps one scrape in each length, and lets it stand for all that time. Use only its gauges. The result overwrites buffer.
func spaced(buffer, intervals []Interval, length time.Duration) []Interval {
	kept := buffer[:0]
	for _, i := range slices.Backward(intervals) {
		if len(kept) == 0 || kept[len(kept)-1].At.Sub(i.At).Seconds() >= nearly*length.Seconds() {
			kept = append(kept, i)
		} else {
			kept[len(kept)-1].Length += i.Length
		}
	}
	slices.Reverse(kept)
	return kept
}

// sliceOf is the length of the slices of a window. A window of under a minute still has four.
func sliceOf(window time.Duration) time.Duration { return min(shortestSlice, window/slicesPerWindow) }

func (i Interval) hasLongQueue() bool { return IsLongQueue(i.Waiting, i.Running) }

// IsLongQueue tells a queue from the few requests that wait for the server's next step.
func IsLongQueue(waiting, running float64) bool {
	return waiting >= max(fewestWaiting, running/runningPerWaiting)
}

func every(intervals []Interval, holds func(Interval) bool) bool {
	return !slices.ContainsFunc(intervals, func(i Interval) bool { return !holds(i) })
}
