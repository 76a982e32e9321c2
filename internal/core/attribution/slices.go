package attribution

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Part says what a track is of.
type Part string

// The parts.
const (
	WholeCard Part = "card"
	Slice     Part = "slice"
	Engine    Part = "engine"
)

func partOf(source *dialect.Source, device gpu.Device) Part {
	switch {
	case !source.Scope.Hardware():
		return Engine
	case device.Slice != "":
		return Slice
	default:
		return WholeCard
	}
}

// keepCardOrSlices keeps either a card or its slices, never both, so that nothing counts twice.
func keepCardOrSlices(tracks []Track) []Track {
	return keepEither(tracks, func(card, slice *Track) Part {
		if card.Source.Additive {
			return betterForAmounts(card, slice)
		}
		return betterForActivity(card, slice)
	})
}

// keepSlices makes a partitioned card count as its slices, as a count of devices does.
func keepSlices(tracks []Track) []Track {
	return keepEither(tracks, func(_, _ *Track) Part { return Slice })
}

// keepEither compares each card with each of its slices, and drops the one that
// is not the better. If better returns neither, both stay.
func keepEither(tracks []Track, better func(card, slice *Track) Part) []Track {
	if !anyTrack(tracks, func(t *Track) bool { return t.Part == Slice }) {
		return tracks
	}
	return without(tracks, func(t *Track) bool {
		return anyTrack(tracks, func(other *Track) bool {
			if other.Part == t.Part || !other.sameCard(t) {
				return false
			}
			if t.Part == Slice {
				return better(other, t) == WholeCard
			}
			return better(t, other) == Slice
		})
	})
}

// betterForActivity prefers the slice, because a partitioned card's own utilization
// is a false 0. A slice that reports at all, even garbage, shows that the card is partitioned.
func betterForActivity(card, slice *Track) Part {
	switch {
	case slice.Omitted != gpu.Stale && slice.Presence != Ended:
		return Slice
	case card.Usable():
		return WholeCard
	default:
		return ""
	}
}

// betterForAmounts prefers the card, because its own memory is the true total.
// If the two come from different producers, the one that knows the slices is trusted.
func betterForAmounts(card, slice *Track) Part {
	switch {
	case card.Usable() && (!slice.Usable() || card.history == slice.history):
		return WholeCard
	case slice.Usable():
		return Slice
	default:
		return ""
	}
}
