package forecast

import (
	"slices"
	"time"
)

// Pattern says which past days are like today.
type Pattern string

// The patterns.
const (
	Daily Pattern = "daily"
	// Workweek tells Saturday and Sunday from the other days.
	Workweek Pattern = "workweek"
	Weekly   Pattern = "weekly"
)

func (p Pattern) alike(a, b time.Weekday) bool {
	isWeekend := func(day time.Weekday) bool { return day == time.Saturday || day == time.Sunday }
	switch p {
	case Workweek:
		return isWeekend(a) == isWeekend(b)
	case Weekly:
		return a == b
	default:
		return true
	}
}

// likeDays is how many of the latest like days are compared.
const likeDays = 7

// Options are those of the metric.
type Options struct {
	// Lead is how far ahead the floor looks. It should be a little over the time that a pod takes to start.
	Lead time.Duration
	// Zone is that of the workload's users. With it, 9:00 stays 9:00 when summer time begins.
	Zone *time.Location
}

// comingPeak is the second highest of the like days' peaks at this time of day. So one
// freak day cannot set it: peaks of 10, 12 and 90 give 12. It is not known from a single day.
func (p Pattern) comingPeak(h *History, now time.Time, options Options) (load float64, known bool) {
	now = now.In(options.Zone)
	var peaks []float64
	for back := 1; back < int(Memory/day) && len(peaks) < likeDays; back++ {
		then := now.AddDate(0, 0, -back)
		if !p.alike(now.Weekday(), then.Weekday()) {
			continue
		}
		if peak, recorded := h.peak(then, options.Lead); recorded {
			peaks = append(peaks, peak)
		}
	}
	if len(peaks) < 2 {
		return 0, false
	}
	slices.Sort(peaks)
	return peaks[len(peaks)-2], true
}
