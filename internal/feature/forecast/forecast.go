package forecast

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
)

// Forecast is a pattern that has been tested on a history.
type Forecast struct {
	// Pattern is empty if none passed the test. The floor is then 0.
	Pattern Pattern
	// TestedDays is how much of the past the test covered.
	TestedDays float64
	// Foreseen is a share, from 0 to 1, of the load that rose faster than pods could start.
	// It is the share for which the best pattern would have had pods ready.
	Foreseen float64

	history *History
	options Options
}

const (
	// testSpan has each weekday once.
	testSpan = 7 * day
	// leastTested is a whole day, less a few gaps. A pattern needs two days before that, so a floor needs three.
	leastTested = 20 * time.Hour

	// headroom is what pods can take beyond their load, at the usual target.
	headroom = 1 / hpa.UsualLoad
	// leastForeseen is the part of the rises that a pattern must see coming.
	leastForeseen = 0.3
	// lateCost is how many units of wasted room are worth one unit of load that finds no pod.
	lateCost = 5
)

// Learn tests each pattern on the last week, with only the days before each moment to go by, and keeps the best.
func Learn(h *History, now time.Time, options Options) *Forecast {
	f := &Forecast{history: h, options: options}
	bestWorth := 0.0
	for _, pattern := range []Pattern{Daily, Workweek, Weekly} {
		result := backtest(h, now, pattern, options)
		f.TestedDays = max(f.TestedDays, result.tested.Hours()/24)
		// A later pattern has fewer days to go by, so it must be clearly better.
		if result.passes() && result.worth() > 1.1*bestWorth {
			bestWorth = result.worth()
			f.Pattern = pattern
			f.Foreseen = result.saved / result.outran
		}
	}
	return f
}

// LacksHistory reports whether there was too little to test on.
func (f *Forecast) LacksHistory() bool { return f.TestedDays < leastTested.Hours()/24 }

// Floor is the highest load to expect in the lead time from now. It is 0 where the past cannot tell.
func (f *Forecast) Floor(now time.Time) float64 {
	if f.Pattern == "" {
		return 0
	}
	peak, _ := f.Pattern.comingPeak(f.history, now, f.options)
	return peak
}

// result adds up what a pattern would have done.
type result struct {
	tested time.Duration
	// outran is the load that rose beyond the pods' headroom within the lead time, and saved the part of it that the floor had pods for.
	outran, saved float64
	// wasted is by how much the floor was above the load that came.
	wasted float64
}

func (r result) worth() float64 { return lateCost*r.saved - r.wasted }

func (r result) passes() bool { return r.tested >= leastTested && r.saved >= leastForeseen*r.outran }

func backtest(h *History, now time.Time, pattern Pattern, options Options) result {
	var r result
	for at := now.Add(-testSpan); at.Add(options.Lead).Before(now); at = at.Add(Step) {
		present, recorded := h.peak(at, 0)
		came, cameRecorded := h.peak(at, options.Lead)
		if !recorded || !cameRecorded {
			continue
		}
		floor, known := pattern.comingPeak(h, at, options)
		if known {
			r.tested += Step
		}
		if !known && r.tested == 0 {
			continue // the history begins here
		}
		outran := max(0, came-headroom*present)
		r.outran += outran
		r.saved += min(outran, headroom*max(0, floor-present))
		r.wasted += max(0, floor-came)
	}
	return r
}
