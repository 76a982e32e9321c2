package offered

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// server is what a pod's inference server reports.
type server struct {
	waiting, running, finished  attribution.Found
	tokens, tokenSeconds, cache attribution.Found
}

func findServer(find Finder) server {
	return server{
		waiting:      find(gpu.Waiting),
		running:      find(gpu.Running),
		finished:     find(gpu.Finished),
		tokens:       find(gpu.Tokens),
		tokenSeconds: find(gpu.TokenSeconds),
		cache:        find(gpu.KVCache),
	}
}

func isReported(found attribution.Found) bool {
	return found.Absent != gpu.NoSeries && found.Absent != gpu.NoContainer
}

func (s server) tracks() []attribution.Track {
	return slices.Concat(s.waiting.Tracks, s.running.Tracks, s.finished.Tracks)
}

// batches reports whether the server has any series that only a batching server has.
func (s server) batches() bool {
	if isReported(s.running) || isReported(s.tokens) || isReported(s.cache) {
		return true
	}
	if s.waiting.Absent == gpu.HiddenQueue {
		return true
	}
	return slices.ContainsFunc(s.waiting.Tracks, func(t attribution.Track) bool { return t.Source.Layout.Batches })
}

// These times without progress make a stall. A counter that moves only when a request ends needs the longer one.
const (
	stallOfTokens   = time.Minute
	stallOfRequests = 5 * time.Minute
)

// isStalled reports whether the server held requests all through a time, and its counters show no progress in it.
func (s server) isStalled(longestWindow time.Duration) bool {
	width := stallOfRequests
	if isReported(s.tokens) && s.timing() != demand.PerRequest {
		width = stallOfTokens
	}
	width = min(width, longestWindow)
	for _, counter := range []attribution.Found{s.tokens, s.finished} {
		if measure.Read(counter, width, window.Max, gpu.Max).Value > 0 {
			return false
		}
	}
	if max(timeCovered(s.tokens), timeCovered(s.finished)) < width {
		return false
	}
	held := measure.Read(s.running, width, window.Min, gpu.Max).Value + measure.Read(s.waiting, width, window.Min, gpu.Max).Value
	return held > 0
}

// runsUncounted reports whether the server finishes a request every second, and has never counted a running or a
// waiting one, nor the time of a token. SGLang's prefill servers did so. It is not idle, and its load is unknown.
func (s server) runsUncounted(history demand.History) bool {
	showsWork := func(i demand.Interval) bool { return i.Running+i.Waiting+i.Generating > 0 }
	return !slices.ContainsFunc(history, showsWork) && measure.Read(s.finished, time.Minute, window.Mean, gpu.Sum).Value >= 1
}

// costWindow is no longer than the completions go back, so that a request's cost compares
// work and completions of the same time. A replaced model starts a new counter.
func (s server) costWindow() time.Duration {
	return min(cmp.Or(timeCovered(s.finished), demand.CostWindow), demand.CostWindow)
}

// timeCovered is the width of a window that holds all samples of the longest usable track, or 0 if there is none.
func timeCovered(found attribution.Found) time.Duration {
	var longest time.Duration
	for i := range found.Tracks {
		if t := &found.Tracks[i]; t.Usable() {
			span := t.Span()
			longest = max(longest, span.Last.Sub(span.First-1)) // a window leaves out its first instant
		}
	}
	return longest
}

func (s server) completions(recent time.Duration, stat window.Stat) *demand.Completions {
	finished := s.finishedByQueueHolders(recent)
	long := measure.Read(finished, s.costWindow(), window.Mean, gpu.Sum)
	if long.Omitted != "" {
		return nil
	}
	return &demand.Completions{Recent: measure.Read(finished, recent, stat, gpu.Sum).Value, Long: long.Value}
}

// finishedByQueueHolders keeps the completions of the engines that have a queue of note, if any has. Among engines
// that come and go, which are Triton's models, there may be an ensemble. In
// it one request is a success of each step, and the queue is in front of just one.
func (s server) finishedByQueueHolders(recent time.Duration) attribution.Found {
	if len(s.finished.Tracks) < 2 || !s.finished.Tracks[0].Source.Layout.EnginesEnd {
		return s.finished
	}
	queues := measure.Each(s.waiting.Tracks, recent, window.Mean, 0)
	longest := 0.0
	for _, queue := range queues {
		longest = max(longest, queue.Value)
	}
	hasQueue := map[string]bool{}
	for _, queue := range queues {
		hasQueue[queue.Device.Engine] = queue.Value > longest/10
	}
	holders := slices.DeleteFunc(slices.Clone(s.finished.Tracks), func(t attribution.Track) bool { return !hasQueue[t.Device.Engine] })
	if len(holders) == 0 {
		return s.finished
	}
	return attribution.Found{Tracks: holders}
}

// queueGrowth is in requests per second. It uses two samples even if the window holds one.
func (s server) queueGrowth(width time.Duration) float64 {
	// When a pod is first given traffic, its queue jumps from nothing to its usual length. That says nothing of the load.
	fewestRunning := measure.Read(s.running, width, window.Min, gpu.Max)
	if fewestRunning.Omitted == "" && fewestRunning.Value == 0 {
		return 0
	}
	total := 0.0
	for i := range s.waiting.Tracks {
		t := &s.waiting.Tracks[i]
		if !t.Usable() || len(t.Samples) < 2 {
			continue
		}
		count := max(2, len(window.Tail(t.Samples, width)))
		first, last := t.Samples[len(t.Samples)-count], window.Newest(t.Samples)
		total += (last.Value - first.Value) / last.At.Sub(first.At).Seconds()
	}
	return total
}

// maxCounterLag is how many samples of the gauges a counter's newest may stand for. With more, it is too old to use.
const maxCounterLag = 3

// history lines the signals up at the scrapes of the running gauge.
func (s server) history() demand.History {
	running := overEngines(s.running, gpu.Sum)
	waiting := overEngines(s.waiting, gpu.Sum)
	cache := overEngines(s.cache, gpu.Mean)
	tokens := overEngines(s.tokens, gpu.Sum)
	tokenSeconds := overEngines(s.tokenSeconds, gpu.Sum)
	timing := s.timing()
	// The two counters are polled apart, so one may be a scrape ahead, or already of a new
	// model. Their ratio means something only at one instant, so only the time of both counts.
	bothBegun := max(oldestTime(tokens), oldestTime(tokenSeconds))
	bothKnown := min(newestTime(tokens), newestTime(tokenSeconds))
	lag := len(running) - len(window.Before(running, bothKnown))
	if lag > maxCounterLag || bothBegun > bothKnown {
		tokens = nil
	}

	history := make(demand.History, len(running))
	for n, sample := range running {
		i := &history[n]
		i.At = sample.At
		i.Running = sample.Value
		i.MeanRunning = (sample.Value + running[max(0, n-1)].Value) / 2
		i.Waiting = valueNear(waiting, sample.At)
		i.CacheFill = valueNear(cache, sample.At)
		counted := max(bothBegun, min(sample.At, bothKnown))
		i.Tokens = valueNear(tokens, counted)
		i.Timing = timing
		i.Generating = i.MeanRunning
		if timing != demand.Untimed {
			i.Generating = valueNear(tokenSeconds, counted)
		}
	}
	return history
}

func (s server) timing() demand.Timing {
	usable := slices.IndexFunc(s.tokenSeconds.Tracks, func(t attribution.Track) bool { return t.Usable() })
	switch {
	case usable < 0:
		return demand.Untimed
	case s.tokenSeconds.Tracks[usable].Source.EachToken:
		return demand.PerToken
	default:
		return demand.PerRequest
	}
}

// oldestTime is 0 if there are no samples.
func oldestTime(samples []gpu.Sample) gpu.Time {
	if len(samples) == 0 {
		return 0
	}
	return samples[0].At
}

// newestTime is the end of time if there are no samples.
func newestTime(samples []gpu.Sample) gpu.Time {
	if len(samples) == 0 {
		return math.MaxInt64
	}
	return window.Newest(samples).At
}

// valueNear is 0 if there are no samples.
func valueNear(samples []gpu.Sample, at gpu.Time) float64 {
	if len(samples) == 0 {
		return 0
	}
	return window.Nearest(samples, at).Value
}

// overEngines combines a pod's engines at each scrape of the first.
func overEngines(found attribution.Found, how gpu.Combine) []gpu.Sample {
	first := slices.IndexFunc(found.Tracks, func(t attribution.Track) bool { return t.Usable() })
	if first < 0 {
		return nil
	}
	if len(found.Tracks) == 1 {
		return found.Tracks[0].Samples
	}
	combined := slices.Clone(found.Tracks[first].Samples)
	for n := range combined {
		var engines measure.Tally
		for i := range found.Tracks {
			switch t := &found.Tracks[i]; {
			case t.Usable():
				engines.Add(valueNear(t.Samples, combined[n].At), combined[n].At)
			case t.Presence == attribution.Silent:
				engines.AddSilent(t.Omitted)
			}
		}
		combined[n].Value = engines.Combine(how).Value
	}
	return combined
}
