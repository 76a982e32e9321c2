package aggregator

import (
	"cmp"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// liveEngines removes the tracks of one source that would count a server's work
// twice. Unlike a GPU, an engine has no identity that two scrapes are sure to share.
func liveEngines(tracks []track) []track {
	if len(tracks) < 2 || tracks[0].history.source.Scope.Hardware() {
		return tracks
	}
	// One usable track stands for each scrape of each server.
	var scrapes []*track
	for i := range tracks {
		t := &tracks[i]
		if t.usable() && !slices.ContainsFunc(scrapes, func(s *track) bool { return s.sameServer(t) && s.scrape() == t.scrape() }) {
			scrapes = append(scrapes, t)
		}
	}
	return slices.DeleteFunc(slices.Clone(tracks), func(t track) bool {
		return slices.ContainsFunc(scrapes, func(s *track) bool {
			switch {
			case !s.sameServer(&t):
				return false
			case s.sharesScrape(&t):
				return t.omitted == gpu.Stale && t.history.source.Layout.EnginesEnd
			default:
				return !t.usable() || s.scrape() < t.scrape()
			}
		})
	})
}

func (t *track) origin() gpu.Origin { return t.strands[0].origin.Value() }

func (s strand) scrape() string {
	origin := s.origin.Value()
	return origin.Job + "/" + origin.Target.Container
}

// scrape names the first of the scrapes that carry the track.
func (t *track) scrape() string {
	return slices.MinFunc(t.strands, func(a, b strand) int { return cmp.Compare(a.scrape(), b.scrape()) }).scrape()
}

func (t *track) sharesScrape(other *track) bool {
	return slices.ContainsFunc(t.strands, func(a strand) bool {
		return slices.ContainsFunc(other.strands, func(b strand) bool { return a.scrape() == b.scrape() })
	})
}

// sameServer allows for a scrape that does not record the container.
func (t *track) sameServer(other *track) bool {
	a, b := t.origin().Target, other.origin().Target
	named := a.Name != "" || !t.history.source.Scope.Outside()
	return named && a.Ref == b.Ref && (a.Container == b.Container || a.Container == "" || b.Container == "")
}

// Outside reads a Deployment or Service on a signal from outside its pods.
func (v *View) Outside(object gpu.Ref, q Query) Reading {
	return v.read(q, func(signal gpu.Signal) ([]track, gpu.Reason) {
		var tracks []track
		for _, h := range v.Snapshot[signal] {
			for s := range h.byOwner.find(h.series, object) {
				origin := s.origin.Value()
				if h.severalClusters && origin.Cluster != "" {
					return nil, gpu.MixedClusters
				}
				tracks = addStrand(tracks, h, &origin, strand{series: s})
			}
		}
		if len(tracks) == 0 {
			return nil, gpu.NoSeries
		}
		return v.liveGateways(onceEach(liveEngines(v.resolve(tracks, 0)))), ""
	})
}

// liveGateways removes the replicas that are gone and so have no queue. One that is merely silent may.
func (v *View) liveGateways(tracks []track) []track {
	podOf := func(t *track) *cluster.Pod { return v.Cluster.Pod(t.origin().Target.Ref) }
	if slices.ContainsFunc(tracks, func(t track) bool { return t.usable() && podOf(&t) != nil }) {
		tracks = slices.DeleteFunc(tracks, func(t track) bool { return t.origin().Target.Name != "" && podOf(&t) == nil })
	}
	return dropEnded(tracks, func(t *track) bool {
		if pod := podOf(t); pod != nil {
			return pod.State != cluster.Ready
		}
		// With no pod to look at, only a successor shows that it is gone.
		return slices.ContainsFunc(tracks, func(next track) bool {
			return next.usable() && next.samples[0].At > t.seen().Add(-v.Rules.MaxSampleAge)
		})
	})
}
