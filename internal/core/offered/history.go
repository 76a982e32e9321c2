package offered

import (
	"math"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// history lines an LLM server's series up at the scrapes of its running gauge, for the last width. Align them first.
func (s *server) history(width time.Duration, room *scratch) demand.History {
	scrapes := firstUsable(s.running).Samples
	first := len(scrapes) - len(window.Tail(scrapes, width))
	// A counter's first rate is for the time up to its second scrape.
	if counter := firstUsable(s.tokenSeconds); counter != nil && first == 0 && len(scrapes) > 1 {
		first = 1
	}

	engines := float64(s.engines())
	running, waiting, deferred, cache := newCursor(s.running), newCursor(s.waiting), newCursor(s.deferred), newCursor(s.cache)
	tokenSeconds, firstTokenSeconds := newCursor(s.tokenSeconds), newCursor(s.firstTokenSeconds)
	tokens, promptTokens := newCursor(s.tokens), newCursor(s.promptTokens)
	// Tokens must leave out each request's first. There are about as many of those as requests finish.
	var firstTokens cursor
	if t := firstUsable(s.tokens); t != nil && t.Source.CountsFirstToken {
		firstTokens = newCursor(s.finished)
	}

	finished := newCursor(s.finished)

	history := demand.History{
		Intervals:      room.take(len(scrapes) - first),
		Timing:         s.timing(),
		TimesStart:     isReported(s.firstTokenSeconds),
		CountsFinished: isReported(s.finished),
		Engines:        s.engines(),
	}
	runningBefore := running.sumAt(scrapes[max(0, first-1)].At) / engines
	for n := first; n < len(scrapes); n++ {
		at := scrapes[n].At
		i := demand.Interval{
			At:           at,
			Length:       lengthOf(scrapes, n),
			Running:      running.sumAt(at) / engines,
			Waiting:      waiting.sumAt(at) / engines,
			LeastWaiting: waiting.leastAt(at),
			CacheFill:    cache.sumAt(at) / engines,
			Starting:     max(0, firstTokenSeconds.sumAt(at)-deferred.sumAt(at)) / engines,
			Generating:   tokenSeconds.sumAt(at) / engines,
			Tokens:       max(0, tokens.sumAt(at)-firstTokens.sumAt(at)) / engines,
			Requests:     finished.sumAt(at) / engines,
			PromptTokens: promptTokens.sumAt(at) / engines,
		}
		i.MeanRunning = (i.Running + runningBefore) / 2
		runningBefore = i.Running
		if history.Timing == demand.Untimed {
			i.Generating = i.MeanRunning
		}
		history.Intervals = append(history.Intervals, i)
	}
	return history
}

// lengthOf is the time that a scrape stands for. It is the time since the one before, but at most
// twice the time to the next, so that the first scrape, or one after a gap, does not outweigh the others.
func lengthOf(scrapes []gpu.Sample, n int) time.Duration {
	length := time.Duration(math.MaxInt64)
	if n > 0 {
		length = scrapes[n].At.Sub(scrapes[n-1].At)
	}
	if n+1 < len(scrapes) {
		length = min(length, 2*scrapes[n+1].At.Sub(scrapes[n].At))
	}
	return min(length, timing.Default().MaxSampleAge)
}

// cursor reads one signal of all a pod's engines, forwards in time. The zero value reads 0.
type cursor struct {
	// engines hold the samples that are not behind it yet.
	engines [][]gpu.Sample
	// scale makes up for silent engines, as a sum over devices does. If 1 of 4 is silent, it is 4/3.
	scale float64
}

func newCursor(found attribution.Found) cursor {
	var c cursor
	silent := 0
	for i := range found.Tracks {
		switch t := &found.Tracks[i]; {
		case t.Usable():
			c.engines = append(c.engines, t.Samples)
		case t.Presence == attribution.Silent:
			silent++
		}
	}
	c.scale = 1 + float64(silent)/float64(max(1, len(c.engines)))
	return c
}

// moveTo makes each engine's first sample the one that is nearest to a time.
func (c cursor) moveTo(at gpu.Time) {
	for n, samples := range c.engines {
		for len(samples) > 1 && samples[1].At-at < at-samples[0].At {
			samples = samples[1:]
		}
		c.engines[n] = samples
	}
}

func (c cursor) sumAt(at gpu.Time) float64 {
	c.moveTo(at)
	sum := 0.0
	for _, samples := range c.engines {
		sum += samples[0].Value
	}
	return sum * c.scale
}

func (c cursor) leastAt(at gpu.Time) float64 {
	least := c.sumAt(at)
	for _, samples := range c.engines {
		least = min(least, samples[0].Value)
	}
	return least
}
