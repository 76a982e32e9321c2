package aggregator

import (
	"math/rand/v2"
	"slices"
	"time"
	"unique"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// History holds the recent samples of one source. It is immutable, so requests
// read it without a lock while a poll builds its successor.
type History struct {
	source *dialect.Source
	series []series
	*indexes
	newest gpu.Time
}

type series struct {
	id uint64
	// origin is shared by the series of one device across signals.
	origin unique.Handle[gpu.Origin]
	// samples are the valid ones, in the signal's unit.
	samples []gpu.Sample
	// seen is the time of the newest sample, valid or not.
	seen gpu.Time
	// polled is when a reply last held the series, by our clock.
	polled gpu.Time
	skewed bool
}

// NewHistory returns an empty history.
func NewHistory(source *dialect.Source) *History {
	return &History{source: source, indexes: newIndexes(nil)}
}

// Source returns what the history is of.
func (h *History) Source() *dialect.Source { return h.source }

// Len counts the series.
func (h *History) Len() int { return len(h.series) }

// Newest returns the time of the newest sample, or 0 if there never was one.
func (h *History) Newest() gpu.Time { return h.newest }

// Update collects one poll. A history's successors share its arrays, so only
// one Update may be in progress, and only on the latest history.
type Update struct {
	from    *History
	rules   Rules
	series  []series
	added   map[uint64]int32
	valid   []gpu.Sample
	dropped int
}

// Update begins a successor. Abandoning it changes nothing.
func (h *History) Update(rules Rules) *Update {
	return &Update{from: h, rules: rules, series: slices.Clone(h.series), added: map[uint64]int32{}}
}

// maxSkew is how far a backend's clock may run ahead. Beyond it a dead series
// would look fresh for too long.
const maxSkew = 30 * time.Second

// Add takes a series' raw samples, which replace those held from the first of
// them on. It calls labels only for a series that is new.
func (u *Update) Add(id uint64, labels func() gpu.Labels, raw []gpu.Sample, now gpu.Time) {
	s := u.find(id, labels)
	if s == nil || len(raw) == 0 {
		return
	}
	u.valid = u.valid[:0]
	for _, sample := range raw {
		if value, ok := u.from.source.Convert(sample.Value); ok {
			u.valid = append(u.valid, gpu.Sample{At: sample.At, Value: value})
		} else if sample.At > s.seen {
			u.dropped++
		}
	}
	// The verdict stands until there is a new sample: time passing does not make an old one fresh.
	if newest := window.Newest(raw).At; newest != s.seen {
		s.seen, s.skewed = newest, newest > now.Add(maxSkew)
	}
	s.polled = now
	s.samples = splice(s.samples, raw[0].At, u.valid, u.rules.MaxWindow)
}

func (u *Update) find(id uint64, labels func() gpu.Labels) *series {
	i, known := u.from.byID[id]
	if !known {
		i, known = u.added[id]
	}
	if !known {
		origin, ok := u.from.source.Origin(labels())
		if !ok {
			return nil
		}
		i = int32(len(u.series))
		u.added[id] = i
		u.series = append(u.series, series{id: id, origin: unique.Make(origin)})
	}
	return &u.series[i]
}

// splice replaces held's samples from the given time on with fresh, and keeps
// the last span. It writes only past the end of held, which no reader can see.
func splice(held []gpu.Sample, from gpu.Time, fresh []gpu.Sample, span time.Duration) []gpu.Sample {
	overlap := window.Since(held, from)
	if len(overlap) <= len(fresh) && slices.Equal(overlap, fresh[:len(overlap)]) {
		fresh = fresh[len(overlap):]
	} else {
		held = slices.Clip(held[:len(held)-len(overlap)])
	}
	if len(fresh) == 0 {
		return held
	}
	// One sample before the span stays, for rates and for the two-sample rule.
	cutoff := window.Newest(fresh).At.Add(-span) + 1
	if old := len(fresh) - len(window.Since(fresh, cutoff)); old > 0 {
		held, fresh = nil, fresh[old-1:]
	} else if old := len(held) - len(window.Since(held, cutoff)); old > 0 {
		held = held[old-1:]
	}
	if n := len(held) + len(fresh); n > cap(held) {
		// Samples are most of the adapter's memory, and append would double it.
		array := slices.Grow([]gpu.Sample(nil), n+n/8+2)
		// Series that filled together would all be copied in one poll, which would double it too.
		skip := rand.N(cap(array) - n)
		held = append(array[skip:skip], held...)
	}
	return append(held, fresh...)
}

// Finish returns the successor, and how many new samples were dropped as impossible.
func (u *Update) Finish(now gpu.Time) (history *History, dropped int) {
	cutoff := now.Add(-u.rules.Retention())
	before := len(u.series)
	u.series = slices.DeleteFunc(u.series, func(s series) bool { return min(s.seen, s.polled) < cutoff })
	history = &History{source: u.from.source, series: u.series, indexes: u.from.indexes}
	if len(u.added) > 0 || len(u.series) != before {
		history.indexes = newIndexes(u.series)
	}
	if len(u.series) == 0 {
		history.newest = min(u.from.newest, cutoff) // so that the data's age goes on growing
	}
	for i := range u.series {
		history.newest = max(history.newest, u.series[i].seen)
	}
	return history, u.dropped
}

// ScrapeInterval estimates how often the series are scraped, or returns 0.
func (h *History) ScrapeInterval() time.Duration {
	var gaps []time.Duration
	for i := 0; i < len(h.series); i += 1 + len(h.series)/100 {
		if samples := h.series[i].samples; len(samples) > 1 {
			gaps = append(gaps, samples[len(samples)-1].At.Sub(samples[len(samples)-2].At))
		}
	}
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/2]
}
