package attribution

import (
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// correctQueues applies the series that have a dialect.Role to the engines that they belong to.
func correctQueues(tracks, corrections []Track) Found {
	if len(corrections) == 0 {
		return Found{Tracks: tracks}
	}
	byEngine := map[engineOfDialect]queueParts{}
	for i := range corrections {
		c := &corrections[i]
		if c.Presence == Ended {
			continue
		}
		if c.Source.Role == dialect.NoQueue {
			return absent(gpu.HiddenQueue)
		}
		byEngine[engineOf(c)] = append(byEngine[engineOf(c)], c)
	}
	for i := range tracks {
		t := &tracks[i]
		if !t.Usable() {
			continue
		}
		parts := byEngine[engineOf(t)]
		parts.addTo(t)
		if parts.hideQueueOf(t) {
			return absent(gpu.HiddenQueue)
		}
	}
	return Found{Tracks: tracks}
}

type engineOfDialect struct{ dialect, engine string }

func engineOf(t *Track) engineOfDialect { return engineOfDialect{t.Source.Dialect, t.Device.Engine} }

// queueParts are one engine's corrections.
type queueParts []*Track

// withRole returns nil if there is no such part with samples to use.
func (q queueParts) withRole(role dialect.Role) []gpu.Sample {
	for _, part := range q {
		if part.Source.Role == role && part.Usable() {
			return part.Samples
		}
	}
	return nil
}

// addTo adds the requests that wait outside the main queue.
func (q queueParts) addTo(t *Track) {
	t.Samples = slices.Clone(t.Samples)
	add := func(waitingAt func(gpu.Time) float64) {
		for i := range t.Samples {
			t.Samples[i].Value += waitingAt(t.Samples[i].At)
		}
	}
	for _, part := range q {
		// Only the queues that go by the same prefix add up. The others repeat them under another name.
		if part.Source.Role != dialect.ExtraQueue || !part.Source.SpelledLike(t.Source) {
			continue
		}
		if !part.Usable() {
			t.Silence(part.Omitted)
			return
		}
		add(func(at gpu.Time) float64 { return window.Nearest(part.Samples, at).Value })
	}
	admitted, scheduled := q.withRole(dialect.Admitted), q.withRole(dialect.Scheduled)
	if admitted != nil && scheduled != nil {
		add(func(at gpu.Time) float64 {
			return max(0, window.Nearest(admitted, at).Value-window.Nearest(scheduled, at).Value)
		})
	}
}

// hideQueueOf reports whether an engine's queue read 0 with all its slots in use, in the last minute.
func (q queueParts) hideQueueOf(t *Track) bool {
	active, slots := q.withRole(dialect.Active), q.withRole(dialect.Slots)
	if active == nil || slots == nil {
		return false
	}
	limit := window.Newest(slots).Value
	return slices.ContainsFunc(window.Tail(t.Samples, time.Minute), func(waiting gpu.Sample) bool {
		isFull := limit > 0 && window.Nearest(active, waiting.At).Value >= limit
		return isFull && waiting.Value == 0
	})
}
