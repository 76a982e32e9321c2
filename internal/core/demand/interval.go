package demand

import (
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Interval is what a batching server did from one scrape to the next.
type Interval struct {
	// At is the time of the later scrape. Running, Waiting and CacheFill, in percent, are its gauges.
	At                          gpu.Time
	Running, Waiting, CacheFill float64
	// MeanRunning is the mean of the gauge at both scrapes.
	MeanRunning float64

	// Tokens is the tokens generated per second, or 0 if that is unknown.
	Tokens float64
	// Generating is the mean number of requests that got them, and Timing says how that is known.
	Generating float64
	Timing     Timing
}

// Timing is how a server counts the seconds that its requests spend.
type Timing uint8

// The timings.
const (
	// Untimed servers do not, so Generating is just MeanRunning.
	Untimed Timing = iota
	// PerRequest servers count at a request's end, so one interval may get the seconds of several.
	PerRequest
	// PerToken servers count as they go, so Generating is exact.
	PerToken
)

// History is one pod's intervals, oldest first.
type History []Interval

// tail returns the intervals that end in the last width of the history. It is empty only if the history is.
func (h History) tail(width time.Duration) History {
	if len(h) == 0 {
		return nil
	}
	from := h[len(h)-1].At.Add(-width)
	first := len(h) - 1
	for first > 0 && h[first-1].At > from {
		first--
	}
	return h[first:]
}

// hasLongQueue tells a queue from the request or two that wait for the server's next step.
func (i Interval) hasLongQueue() bool { return i.Waiting >= max(2, i.Running/4) }

// hasStandingQueue reports whether the queue at the end of the history has lasted:
// for two scrapes if it is long, and for four if it is short.
func (h History) hasStandingQueue() bool {
	heldFor := func(scrapes int, holds func(Interval) bool) bool {
		fails := func(i Interval) bool { return !holds(i) }
		return len(h) >= scrapes && !slices.ContainsFunc(h[len(h)-scrapes:], fails)
	}
	hasQueue := func(i Interval) bool { return i.Waiting >= max(1, i.Running/8) }
	return heldFor(2, Interval.hasLongQueue) || heldFor(4, hasQueue)
}

// throughput returns the mean tokens per second, and the mean number of requests that got them.
func (h History) throughput() (tokens, generating float64) {
	for _, i := range h {
		tokens += i.Tokens
		if i.hasLongQueue() {
			generating += i.MeanRunning // some servers count the wait into a request's time
		} else {
			generating += i.Generating
		}
	}
	count := float64(max(1, len(h)))
	return tokens / count, generating / count
}

// burstiness is how much larger than the mean batch is the one that the average token sees.
// It is 1 under steady traffic, and 2 if all the work came in one half of the time.
func (h History) burstiness() float64 {
	var tokens, running, products float64
	for _, i := range h {
		tokens += i.Tokens
		running += i.MeanRunning
		products += i.Tokens * i.MeanRunning
	}
	if products == 0 {
		return 1
	}
	return max(1, products*float64(len(h))/(tokens*running))
}
