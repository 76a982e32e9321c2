// Package samples answers one question: which samples does each series have?
// It knows nothing of pods. The names that it files series under are just keys.
//
// The methods of History and Update are released through pkg/aggregator. What
// only the other stages need is a function, so that it does not become a promise.
package samples

import (
	"time"
	"unique"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/spans"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Snapshot holds each signal's histories, the preferred source first. It is immutable.
type Snapshot map[gpu.Signal][]*History

// History holds the recent samples of one source. It is immutable, so requests
// read it without a lock while a poll builds its successor.
type History struct {
	source *dialect.Source
	series []Series
	newest gpu.Time
	// readErr is set if the backend will not say whether the source has series.
	readErr error

	indexes  *indexes
	clusters map[string]spans.Names
	floods   Floods
	families []dialect.Family
}

// PodFamilies returns the labels that have named the pods of a history's series. They must not be changed.
func PodFamilies(h *History) []dialect.Family { return h.families }

// Series is one series of a history. It must not be changed.
type Series struct {
	ID uint64
	// Samples are the valid ones, in the signal's unit.
	Samples Packed
	// Impossible holds the times of the others, in order.
	Impossible []gpu.Time
	// Seen is the time of the newest sample, valid or not.
	Seen gpu.Time
	// Skewed is set if that sample was stamped in the future when it arrived.
	Skewed bool

	// origin is shared by the series of one device across signals.
	origin unique.Handle[gpu.Origin]
	// polled is when a reply last held the series, by our clock.
	polled gpu.Time
}

// Origin returns what the series' labels say.
func (s *Series) Origin() gpu.Origin { return s.origin.Value() }

// Span returns the time that the series covers.
func (s *Series) Span() Span {
	if s.Samples.Len() == 0 {
		return Span{First: s.Seen, Last: s.Seen}
	}
	return Span{First: s.Samples.Index(0).At, Last: s.Seen}
}

// Span runs from a first sample to a last one.
type Span = spans.Span

// New returns an empty history.
func New(source *dialect.Source) *History {
	return &History{source: source, indexes: newIndexes(nil)}
}

// NewUnreadable returns an empty history that stands for a source whose queries fail.
func NewUnreadable(source *dialect.Source, err error) *History {
	h := New(source)
	h.readErr = err
	return h
}

// ReadError is not nil if a history is empty only because its queries fail.
func ReadError(h *History) error { return h.readErr }

// Source returns what the history is of.
func (h *History) Source() *dialect.Source { return h.source }

// Len counts the series.
func (h *History) Len() int { return len(h.series) }

// Newest returns the time of the newest sample, or 0 if there never was one.
func (h *History) Newest() gpu.Time { return h.newest }

// FurthestBehind returns the earliest Seen among the series that have been seen after a time.
func FurthestBehind(h *History, after gpu.Time) (earliest gpu.Time, found bool) {
	for i := range h.series {
		if seen := h.series[i].Seen; seen > after && (!found || seen < earliest) {
			earliest, found = seen, true
		}
	}
	return earliest, found
}

// ScrapeInterval estimates how often the series are scraped, or returns 0.
// It is the median of the latest gap in about 100 of them.
func (h *History) ScrapeInterval() time.Duration {
	var gaps []time.Duration
	step := 1 + len(h.series)/100
	for i := 0; i < len(h.series); i += step {
		samples := h.series[i].Samples
		if n := samples.Len(); n > 1 {
			gaps = append(gaps, samples.Newest().At.Sub(samples.Index(n-2).At))
		}
	}
	return median(gaps)
}
