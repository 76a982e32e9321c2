package attribution

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Sharing says whose value a device's track holds. It is empty for an engine.
type Sharing string

// The ways to share.
const (
	// Sole is the whole device's value, which no other pod is told.
	Sole Sharing = "sole"
	// Copy is the whole device's value, which each pod on it is told.
	Copy Sharing = "copy"
	// Share is the pod's own part of the device's value.
	Share Sharing = "share"
	// Allotment is a Share from a scheduler that also gives each container a limit of its own.
	Allotment Sharing = "allotment"
)

// IsWholeDevice reports whether the track holds the device's value, and not just one pod's part.
func (s Sharing) IsWholeDevice() bool { return s == Sole || s == Copy }

// Card is the rest of the card that a Share is part of.
type Card struct {
	// Total is the card's own series.
	Total []gpu.Sample
	// LastActive is the last time that any pod's share was above 0.
	LastActive gpu.Time
	// BusyFrom is a level that Total does not reach with no process on the card.
	BusyFrom float64
}

// CopyKey is the same for the tracks, in any pods, that are copies of one value.
type CopyKey struct {
	DeviceKey
	// partition tells apart the parts of a card that its exporter does not report as slices.
	partition string
}

// CopyKey returns the key of a track whose pod is on that node.
func (t *Track) CopyKey(node string) CopyKey {
	return CopyKey{KeyOf(node, t.Device), t.strands[0].share}
}

// decideSharing records, for each of a pod's devices, whether the pod is told a copy or a share.
func (v *View) decideSharing(tracks []Track, pod *cluster.Pod) {
	for i := range tracks {
		t := &tracks[i]
		t.Sharing, t.Card = v.sharingOf(t)
		if t.Source.OfWholeCard && t.Usable() {
			t.Card = v.cardOfAllotment(t, pod)
			t.Samples = relativeToLimit(t.Samples, pod)
		}
	}
}

// sharingOf looks at the raw samples of the whole card. The exporter's two modes use the
// same names, but only per-process mode adds a total or tells two sharers different things.
func (v *View) sharingOf(t *Track) (Sharing, *Card) {
	if t.Source.Sharing == dialect.Shares {
		return Allotment, nil
	}
	var buffer [8]*samples.Series // spares an allocation for each device of each request
	own, credited := v.seriesOfDevice(t, buffer[:0])
	if t.Source.Sharing == dialect.CopiesOrShares {
		if total := scrapedBeside(own, credited); total != nil {
			return Share, &Card{Total: total.Samples.Unpack(), LastActive: lastActive(credited), BusyFrom: t.Source.Busy}
		}
		if v.toldDifferentThings(credited) {
			return Share, nil
		}
	}
	// A pod that had the card before this one is no sharer.
	isSharer := func(s *samples.Series) bool {
		return !sameOwner(s, t.strands[0].Series) && s.Span().Overlaps(t.Span())
	}
	if slices.ContainsFunc(credited, isSharer) {
		return Copy, nil
	}
	return Sole, nil
}

// seriesOfDevice returns the live series of a track's device: its own, and those credited to pods.
func (v *View) seriesOfDevice(t *Track, buffer []*samples.Series) (own, credited []*samples.Series) {
	origin := t.origin()
	credited = buffer
	for s := range samples.ByCard(t.history, samples.CardKey(&origin)) {
		if s.Samples.Len() == 0 || !v.Fresh(s.Seen) {
			continue
		}
		other := s.Origin()
		if t.Source.Scope != gpu.PerCard && other.Device.Slice != t.Device.Slice {
			continue
		}
		if v.isCardsOwn(&other) {
			own = append(own, s)
		} else {
			credited = append(credited, s)
		}
	}
	return own, credited
}

func sameOwner(a, b *samples.Series) bool { return a.Origin().Owner.Ref == b.Origin().Owner.Ref }

// scrapedBeside returns a series of the card's own that came in one scrape with a pod's latest sample, or nil.
func scrapedBeside(own, credited []*samples.Series) *samples.Series {
	for _, total := range own {
		for _, s := range credited {
			at := s.Samples.Newest().At
			if since := total.Samples.Since(at); since.Len() > 0 && since.Index(0).At == at {
				return total
			}
		}
	}
	return nil
}

// toldDifferentThings reports whether any recent scrape gave two pods different values.
// The newest scrape is not enough, since two shares may be equal by chance.
func (v *View) toldDifferentThings(credited []*samples.Series) bool {
	if len(credited) < 2 {
		return false
	}
	reference := slices.MaxFunc(credited, func(a, b *samples.Series) int { return int(a.Seen - b.Seen) })
	recent := window.Tail(reference.Samples.Unpack(), v.Rules.MaxSampleAge)
	for _, other := range credited {
		if sameOwner(other, reference) {
			continue
		}
		others := other.Samples.Unpack()
		for _, sample := range recent {
			theirs := window.Nearest(others, sample.At)
			if theirs.At == sample.At && theirs.Value != sample.Value {
				return true
			}
		}
	}
	return false
}

func lastActive(credited []*samples.Series) gpu.Time {
	var last gpu.Time
	for _, s := range credited {
		for _, sample := range slices.Backward(s.Samples.Unpack()) {
			if sample.Value > 0 {
				last = max(last, sample.At)
				break
			}
		}
	}
	return last
}

// joinSharers prepares a node's track, which holds the series of every pod on the
// device. Shares are marked so that they add up. The result is the device's value.
func (v *View) joinSharers(t *Track) {
	sharing, _ := v.sharingOf(t)
	t.Sharing = Sole
	if sharing.IsWholeDevice() {
		return
	}
	if sharing == Allotment {
		t.Sharing = Allotment // their sum must still not be divided by the card's size
	}
	for i := range t.strands {
		s := &t.strands[i]
		if sharing == Allotment || !s.cardsOwn {
			owner := s.Origin().Owner
			s.share = owner.Namespace + "/" + owner.Name + "/" + s.share
		}
	}
}
