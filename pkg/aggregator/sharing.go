package aggregator

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// card is everything that one source says about a track's device.
type card struct {
	// total is the card's own series, if one scrape reported it beside the track.
	total   *series
	sharers []*series
}

func (v *View) cardOf(t *track) card {
	var c card
	h, origin, at := t.history, t.strands[0].origin.Value(), window.Newest(t.samples).At
	for s := range h.byCard.find(h.series, cardKey(&origin)) {
		switch other := s.origin.Value(); {
		case other.Device.Slice != t.device.Slice || len(s.samples) == 0:
		case !v.isCardsOwn(&other):
			c.sharers = append(c.sharers, s)
		case window.Nearest(s.samples, at).At == at:
			c.total = s
		}
	}
	return c
}

// isShare reports whether a track is its pod's own part of a device, as opposed
// to a copy of the whole. The exporter's two modes use the same names, but only
// per-process mode adds a total or tells two sharers different things.
func (v *View) isShare(t *track) bool {
	if sharing := t.history.source.Sharing; sharing != dialect.CopiesOrShares {
		return sharing == dialect.Shares
	}
	c, newest := v.cardOf(t), window.Newest(t.samples)
	for _, s := range c.sharers {
		if same := window.Nearest(s.samples, newest.At); same.At == newest.At && same.Value != newest.Value {
			return true
		}
	}
	return c.total != nil
}

// blind detects per-process mode without access to the host's processes, in
// which every pod reads 0 however busy the card is.
func (v *View) blind(t *track, width time.Duration) bool {
	source := t.history.source
	if source.Sharing != dialect.CopiesOrShares || window.Newest(t.samples).Value != 0 {
		return false
	}
	c, from := v.cardOf(t), window.Tail(t.samples, width)[0].At
	if c.total == nil || window.Mean.Of(window.Since(c.total.samples, from), width) < source.Busy {
		return false
	}
	for _, s := range c.sharers {
		if recent := window.Since(s.samples, from); len(recent) > 0 && window.Max.Of(recent, width) > 0 {
			return false
		}
	}
	return true
}

// deviceKey identifies a device across pods.
type deviceKey struct{ node, card, slice string }

func keyOf(node string, device gpu.Device) deviceKey {
	return deviceKey{node, device.Card(), device.Slice}
}
