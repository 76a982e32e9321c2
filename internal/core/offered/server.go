package offered

import (
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// server is what a pod's inference server reports.
type server struct {
	// waiting are only the requests that wait for room, and deferred are the others.
	running, waiting, deferred, cache attribution.Found
	finished, steps                   attribution.Found
	tokens, promptTokens              attribution.Found
	tokenSeconds, firstTokenSeconds   attribution.Found
}

// slot is the place of one signal in a server.
type slot struct {
	signal gpu.Signal
	found  *attribution.Found
}

func (s *server) slots() []slot {
	return []slot{
		{gpu.Running, &s.running},
		{gpu.Waiting, &s.waiting},
		{gpu.Deferred, &s.deferred},
		{gpu.KVCache, &s.cache},
		{gpu.Finished, &s.finished},
		{gpu.Steps, &s.steps},
		{gpu.Tokens, &s.tokens},
		{gpu.PromptTokens, &s.promptTokens},
		{gpu.TokenSeconds, &s.tokenSeconds},
		{gpu.FirstTokenSeconds, &s.firstTokenSeconds},
	}
}

func findServer(find Finder) *server {
	s := &server{}
	for _, slot := range s.slots() {
		*slot.found = find(slot.signal)
	}
	s.waiting = waitingForRoom(s.waiting, s.deferred)
	return s
}

// findQueue finds only the running, the waiting and the finished requests.
func findQueue(find Finder) *server {
	return &server{running: find(gpu.Running), waiting: waitingForRoom(find(gpu.Waiting), find(gpu.Deferred)), finished: find(gpu.Finished)}
}

func isReported(found attribution.Found) bool {
	return found.Absent != gpu.NoSeries && found.Absent != gpu.NoContainer
}

// firstUsable returns nil if no track has samples to use.
func firstUsable(found attribution.Found) *attribution.Track {
	for i := range found.Tracks {
		if found.Tracks[i].Usable() {
			return &found.Tracks[i]
		}
	}
	return nil
}

// latest is the sum of the newest samples, or 0 if there are none.
func latest(found attribution.Found) float64 {
	return measure.Read(found, 0, window.Last, gpu.Sum).Value
}

// batches reports whether the server has any series that only an LLM server has.
func (s *server) batches() bool {
	for _, slot := range s.slots() {
		if isOnlyOfLLMs(slot.signal) && isReported(*slot.found) {
			return true
		}
	}
	return slices.ContainsFunc(s.waiting.Tracks, func(t attribution.Track) bool { return ShowsLLM(t.Source) })
}

// ShowsLLM reports whether only an LLM server has series of this source. Other servers have a queue too, so there the dialect decides.
func ShowsLLM(source *dialect.Source) bool {
	return isOnlyOfLLMs(source.Signal) || source.Signal == gpu.Waiting && source.Layout.Batches
}

func isOnlyOfLLMs(signal gpu.Signal) bool {
	return signal == gpu.Running || signal == gpu.Tokens || signal == gpu.PromptTokens || signal == gpu.KVCache
}

// lacksRefusedSeries reports whether the backend refuses a name without which the value would pass for low demand.
func (s *server) lacksRefusedSeries(view *attribution.View) bool {
	lacks := func(signal gpu.Signal, found attribution.Found) bool {
		return !isReported(found) && (view.RefusedFor(signal, s.running.Tracks) || view.RefusedFor(signal, s.finished.Tracks))
	}
	return lacks(gpu.Waiting, s.waiting) || lacks(gpu.KVCache, s.cache)
}

// hasAllSlotsInUse reports whether a hidden queue shows a full pod. A server with a gauge of running requests hides its queue
// only while it is full. One whose count comes from a counter always hides it.
func (s *server) hasAllSlotsInUse() bool {
	return s.waiting.Absent == gpu.HiddenQueue && !firstUsable(s.running).Source.Counter
}

// alignSeries cuts an LLM server's series at their newest common time. They are polled apart, so one may be a scrape
// ahead. It gives a reason if the server had a series that cannot be used now: a weaker estimate would pass for a change of load.
func (s *server) alignSeries() gpu.Reason {
	if !isReported(s.running) && !s.countRunningFromSeconds() {
		return gpu.NoServerSeries
	}
	common := gpu.Time(math.MaxInt64)
	for _, slot := range s.slots() {
		if !isReported(*slot.found) || slot.found.Absent == gpu.HiddenQueue {
			continue
		}
		newest := measure.Read(*slot.found, 0, window.Last, gpu.Sum)
		if newest.Omitted != "" {
			return newest.Omitted
		}
		common = min(common, newest.At)
	}
	for _, slot := range s.slots() {
		if !cutAfter(slot.found, common) {
			return gpu.TooFewSamples
		}
	}
	return ""
}

// countRunningFromSeconds serves Triton's vLLM backend, which has no gauge at all. It reports whether it could.
// The rate of the seconds that requests spend on their tokens is the mean number that run.
func (s *server) countRunningFromSeconds() bool {
	if s.waiting.Absent != gpu.HiddenQueue || !isReported(s.tokenSeconds) || !isReported(s.firstTokenSeconds) {
		return false
	}
	s.running = s.tokenSeconds
	return true
}

// cutAfter drops the samples after a time. It fails if that would leave the pod none of the signal.
func cutAfter(found *attribution.Found, last gpu.Time) bool {
	isAhead := func(t attribution.Track) bool { return t.Usable() && window.Newest(t.Samples).At > last }
	if !slices.ContainsFunc(found.Tracks, isAhead) {
		return true
	}
	found.Tracks = slices.Clone(found.Tracks)
	for i := range found.Tracks {
		t := &found.Tracks[i]
		t.Samples = window.Before(t.Samples, last+1)
		if t.Usable() && len(t.Samples) == 0 {
			t.Omitted, t.Presence = gpu.SeriesBegan, attribution.Begun
		}
	}
	return firstUsable(*found) != nil
}

// advances reports whether a counter has grown in the last width.
func advances(counter attribution.Found, width time.Duration) bool {
	return slices.ContainsFunc(counter.Tracks, func(t attribution.Track) bool {
		return t.Usable() && window.Max.Of(t.Samples, width) > 0
	})
}

// worksUntimed reports whether requests or steps advance, while no counter of seconds does and the gauge misses them.
func (s *server) worksUntimed() bool {
	if advances(s.tokenSeconds, demand.CostWindow) || advances(s.firstTokenSeconds, demand.CostWindow) {
		return false
	}
	if !advances(s.finished, demand.CostWindow) && !advances(s.steps, demand.CostWindow) {
		return false
	}
	// A server that counts token seconds has counted none, so its requests end in one step.
	// On any other server, the only sign of that is a gauge that never shows a running request.
	return isReported(s.tokenSeconds) || measure.Read(s.running, demand.CostWindow, window.Max, gpu.Sum).Value == 0
}

// isStalled reports whether the server held requests all through a time, and its counters show no progress in it.
func (s *server) isStalled(rules timing.Rules) bool {
	// A counter that moves only when a request ends needs the longer time.
	width := demand.CostWindow
	if isReported(s.tokens) && s.timing() != demand.PerRequest {
		width = timing.Default().Window
	}
	width = min(width, rules.MaxWindow)
	if advances(s.tokens, width) || advances(s.finished, width) || advances(s.steps, width) {
		return false
	}
	if max(timeCovered(s.tokens), timeCovered(s.finished)) < width {
		return false // the counters do not go back far enough to tell
	}
	fewestRunning := measure.Read(s.running, width, window.Min, gpu.Max).Value
	fewestWaiting := measure.Read(s.waiting, width, window.Min, gpu.Max).Value
	return fewestRunning+fewestWaiting > 0
}

func (s *server) timing() demand.Timing {
	switch seconds := firstUsable(s.tokenSeconds); {
	case seconds == nil:
		return demand.Untimed
	case seconds.Source.EachToken:
		return demand.PerToken
	default:
		return demand.PerRequest
	}
}

// engines counts those that run now.
func (s *server) engines() int {
	count := 0
	for _, t := range s.running.Tracks {
		if t.Presence == attribution.Reporting || t.Presence == attribution.Silent {
			count++
		}
	}
	return max(1, count)
}
