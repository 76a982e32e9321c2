package attribution

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// dropDuplicateScrapes keeps one scrape of each server, so that its work does not count
// twice. Unlike a GPU, an engine has no identity that two scrapes are sure to share.
func dropDuplicateScrapes(tracks []Track) []Track {
	if len(tracks) < 2 {
		return tracks
	}
	scrapes := oneTrackPerScrape(tracks)
	return without(tracks, func(t *Track) bool {
		return slices.ContainsFunc(scrapes, func(other *Track) bool {
			if !other.sameServer(t) || other.sharesScrape(t) {
				return false
			}
			// The first by name wins, so that every replica of the adapter picks the same one.
			return !t.Usable() || other.firstScrape() < t.firstScrape()
		})
	})
}

// dropSidecarCopies leaves out what a sidecar repeats of the server's page, as Knative's does.
// An engine runs where the GPUs are, so another container's series of the same name are copies, if that one has any.
func dropSidecarCopies(tracks []Track, pod *cluster.Pod) []Track {
	if len(tracks) < 2 || pod.GPUContainer == "" {
		return tracks
	}
	isOfServer := func(t *Track) bool { return t.origin().Target.Container == pod.GPUContainer }
	if !tracks[0].Source.Layout.Batches || !anyTrack(tracks, isOfServer) {
		return tracks
	}
	serverReports := anyTrack(tracks, func(t *Track) bool { return isOfServer(t) && t.Usable() })
	return without(tracks, func(t *Track) bool {
		hasContainer := t.origin().Target.Container != ""
		return hasContainer && isOfServer(t) != serverReports
	})
}

// oneTrackPerScrape picks a usable track to stand for each scrape of each server.
func oneTrackPerScrape(tracks []Track) []*Track {
	var scrapes []*Track
	for i := range tracks {
		t := &tracks[i]
		known := slices.ContainsFunc(scrapes, func(other *Track) bool {
			return other.sameServer(t) && other.firstScrape() == t.firstScrape()
		})
		if t.Usable() && !known {
			scrapes = append(scrapes, t)
		}
	}
	return scrapes
}

// scrape names the job, and the container, through which a series was read.
func (s strand) scrape() string {
	origin := s.Origin()
	return origin.Job + "/" + origin.Target.Container
}

// firstScrape is the first by name of the scrapes that carry the track.
func (t *Track) firstScrape() string {
	first := t.strands[0].scrape()
	for _, s := range t.strands[1:] {
		first = min(first, s.scrape())
	}
	return first
}

func (t *Track) sharesScrape(other *Track) bool {
	for _, ours := range t.strands {
		for _, theirs := range other.strands {
			if ours.scrape() == theirs.scrape() {
				return true
			}
		}
	}
	return false
}

// sameServer allows for a scrape that does not record the container.
func (t *Track) sameServer(other *Track) bool {
	a, b := t.origin().Target, other.origin().Target
	if a.Ref != b.Ref {
		return false
	}
	if a.Name == "" && t.Source.Scope.Outside() {
		return false // gateways that are known only by their addresses
	}
	return a.Container == b.Container || a.Container == "" || b.Container == ""
}
