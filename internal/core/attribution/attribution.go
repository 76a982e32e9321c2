// Package attribution answers one question: which devices and engines does this
// object have, and what are their samples? It computes no statistic and knows no metric.
//
// Three things are decided here, each in one file, and recorded on the Track:
// copy or share (sharing.go), card or slice (slices.go), ended or silent (presence.go).
package attribution

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Cluster is what attribution needs to know.
type Cluster interface {
	Pod(gpu.Ref) *cluster.Pod
	PodsOn(node string) []*cluster.Pod
	HasNode(name string) bool
}

// View is the samples and the cluster at one instant.
type View struct {
	Snapshot samples.Snapshot
	Cluster  Cluster
	Rules    timing.Rules
	Now      gpu.Time
}

// Fresh reports whether a sample of that time is young enough to serve.
func (v *View) Fresh(at gpu.Time) bool { return v.Now.Sub(at) <= v.Rules.MaxSampleAge }

// Found is what one object has for one signal. It must not be changed.
type Found struct {
	Tracks []Track
	// Absent says why there are no tracks. It is empty if there are some.
	Absent gpu.Reason
}

func absent(reason gpu.Reason) Found { return Found{Absent: reason} }

// Track is one device's or engine's samples from one source, however many series carry them.
type Track struct {
	Device gpu.Device
	// Bucket is the upper bound, if the track is one bucket of a histogram.
	Bucket float64
	Source *dialect.Source

	// Samples are rates per second if the signal is a counter.
	Samples []gpu.Sample
	// Omitted says why the track has no samples to use. It is empty if it has.
	Omitted gpu.Reason

	Presence Presence
	Part     Part
	Sharing  Sharing
	// Card is set for a Share or an Allotment, if the whole card is reported too.
	Card *Card

	history *samples.History
	strands []strand
}

// strand is one series of a track.
type strand struct {
	*samples.Series
	// Strands of one share are copies. Different shares add up, and "" is their total.
	share string
	// cardsOwn is set for the card's own series, as opposed to one credited to a pod.
	cardsOwn bool
}

// Usable reports whether the track has samples to use.
func (t *Track) Usable() bool { return t.Omitted == "" }

// Silence gives a reason why a track's samples cannot be used after all. Call it on a copy.
func (t *Track) Silence(reason gpu.Reason) {
	t.Omitted = reason
	t.Presence = Silent
}

// Span returns the time that the track's series cover, whether or not their samples count.
func (t *Track) Span() samples.Span {
	span := t.strands[0].Span()
	for _, s := range t.strands[1:] {
		span = span.Join(s.Span())
	}
	return span
}

// Model is the kind of GPU, or "" if the exporter does not say.
func (t *Track) Model() string { return t.origin().Model }

func (t *Track) origin() gpu.Origin { return t.strands[0].Origin() }

// SameDevice reports whether two tracks, of any signals, are of one card or one slice.
func (t *Track) SameDevice(other *Track) bool {
	return t.sameCard(other) && t.Device.Slice == other.Device.Slice
}

// sameCard takes two producers that share no identity for the same card:
// counting a card once too few is safer than counting it twice.
func (t *Track) sameCard(other *Track) bool {
	same, known := t.Device.SameCard(other.Device)
	if known {
		return same
	}
	return same || t.history != other.history
}

// anyTrack is slices.ContainsFunc without a copy of each track.
func anyTrack(tracks []Track, matches func(*Track) bool) bool {
	for i := range tracks {
		if matches(&tracks[i]) {
			return true
		}
	}
	return false
}

// without returns the tracks that do not match. It leaves its argument as it is, so the test may look at all of them.
func without(tracks []Track, matches func(*Track) bool) []Track {
	if !anyTrack(tracks, matches) {
		return tracks
	}
	return slices.DeleteFunc(slices.Clone(tracks), func(t Track) bool { return matches(&t) })
}

// DeviceKey identifies a device across pods.
type DeviceKey struct{ Node, Card, Slice string }

// KeyOf returns the key of a device on a node.
func KeyOf(node string, device gpu.Device) DeviceKey {
	return DeviceKey{Node: node, Card: device.Card(), Slice: device.Slice}
}
