package rollup

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// memoryFill is used memory in percent. It divides sample by sample, so that the statistic applies to the percentage.
func memoryFill(a *Aggregator, q Query, of object) Reading {
	used := of.find(gpu.MemoryUsed)
	sizes := memorySizes{
		total:    of.find(gpu.MemoryTotal).Tracks,
		free:     of.find(gpu.MemoryFree).Tracks,
		reserved: of.find(gpu.MemoryReserved).Tracks,
	}
	fills := make([]attribution.Track, len(used.Tracks))
	for i, track := range used.Tracks {
		fills[i] = a.inPercent(track, sizes)
	}
	// Some producers report the percentage itself, and no size.
	fills = attribution.FillFromLowerRank(fills, of.find(gpu.MemoryFill).Tracks)
	if len(fills) == 0 {
		return omitted(used.Absent)
	}
	return ofDevices(measure.Read(attribution.Found{Tracks: fills}, q.Window, q.Stat, q.GPUs))
}

// inPercent returns a copy of a track of used memory, with its samples in percent of the device's size.
func (a *Aggregator) inPercent(used attribution.Track, sizes memorySizes) attribution.Track {
	if !used.Usable() {
		return used
	}
	size := sizes.of(&used)
	if size == nil {
		used.Silence(gpu.NoMemoryTotal)
		return used
	}
	newest := window.Newest(used.Samples).At
	used.Samples = percentOf(used.Samples, size)
	if len(used.Samples) < 2 || newest.Sub(window.Newest(used.Samples).At) > a.Rules.MaxSampleAge {
		used.Silence(gpu.Impossible)
	}
	return used
}

// percentOf leaves out a sample that is more than the size.
func percentOf(used, sizes []gpu.Sample) []gpu.Sample {
	percents := make([]gpu.Sample, 0, len(used))
	for _, sample := range used {
		size := window.Nearest(sizes, sample.At).Value
		if size > 0 && sample.Value <= size {
			percents = append(percents, gpu.Sample{At: sample.At, Value: 100 * sample.Value / size})
		}
	}
	return percents
}

// memorySizes are the signals from which a device's size can be known.
type memorySizes struct{ total, free, reserved []attribution.Track }

// of returns the size that a track of used memory is a part of, or nil.
func (m memorySizes) of(used *attribution.Track) []gpu.Sample {
	if total := matching(m.total, used); total != nil {
		return total
	}
	free := matching(m.free, used)
	if free == nil {
		return nil
	}
	usedOnCard := used.Samples
	if used.Card != nil {
		usedOnCard = used.Card.Total // a pod's own share and the card's free memory do not make the whole
	}
	return addUpSize(usedOnCard, free, matching(m.reserved, used))
}

// matching returns another memory signal's samples for the same device, or nil.
// A container's limit goes only with its own allotment, and a card's size only with the card.
func matching(tracks []attribution.Track, used *attribution.Track) []gpu.Sample {
	for i := range tracks {
		t := &tracks[i]
		sameScale := (t.Sharing == attribution.Allotment) == (used.Sharing == attribution.Allotment)
		if t.Usable() && t.SameDevice(used) && sameScale {
			return t.Samples
		}
	}
	return nil
}

// addUpSize works out a device's size where none is exported. The signals are polled apart,
// so one may be a scrape ahead. Readings of one scrape add up exactly, so those are preferred.
func addUpSize(used, free, reserved []gpu.Sample) []gpu.Sample {
	scrapedWithFree := func(s gpu.Sample) bool { return window.Nearest(free, s.At).At == s.At }
	anyExact := slices.ContainsFunc(used, scrapedWithFree)
	sizes := make([]gpu.Sample, 0, len(used))
	for _, sample := range used {
		if anyExact && !scrapedWithFree(sample) {
			continue
		}
		sample.Value += window.Nearest(free, sample.At).Value
		if reserved != nil {
			sample.Value += window.Nearest(reserved, sample.At).Value
		}
		sizes = append(sizes, sample)
	}
	return sizes
}
