package samples

import (
	"maps"
	"slices"
	"time"
)

// Scrape sums up the series of a history that one job collects.
type Scrape struct {
	Job string
	// Interval is the median of the latest gap in each series, or 0 if none has two samples.
	Interval time.Duration
	// LacksLabels is set if none of the series names a pod, a host or a card's UUID.
	LacksLabels bool
}

// Scrapes lists a history's jobs, by name.
func Scrapes(h *History) []Scrape {
	gaps := map[string][]time.Duration{}
	hasLabels := map[string]bool{}
	for i := range h.series {
		s := &h.series[i]
		origin := s.Origin()
		names := origin.Owner.Name
		if h.source.Scope.Hardware() {
			names += origin.Host + origin.Device.UUID
		}
		hasLabels[origin.Job] = hasLabels[origin.Job] || names != ""
		if n := s.Samples.Len(); n > 1 {
			gaps[origin.Job] = append(gaps[origin.Job], s.Samples.Newest().At.Sub(s.Samples.Index(n-2).At))
		}
	}
	var scrapes []Scrape
	for _, job := range slices.Sorted(maps.Keys(hasLabels)) {
		scrapes = append(scrapes, Scrape{Job: job, Interval: median(gaps[job]), LacksLabels: !hasLabels[job]})
	}
	return scrapes
}

// median sorts the gaps. It is 0 if there are none.
func median(gaps []time.Duration) time.Duration {
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/2]
}
