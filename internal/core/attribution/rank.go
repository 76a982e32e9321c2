package attribution

import (
	"cmp"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// FillFromLowerRank adds a lower-ranked source's tracks where the chosen ones have nothing usable.
func FillFromLowerRank(chosen, lower []Track) []Track {
	if len(lower) == 0 {
		return chosen
	}
	if len(chosen) == 0 {
		return lower
	}
	if !lower[0].Source.Scope.Hardware() {
		return pickOneSource(chosen, lower)
	}
	chosen = slices.Clip(chosen)
	for i := range lower {
		candidate := &lower[i]
		isRival := func(t *Track) bool { return t.history != candidate.history && t.SameDevice(candidate) }
		beaten := anyTrack(chosen, func(t *Track) bool { return isRival(t) && !candidate.replaces(t) })
		if !beaten {
			chosen = append(without(chosen, isRival), *candidate)
		}
	}
	return chosen
}

// replaces reports whether a track of a lower rank takes the place of one of the same device.
func (t *Track) replaces(higher *Track) bool { return t.Usable() && !higher.Usable() }

// pickOneSource lets one source speak for all engines, since they have no identity that two
// names are sure to share. Only another kind of server, in a container of its own, adds to them.
func pickOneSource(chosen, lower []Track) []Track {
	first := &lower[0]
	mayBeSame := func(t *Track) bool { return t.Source.Dialect == first.Source.Dialect || t.sameServer(first) }
	switch {
	case !anyTrack(chosen, mayBeSame):
		return slices.Concat(chosen, lower)
	case !anyTrack(chosen, (*Track).Usable) && anyTrack(lower, (*Track).Usable):
		return lower
	default:
		return chosen
	}
}

// silentServer gives the reason if one of two kinds of server in a pod is silent. The other cannot stand in for it.
func silentServer(tracks []Track) gpu.Reason {
	for i := range tracks {
		t := &tracks[i]
		if t.Part != Engine || t.Presence != Silent {
			continue
		}
		if anyTrack(tracks, func(other *Track) bool { return other.Source.Dialect != t.Source.Dialect }) {
			return t.Omitted
		}
		return ""
	}
	return ""
}

// sorted puts tracks in a stable order, so that replicas add them up alike.
func sorted(tracks []Track) []Track {
	slices.SortFunc(tracks, func(a, b Track) int {
		return cmp.Or(
			cmp.Compare(a.Device.Card(), b.Device.Card()),
			cmp.Compare(a.Device.Slice, b.Device.Slice),
			cmp.Compare(a.Device.Engine, b.Device.Engine),
			cmp.Compare(a.Bucket, b.Bucket),
		)
	})
	return tracks
}
