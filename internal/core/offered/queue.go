package offered

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// waitingForRoom is a pod's queue without the requests that wait for something else, such as a cache from another pod.
func waitingForRoom(waiting, deferred attribution.Found) attribution.Found {
	if firstUsable(deferred) == nil {
		return waiting
	}
	waiting.Tracks = slices.Clone(waiting.Tracks)
	for i := range waiting.Tracks {
		t := &waiting.Tracks[i]
		same := slices.IndexFunc(deferred.Tracks, func(other attribution.Track) bool { return other.Usable() && other.Device == t.Device })
		if same < 0 {
			continue
		}
		t.Samples = slices.Clone(t.Samples)
		for n, sample := range t.Samples {
			t.Samples[n].Value = max(0, sample.Value-window.Nearest(deferred.Tracks[same].Samples, sample.At).Value)
		}
	}
	return waiting
}

// costWindow is no longer than the completions go back, so that a request's cost compares
// work and completions of the same time. A replaced model starts a new counter.
func (s *server) costWindow() time.Duration {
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

func (s *server) completions(recent time.Duration, stat window.Stat) *demand.Completions {
	long := measure.Read(s.finished, s.costWindow(), window.Mean, gpu.Sum)
	if long.Omitted != "" {
		return nil
	}
	return &demand.Completions{Recent: measure.Read(s.finished, recent, stat, gpu.Sum).Value, Long: long.Value}
}

// finishedByQueueHolders keeps only the completions of the Triton models that requests wait for, if there are any.
// In an ensemble of three models, one request counts as three completions, but it waits in front of just one model.
func (s *server) finishedByQueueHolders(recent time.Duration) attribution.Found {
	if len(s.finished.Tracks) < 2 || !s.finished.Tracks[0].Source.Layout.EnginesEnd {
		return s.finished
	}
	queues := measure.Each(s.waiting.Tracks, recent, window.Mean, 0)
	longest := 0.0
	for _, queue := range queues {
		longest = max(longest, queue.Value)
	}
	const farShorter = 10 // times, than the longest queue
	hasQueue := map[string]bool{}
	for _, queue := range queues {
		hasQueue[queue.Device.Engine] = queue.Value > longest/farShorter
	}
	holders := slices.DeleteFunc(slices.Clone(s.finished.Tracks), func(t attribution.Track) bool { return !hasQueue[t.Device.Engine] })
	if len(holders) == 0 {
		return s.finished
	}
	return attribution.Found{Tracks: holders}
}

// queueGrowth is in requests per second. It uses two samples even if the window holds one.
func (s *server) queueGrowth(width time.Duration) float64 {
	// When a pod is first given traffic, its queue jumps from nothing to its usual length. That says nothing of the load.
	if s.wasIdleWithin(width) {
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

// wasIdleWithin asks the completions too, because the gauge never shows a request that ends in one step.
func (s *server) wasIdleWithin(width time.Duration) bool {
	fewestRunning := measure.Read(s.running, width, window.Min, gpu.Max)
	if fewestRunning.Omitted != "" || fewestRunning.Value > 0 {
		return false
	}
	return measure.Read(s.finished, width, window.Min, gpu.Max).Value == 0
}
