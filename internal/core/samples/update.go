package samples

import (
	"math"
	"slices"
	"time"
	"unique"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// maxSkew is how far a backend's clock may run ahead. Beyond it a dead series
// would look fresh for too long.
const maxSkew = 30 * time.Second

// narrowAbove is the number of series above which a history halves its samples. Each request must then
// unpack those that it reads, which is not worth the 12 MB or less that a smaller history would save.
const narrowAbove = 20_000

// Update collects one poll. A history's successors share its arrays, so only
// one Update may be in progress, and only on the latest history.
type Update struct {
	from   *History
	rules  timing.Rules
	series []Series
	// added holds the positions of the series that this poll brought.
	added map[uint64]int32
	// valid is a buffer that each call of Add reuses.
	valid    []gpu.Sample
	dropped  int
	quota    quota
	families []dialect.Family
}

// Update begins a successor. Abandoning it changes nothing.
func (h *History) Update(rules timing.Rules) *Update {
	return &Update{from: h, rules: rules, series: slices.Clone(h.series), added: map[uint64]int32{}, families: slices.Clip(h.families)}
}

// Add takes a series' raw samples, which replace those held from the first of
// them on. It calls labels only for a series that is new.
func (u *Update) Add(id uint64, labels func() gpu.Labels, raw []gpu.Sample, now gpu.Time) {
	s := u.findOrAdd(id, labels)
	raw = withoutStaleMark(raw, s)
	if s == nil || len(raw) == 0 {
		return
	}
	valid, impossible := u.keepPossible(raw, s.Seen)
	s.Impossible = spliceTimes(s.Impossible, raw[0].At, impossible, now.Add(-u.rules.Retention()))
	s.Samples = splice(s.Samples, raw[0].At, valid, u.rules.MaxWindow, len(u.series) > narrowAbove)
	s.polled = now

	// Only a new sample can clear Skewed. Time passing does not make an old one fresh.
	if newest := window.Newest(raw).At; newest != s.Seen {
		s.Seen = newest
		s.Skewed = newest > now.Add(maxSkew)
	}
}

// withoutStaleMark drops a last NaN that follows a number. VictoriaMetrics marks the end of a series so.
func withoutStaleMark(raw []gpu.Sample, held *Series) []gpu.Sample {
	last := len(raw) - 1
	if held == nil || last < 0 || !math.IsNaN(raw[last].Value) {
		return raw
	}
	followsNumber := held.Samples.Len() > 0 && len(held.Impossible) == 0
	if last > 0 {
		followsNumber = !math.IsNaN(raw[last-1].Value)
	}
	if followsNumber {
		return raw[:last]
	}
	return raw
}

// spliceTimes replaces the held times from the given one on with fresh, and forgets those before cutoff. It leaves held as it is.
func spliceTimes(held []gpu.Time, from gpu.Time, fresh []gpu.Time, cutoff gpu.Time) []gpu.Time {
	first, _ := slices.BinarySearch(held, min(cutoff, from))
	end, _ := slices.BinarySearch(held, from)
	return slices.Concat(held[first:end], fresh)
}

// findOrAdd returns nil for a series that the source ignores, or that is part of a flood.
func (u *Update) findOrAdd(id uint64, labels func() gpu.Labels) *Series {
	if position, known := u.from.indexes.byID[id]; known {
		return &u.series[position]
	}
	if position, known := u.added[id]; known {
		return &u.series[position]
	}
	all := labels()
	origin, wanted := u.from.source.Origin(all)
	hasRoom := u.quota.admit(&origin, all, u.series) // an ignored series fills the reply too
	if !wanted || !hasRoom {
		return nil
	}
	u.noteFamily(origin.Owner.Ref, all)
	u.added[id] = int32(len(u.series))
	u.series = append(u.series, Series{ID: id, origin: unique.Make(origin)})
	return &u.series[len(u.series)-1]
}

// noteFamily remembers which of a series' labels name its pod, so that a query of the past need not try them all.
func (u *Update) noteFamily(pod gpu.Ref, labels gpu.Labels) {
	namesPod := func(family dialect.Family) bool {
		return labels[family.Namespace] == pod.Namespace && labels[family.Pod] == pod.Name
	}
	if pod.Name == "" || slices.ContainsFunc(u.families, namesPod) {
		return
	}
	all := u.from.source.Layout.PodFamilies()
	if i := slices.IndexFunc(all, namesPod); i >= 0 {
		u.families = append(u.families, all[i])
	}
}

// keepPossible converts samples to the signal's unit, and drops the impossible
// ones. Polls overlap, so only a drop after the given time is counted.
func (u *Update) keepPossible(raw []gpu.Sample, countAfter gpu.Time) (valid []gpu.Sample, impossible []gpu.Time) {
	u.valid = u.valid[:0]
	for _, sample := range raw {
		value, possible := u.from.source.Convert(sample.Value)
		if possible {
			u.valid = append(u.valid, gpu.Sample{At: sample.At, Value: value})
			continue
		}
		impossible = append(impossible, sample.At)
		if sample.At > countAfter {
			u.dropped++
		}
	}
	return u.valid, impossible
}

// Finish returns the successor, and how many new samples were dropped as impossible.
func (u *Update) Finish(now gpu.Time) (history *History, dropped int) {
	cutoff := now.Add(-u.rules.Retention())
	before := len(u.series)
	floods := u.quota.floods
	kept := slices.DeleteFunc(u.series, func(s Series) bool {
		isOld := min(s.Seen, s.polled) < cutoff
		return isOld || len(floods) > 0 && floods.hold(new(s.Origin()))
	})

	history = &History{source: u.from.source, series: kept, indexes: u.from.indexes, floods: floods, families: u.families}
	if len(u.added) > 0 || len(kept) != before {
		history.indexes = newIndexes(kept)
	}
	if history.indexes.namesClusters {
		history.clusters = clustersByNamespace(kept)
	}
	for i := range kept {
		history.newest = max(history.newest, kept[i].Seen)
	}
	if len(kept) == 0 {
		history.newest = min(u.from.newest, cutoff) // so that the data's age goes on growing
	}
	return history, u.dropped
}

// splice replaces held's samples from the given time on with fresh, and keeps
// the last span. It writes only past the end of held, which no reader can see.
func splice(held Packed, from gpu.Time, fresh []gpu.Sample, span time.Duration, mayNarrow bool) Packed {
	if overlap := held.Since(from); overlap.isPrefixOf(fresh) {
		fresh = fresh[overlap.Len():]
	} else {
		held = held.Before(from).clipped()
	}
	if len(fresh) == 0 {
		return held
	}

	// One sample before the span stays, for rates and for the two-sample rule.
	cutoff := window.Newest(fresh).At.Add(-span) + 1
	if old := len(window.Before(fresh, cutoff)); old > 0 {
		return Packed{}.appended(fresh[old-1:], mayNarrow)
	}
	if old := held.countBefore(cutoff); old > 0 {
		held = held.Slice(old-1, held.Len())
	}
	return held.appended(fresh, mayNarrow)
}
