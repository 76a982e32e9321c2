package aggregator

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// track is one device's samples from one source, however many series carry them.
type track struct {
	device  gpu.Device
	bucket  float64
	history *History
	strands []strand

	// Set by resolve: the merged samples, or why there are none to use.
	samples []gpu.Sample
	omitted gpu.Reason
}

// strand is one series of a track.
type strand struct {
	*series
	// Strands of one share are copies. Different shares add up, and "" is their total.
	share string
	// own is the card's own series, as opposed to one credited to a pod.
	own bool
}

// addStrand files a series under its device.
func addStrand(tracks []track, h *History, origin *gpu.Origin, s strand) []track {
	device := origin.Device
	if h.source.Scope == gpu.PerCard {
		s.own = s.own && device.Slice == ""
		device.Slice = ""
	}
	for i := range tracks {
		t := &tracks[i]
		if same, _ := t.device.SameCard(device); same && t.device.Slice == device.Slice && t.device.Engine == device.Engine && t.bucket == origin.Bucket {
			t.strands = append(t.strands, s)
			return tracks
		}
	}
	return append(tracks, track{device: device, bucket: origin.Bucket, history: h, strands: []strand{s}})
}

// resolve merges each track's samples from the given time on, or says why it cannot be used.
func (v *View) resolve(tracks []track, from gpu.Time) []track {
	for i := range tracks {
		t := &tracks[i]
		if t.omitted = v.judge(t, from); t.usable() {
			t.samples = t.merge(from, v.Rules.MaxSampleAge)
			if len(t.samples) == 0 || !v.fresh(window.Newest(t.samples).At) {
				t.omitted = gpu.Impossible // a counter's rates are checked only now
			}
		}
	}
	return tracks
}

// judge wants two samples in one series: two scrapes of one reading are not two readings.
func (v *View) judge(t *track, from gpu.Time) gpu.Reason {
	reason := gpu.Stale
	for _, s := range t.strands {
		samples := window.Since(s.samples, from)
		n := len(samples)
		switch {
		case s.skewed:
			return gpu.ClockSkew
		case n > 1 && v.fresh(samples[n-1].At) && samples[n-1].At.Sub(samples[n-2].At) <= v.Rules.MaxSampleAge:
			reason = ""
		case reason == "":
		case n > 0 && v.fresh(samples[n-1].At):
			reason = gpu.TooFewSamples
		case v.fresh(s.seen) && reason == gpu.Stale:
			reason = gpu.Impossible
		}
	}
	return reason
}

func (t *track) merge(from gpu.Time, maxGap time.Duration) []gpu.Sample {
	samplesOf := func(s strand) []gpu.Sample {
		source, samples := t.history.source, window.Since(s.samples, from)
		if !source.Counter {
			return samples
		}
		// Before merging, since two scrapes of a counter may land out of order and look like a reset.
		return slices.DeleteFunc(window.Rates(samples, maxGap), func(rate gpu.Sample) bool {
			return !source.Layout.Histogram && !source.Valid.Contains(rate.Value)
		})
	}
	if len(t.strands) == 1 {
		return samplesOf(t.strands[0])
	}
	var points []point
	for i := range t.strands {
		for _, sample := range samplesOf(t.strands[i]) {
			points = append(points, point{sample, &t.strands[i]})
		}
	}
	slices.SortFunc(points, point.compare)
	var merged []gpu.Sample
	totalKnown := false
	for i, p := range points {
		switch {
		case i == 0 || p.At != points[i-1].At:
			merged, totalKnown = append(merged, p.Sample), p.of.share == ""
		case !totalKnown && p.of.share != points[i-1].of.share:
			// Shares are measured apart, so they can add up to more than the whole.
			total := &merged[len(merged)-1].Value
			*total = min(*total+p.Value, t.history.source.Valid.Max)
		}
	}
	return merged
}

type point struct {
	gpu.Sample
	of *strand
}

// compare puts first, within one instant and share, the point that stands for it:
// the card's own, else the highest, since erring high deletes no pod.
func (p point) compare(q point) int {
	if p.At != q.At {
		return cmp.Compare(p.At, q.At)
	}
	rank := func(own bool) int {
		if own {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(p.of.share, q.of.share), cmp.Compare(rank(p.of.own), rank(q.of.own)), cmp.Compare(q.Value, p.Value))
}

func (t *track) usable() bool { return t.omitted == "" }

// seen is the time of the track's newest sample, valid or not.
func (t *track) seen() (newest gpu.Time) {
	for _, s := range t.strands {
		newest = max(newest, s.seen)
	}
	return newest
}

// sameCard takes two producers that share no identity for the same card:
// counting a card once too few is safer than counting it twice.
func (t *track) sameCard(other *track) bool {
	same, known := t.device.SameCard(other.device)
	return same || !known && t.history != other.history
}

func (t *track) sameDevice(other *track) bool {
	return t.sameCard(other) && t.device.Slice == other.device.Slice
}

// prefer adds a lower-ranked source's tracks where the chosen ones have nothing usable.
func prefer(chosen, lower []track) []track {
	if len(chosen) == 0 || len(lower) == 0 {
		return append(chosen, lower...)
	}
	if !lower[0].history.source.Scope.Hardware() {
		// Engines have no identity that two names are sure to share.
		if !anyUsable(chosen) && anyUsable(lower) {
			return lower
		}
		return chosen
	}
	for _, candidate := range lower {
		rival := func(t track) bool { return t.history != candidate.history && t.sameDevice(&candidate) }
		if !slices.ContainsFunc(chosen, func(t track) bool { return rival(t) && (t.usable() || !candidate.usable()) }) {
			chosen = append(slices.DeleteFunc(chosen, rival), candidate)
		}
	}
	return chosen
}

func anyUsable(tracks []track) bool {
	return slices.ContainsFunc(tracks, func(t track) bool { return t.usable() })
}

// onceEach keeps either a card or its slices, never both, in a stable order.
func onceEach(tracks []track) []track {
	if slices.ContainsFunc(tracks, func(t track) bool { return t.device.Slice != "" }) {
		all := slices.Clone(tracks)
		tracks = slices.DeleteFunc(tracks, func(t track) bool {
			return slices.ContainsFunc(all, func(other track) bool { return other.supersedes(&t) })
		})
	}
	slices.SortFunc(tracks, func(a, b track) int {
		return cmp.Or(cmp.Compare(a.device.Card(), b.device.Card()), cmp.Compare(a.device.Slice, b.device.Slice),
			cmp.Compare(a.device.Engine, b.device.Engine), cmp.Compare(a.bucket, b.bucket))
	})
	return tracks
}

// supersedes decides between a card and one of its slices. A partitioned card's
// own utilization is a false 0, but its own memory is the true total.
func (t *track) supersedes(other *track) bool {
	whole := t.device.Slice == ""
	if whole == (other.device.Slice == "") || !t.sameCard(other) {
		return false
	}
	if !t.history.source.Additive {
		// A slice that reports at all, even garbage, shows that the card is partitioned.
		return !whole && t.omitted != gpu.Stale || whole && t.usable() && other.omitted == gpu.Stale
	}
	return t.usable() && (!other.usable() || whole == (t.history == other.history))
}
