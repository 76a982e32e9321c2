package attribution

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Presence says whether a track is part of its object now.
type Presence string

// The presences.
const (
	// Reporting tracks count with their samples.
	Reporting Presence = "reporting"
	// Silent tracks should report and do not. A sum fills them in.
	Silent Presence = "silent"
	// Ended tracks are gone. They do not count, and are not filled in.
	Ended Presence = "ended"
	// Begun tracks are too new to count, and are not filled in.
	Begun Presence = "begun"
)

// decidePresence records each track's presence. The test sees the tracks as they were before.
func decidePresence(tracks []Track, hasEnded func(*Track) bool) {
	for i := range tracks {
		t := &tracks[i]
		switch {
		case hasEnded(t):
			t.Presence = Ended
		case t.Usable():
			t.Presence = Reporting
		default:
			t.Presence = Silent
		}
	}
	for i := range tracks {
		if tracks[i].Presence == Ended {
			tracks[i].Omitted = gpu.SeriesEnded
		}
	}
}

// outlives reports whether the track has been scraped twice since the other's last
// sample. Once is not enough: the series of one scrape may reach a backend apart.
func (t *Track) outlives(other *Track) bool {
	return t.Usable() && t.lastButOne() > other.Span().Last
}

func (t *Track) lastButOne() gpu.Time {
	var latest gpu.Time
	for _, s := range t.strands {
		if n := s.Samples.Len(); n >= 2 {
			latest = max(latest, s.Samples.Index(n-2).At)
		}
	}
	return latest
}

// follows reports whether the track began after the other's last sample.
func (t *Track) follows(other *Track) bool { return t.Span().First > other.Span().Last }

// decidePodDevicePresence takes a GPU that stops for silent, since GPUs do not come
// and go. It has ended only if the pod has all the devices that it asked for without it.
func decidePodDevicePresence(tracks []Track, devicesAsked int) {
	decidePresence(tracks, func(t *Track) bool {
		if devicesAsked == 0 || len(tracks) <= devicesAsked {
			return false
		}
		others := 0
		for i := range tracks {
			if tracks[i].outlives(t) {
				others++
			}
		}
		return others >= devicesAsked
	})
}

// decideNodeDevicePresence knows the two ways in which a node's device ends.
func decideNodeDevicePresence(tracks []Track) {
	decidePresence(tracks, func(t *Track) bool {
		return anyTrack(tracks, func(other *Track) bool {
			return other.outlives(t) && (other.tookIndexOf(t) || other.repartitioned(t))
		})
	})
}

// tookIndexOf reports whether a new card sits in an old one's place, as when a node is recreated under its name.
func (t *Track) tookIndexOf(old *Track) bool {
	sameIndex := old.Device.Index != "" && t.Device.Index == old.Device.Index
	return sameIndex && !t.sameCard(old) && t.follows(old)
}

// repartitioned reports whether the track shows that its card no longer has the old part.
func (t *Track) repartitioned(old *Track) bool {
	if !t.sameCard(old) || t.SameDevice(old) {
		return false
	}
	return old.Omitted == gpu.Stale || t.Part == Slice && t.follows(old)
}

// decideEnginePresence tells a series that ended from a rank that is silent, and finds the series that have just begun.
func decideEnginePresence(tracks []Track, period Period) {
	witnesses := newWitnesses(tracks)
	decidePresence(tracks, witnesses.sawEndOf)
	decideBegun(tracks, period)
}

// witnesses are the usable tracks, with the time of each one's last sample but one, the latest first.
// Only those that outlive a track can show its end, so a search stops early, however many tracks there are.
type witnesses []witness

type witness struct {
	*Track
	lastButOne gpu.Time
}

func newWitnesses(tracks []Track) witnesses {
	if len(tracks) < 2 {
		return nil
	}
	var all witnesses
	for i := range tracks {
		if t := &tracks[i]; t.Usable() {
			all = append(all, witness{t, t.lastButOne()})
		}
	}
	slices.SortFunc(all, func(a, b witness) int { return cmp.Compare(b.lastButOne, a.lastButOne) })
	return all
}

// sawEndOf needs proof that the server is still scraped. A server's ranks do
// not come and go, so one of those ends only if something has taken its place.
func (w witnesses) sawEndOf(t *Track) bool {
	last := t.Span().Last
	for _, other := range w {
		if other.lastButOne <= last {
			return false
		}
		replaced := other.follows(t) || !other.sharesScrape(t)
		if other.sameServer(t) && (replaced || t.Source.Layout.EnginesEnd) {
			return true
		}
	}
	return false
}

// decideBegun finds the new series beside ones that report. A new gauge counts with
// its one sample. A new counter has no rate yet, and a successor waits until its predecessor has ended.
func decideBegun(tracks []Track, period Period) {
	if !anyTrack(tracks, (*Track).Usable) {
		return
	}
	firstToStop := gpu.Time(math.MaxInt64)
	for i := range tracks {
		if tracks[i].Presence != Ended {
			firstToStop = min(firstToStop, tracks[i].Span().Last)
		}
	}
	for i := range tracks {
		t := &tracks[i]
		if t.Omitted != gpu.TooFewSamples {
			continue
		}
		samples := t.merge(func(s strand) []gpu.Sample { return period.samplesOf(s.Series, t.Source).Unpack() })
		hasPredecessor := t.Span().First > firstToStop
		if !hasPredecessor && t.isRankBackAfterGap(samples) {
			continue // it stays silent
		}
		mustWait := hasPredecessor || t.Source.Counter || len(samples) == 0
		if mustWait {
			t.Presence = Begun
			t.Omitted = gpu.SeriesBegan
			continue
		}
		t.Presence = Reporting
		t.Omitted = ""
		t.Samples = samples
	}
}

// isRankBackAfterGap reports whether an engine that cannot come and go has samples from before those that count.
func (t *Track) isRankBackAfterGap(counted []gpu.Sample) bool {
	if t.Source.Layout.EnginesEnd {
		return false
	}
	return len(counted) == 0 || t.Span().First < counted[0].At
}

// decideGatewayPresence also ends the replicas of a gateway that are gone, and so have no queue.
func (v *View) decideGatewayPresence(tracks []Track) {
	podOf := func(t *Track) *cluster.Pod { return v.Cluster.Pod(t.origin().Target.Ref) }
	anyReports := anyTrack(tracks, (*Track).Usable)
	// A gateway may run outside the cluster, so a missing pod means something only if another's is there.
	inCluster := anyTrack(tracks, func(t *Track) bool { return t.Usable() && podOf(t) != nil })

	isGone := func(t *Track) bool {
		pod := podOf(t)
		switch {
		case pod != nil:
			return t.Omitted == gpu.Stale && pod.State != cluster.Ready
		case inCluster && t.origin().Target.Name != "":
			return true
		default:
			return v.hasSuccessor(t, tracks)
		}
	}
	witnesses := newWitnesses(tracks)
	decidePresence(tracks, func(t *Track) bool {
		return witnesses.sawEndOf(t) || anyReports && isGone(t)
	})
	decideBegun(tracks, Period{})
}

// hasSuccessor is the only sign that a replica known by its address alone is gone.
// The successor may have started a little before the old one stopped.
func (v *View) hasSuccessor(t *Track, tracks []Track) bool {
	return anyTrack(tracks, func(next *Track) bool {
		if !next.outlives(t) {
			return false
		}
		startedNearEnd := next.Span().First > t.Span().Last.Add(-v.Rules.MaxSampleAge)
		return next.follows(t) || t.Omitted == gpu.Stale && startedNearEnd
	})
}
