package attribution

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// mergeSamples gives each track its samples of the period, or the reason that it has none to use.
func (v *View) mergeSamples(tracks []Track, period Period) {
	for i := range tracks {
		t := &tracks[i]
		t.Omitted = v.whyUnusable(t, period)
		if !t.Usable() {
			continue
		}
		t.Samples = t.merge(func(s strand) []gpu.Sample { return v.valuesOf(t, s, period) })
		if len(t.Samples) == 0 || !v.freshIn(period, window.Newest(t.Samples).At) {
			t.Omitted = gpu.Impossible // a counter's rates are checked only now
		}
	}
}

// freshIn measures a sample's age at the end of the period.
func (v *View) freshIn(period Period, at gpu.Time) bool {
	end := cmp.Or(period.Until, v.Now)
	return end.Sub(at) <= v.Rules.MaxSampleAge
}

// whyUnusable is empty if one of the track's series has two recent samples. They
// must be in one series, because two scrapes of one reading are not two readings.
func (v *View) whyUnusable(t *Track, period Period) gpu.Reason {
	var hasTwo, hasOne, newestIsImpossible, hasOnlyRepeats bool
	for _, s := range t.strands {
		if s.Skewed {
			return gpu.ClockSkew
		}
		samples := period.samplesOf(s.Series, t.Source)
		n := samples.Len()
		switch {
		case n > 0 && v.freshIn(period, samples.Newest().At):
			hasOne = true
			hasTwo = hasTwo || n > 1 && samples.Newest().At.Sub(samples.Index(n-2).At) <= v.Rules.MaxSampleAge
		case !v.freshIn(period, s.Seen):
			// It is stale, and tells nothing.
		case s.Samples.Len() > 0 && s.Samples.Newest().At == s.Seen:
			hasOnlyRepeats = true // its newest sample is valid, and the period has left it out
		default:
			newestIsImpossible = true
		}
	}
	switch {
	case hasTwo:
		return ""
	case hasOne, hasOnlyRepeats:
		return gpu.TooFewSamples
	case newestIsImpossible:
		return gpu.Impossible
	default:
		return gpu.Stale
	}
}

// valuesOf returns a series' samples, or a counter's rates. Rates are taken before
// merging, since two scrapes of a counter may land out of order and look like a reset.
func (v *View) valuesOf(t *Track, s strand, period Period) []gpu.Sample {
	samples := period.samplesOf(s.Series, t.Source).Unpack()
	if !t.Source.Counter {
		return samples
	}
	rates := window.Rates(samples, v.Rules.MaxSampleAge)
	if t.Source.Layout.Histogram {
		return rates // the valid range is that of the bounds, not of the counts
	}
	return slices.DeleteFunc(rates, func(rate gpu.Sample) bool { return !t.Source.Valid.Contains(rate.Value) })
}

// point is one sample of one strand.
type point struct {
	gpu.Sample
	of *strand
}

// merge turns the track's strands into one series of samples.
func (t *Track) merge(samplesOf func(strand) []gpu.Sample) []gpu.Sample {
	if len(t.strands) == 1 {
		return samplesOf(t.strands[0])
	}
	var points []point
	for i := range t.strands {
		for _, sample := range samplesOf(t.strands[i]) {
			points = append(points, point{sample, &t.strands[i]})
		}
	}
	slices.SortFunc(points, comparePoints)
	// Of the copies at one instant, the first in that order stands for all.
	points = slices.CompactFunc(points, func(a, b point) bool { return a.At == b.At && a.of.share == b.of.share })
	if t.Source.Averaged {
		return averageShares(points)
	}
	return addUpShares(points, t.Source.Valid.Max)
}

// comparePoints orders by time, then by share with the total first. Among copies, the card's own series comes first.
func comparePoints(a, b point) int {
	switch {
	case a.At != b.At:
		return cmp.Compare(a.At, b.At)
	case a.of.share != b.of.share:
		return cmp.Compare(a.of.share, b.of.share)
	case a.of.cardsOwn && !b.of.cardsOwn:
		return -1
	case b.of.cardsOwn && !a.of.cardsOwn:
		return 1
	default:
		return compareDuplicates(a.Value, b.Value)
	}
}

// compareDuplicates puts first the one of two scrapes of one instant that wins.
// That is the higher, since erring high deletes no pod.
func compareDuplicates(a, b float64) int { return cmp.Compare(b, a) }

// addUpShares makes one sample of each instant: the total if there is one, else
// the sum of the shares. Shares are measured apart, so their sum needs a limit.
func addUpShares(points []point, limit float64) []gpu.Sample {
	var merged []gpu.Sample
	hasTotal := false
	for i, p := range points {
		if i == 0 || p.At != points[i-1].At {
			merged = append(merged, p.Sample)
			hasTotal = p.of.share == ""
		} else if !hasTotal {
			sum := &merged[len(merged)-1]
			sum.Value = min(sum.Value+p.Value, limit)
		}
	}
	return merged
}

// averageShares makes one sample of each instant: the total if there is one, else the mean of the parts.
func averageShares(points []point) []gpu.Sample {
	merged := addUpShares(points, math.Inf(1))
	for i := range merged {
		count := 0
		for count < len(points) && points[count].At == merged[i].At {
			count++
		}
		if points[0].of.share != "" {
			merged[i].Value /= float64(count)
		}
		points = points[count:]
	}
	return merged
}

// ImpossibleSince counts the samples that were dropped as impossible, from a time on. It takes the worst of the track's series.
func (t *Track) ImpossibleSince(from gpu.Time) int {
	most := 0
	for _, s := range t.strands {
		first, _ := slices.BinarySearch(s.Impossible, from)
		most = max(most, len(s.Impossible)-first)
	}
	return most
}
