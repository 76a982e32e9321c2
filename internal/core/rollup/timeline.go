package rollup

import (
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const (
	// blip is too short a time for the number of pods to matter. In a rollout, an old
	// pod goes about a second after its replacement turns Ready.
	blip = 3 * time.Second
	// smallChange is a change in the number of pods that the HPA's tolerance of 10% hides.
	smallChange = 0.05
)

// timeline tells how many of a group's pods served at each time.
type timeline struct {
	tenures    []tenure
	departures []cluster.Departure
}

// tenure is the time in which one pod served.
type tenure struct{ from, until gpu.Time }

// stretch is a time in which the number of serving pods held still.
type stretch struct {
	from, until gpu.Time
	pods        int
}

func newTimeline(m *membership) timeline {
	t := timeline{departures: m.departures}
	for _, pod := range m.serving {
		t.tenures = append(t.tenures, tenure{joined(pod), math.MaxInt64})
	}
	for _, gone := range m.departures {
		t.tenures = append(t.tenures, tenure{joined(gone.Pod), gone.Earliest})
	}
	return t
}

func joined(pod *cluster.Pod) gpu.Time {
	if pod.Past == cluster.WasServing {
		return 0
	}
	return attribution.ServingSince(pod)
}

func (t timeline) podsAt(at gpu.Time) int {
	count := 0
	for _, tenure := range t.tenures {
		if tenure.from <= at && at < tenure.until {
			count++
		}
	}
	return count
}

func (t timeline) podsBefore(gone cluster.Departure) int { return t.podsAt(gone.Earliest.Add(-blip)) }

// shrankSince reports whether there may have been clearly more pods than now, at any time since the given one.
func (t timeline) shrankSince(since, now gpu.Time) bool {
	pods := t.podsAt(now)
	return slices.ContainsFunc(t.departures, func(gone cluster.Departure) bool {
		if gone.Latest < since {
			return false
		}
		if isSuspected(gone) && gone.Pod.State == cluster.Ready {
			return false // if this pod replaces one, it has made up for it
		}
		if isUnseen(gone) {
			return true
		}
		before := t.podsBefore(gone)
		return before > pods && !similar(before, pods)
	})
}

// isUnseen reports whether the adapter was not watching when a pod left.
func isUnseen(gone cluster.Departure) bool { return gone.Latest > gone.Earliest }

// isSuspected reports whether a departure is only a guess about the time before the adapter started.
func isSuspected(gone cluster.Departure) bool { return gone.Earliest == 0 }

func similar(a, b int) bool {
	return math.Abs(float64(a-b)) <= smallChange*float64(max(a, b))
}

// stretches divides the time from the horizon to now, oldest first. The last one ends now.
func (t timeline) stretches(horizon, now gpu.Time) []stretch {
	var all []stretch
	from := horizon
	for _, until := range append(t.changesBetween(horizon, now), now) {
		next := stretch{from: from, until: until, pods: t.podsAt(from)}
		from = until
		isBlip := until != now && until.Sub(next.from) < blip
		if isBlip {
			continue
		}
		continuesLast := len(all) > 0 && similar(all[len(all)-1].pods, next.pods)
		if continuesLast {
			all[len(all)-1].until = until
		} else {
			all = append(all, next)
		}
	}
	for i := range all {
		all[i].from = t.afterUncertainty(all[i])
	}
	return all
}

func (t timeline) changesBetween(from, until gpu.Time) []gpu.Time {
	var changes []gpu.Time
	for _, tenure := range t.tenures {
		changes = append(changes, tenure.from, tenure.until)
	}
	changes = slices.DeleteFunc(changes, func(at gpu.Time) bool { return at <= from || at > until })
	slices.Sort(changes)
	return slices.Compact(changes)
}

// afterUncertainty moves a stretch's start past any time in which a pod left unseen.
func (t timeline) afterUncertainty(s stretch) gpu.Time {
	from := s.from
	for _, gone := range t.departures {
		if isUnseen(gone) && gone.Earliest < s.until {
			from = max(from, gone.Latest)
		}
	}
	return from
}
