package aggregator

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// memoryShare divides sample by sample, so that the statistic applies to the percentage.
func (v *View) memoryShare(q Query, find tracksOf) Reading {
	used, reason := find(gpu.MemoryUsed)
	totals, _ := find(gpu.MemoryTotal)
	free, _ := find(gpu.MemoryFree)
	reserved, _ := find(gpu.MemoryReserved)
	for i := range used {
		t := &used[i]
		if !t.usable() {
			continue
		}
		total := counterpart(totals, t)
		if total == nil {
			total = v.addUp(t, counterpart(free, t), counterpart(reserved, t))
		}
		if total == nil {
			t.omitted = gpu.NoMemoryTotal
		} else if t.samples = percentOf(t.samples, total); len(t.samples) < 2 || !v.fresh(window.Newest(t.samples).At) {
			t.omitted = gpu.Impossible
		}
	}
	// Some producers report the percentage itself, and no total.
	fill, _ := find(gpu.MemoryFill)
	if used = prefer(used, fill); len(used) == 0 {
		return Reading{Omitted: reason}
	}
	return fold(measure(used, q), q.GPUs)
}

// counterpart returns another memory signal's samples for the same device, or nil.
// A container's limit goes only with its own share, and a card's size only with the card.
func counterpart(tracks []track, of *track) []gpu.Sample {
	isShare := func(t *track) bool { return t.history.source.Sharing == dialect.Shares }
	for i := range tracks {
		if t := &tracks[i]; t.usable() && t.sameDevice(of) && isShare(t) == isShare(of) {
			return t.samples
		}
	}
	return nil
}

// addUp works out a device's size where none is exported.
func (v *View) addUp(t *track, free, reserved []gpu.Sample) []gpu.Sample {
	if free == nil {
		return nil
	}
	// A pod's own share and the card's free memory do not make the whole.
	used := t.samples
	if total := v.cardOf(t).total; total != nil && t.history.source.Sharing == dialect.CopiesOrShares {
		used = total.samples
	}
	// The two are polled apart, so one may be a scrape ahead. Readings of one scrape add up exactly.
	oneScrape := func(s gpu.Sample) bool { return window.Nearest(free, s.At).At == s.At }
	exact := slices.ContainsFunc(used, oneScrape)
	totals := make([]gpu.Sample, 0, len(used))
	for _, s := range used {
		if exact && !oneScrape(s) {
			continue
		}
		s.Value += window.Nearest(free, s.At).Value
		if reserved != nil {
			s.Value += window.Nearest(reserved, s.At).Value
		}
		totals = append(totals, s)
	}
	return totals
}

func percentOf(used, totals []gpu.Sample) []gpu.Sample {
	shares := make([]gpu.Sample, 0, len(used))
	for _, s := range used {
		if total := window.Nearest(totals, s.At).Value; total > 0 && s.Value <= total {
			shares = append(shares, gpu.Sample{At: s.At, Value: 100 * s.Value / total})
		}
	}
	return shares
}
