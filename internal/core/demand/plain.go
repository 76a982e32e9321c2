package demand

import (
	"math"
	"time"
)

// Plain is what the windows show of a server that does not batch, so that its utilization follows its load.
type Plain struct {
	// Window is the width that was asked for.
	Window time.Duration
	// Busy is the utilization over Window, and LeastBusy its lowest sample. LongBusy is its mean over up to CostWindow.
	Busy, LeastBusy, LongBusy float64
	// Queue is nil if the pod does not report one.
	Queue *Queue
}

// Demand returns the work offered to the pod.
func (p Plain) Demand() Terms {
	if p.Queue == nil {
		return Terms{Busy: p.Busy}
	}
	cost := p.Queue.recentCost(p.LongBusy, assumedWork.Seconds())
	return p.Queue.addTo(Terms{Busy: p.workDone(cost)}, cost)
}

// workDone steadies utilization, which is a few instants, by the completions, which count all that happened between them.
func (p Plain) workDone(cost float64) float64 {
	if !p.finishesOften(cost) {
		return p.Busy
	}
	completed := min(WholePod, cost*p.Queue.Completions.Recent)
	if p.Queue.Min > 0 || p.requestsGotHeavier() {
		// Fewer completions then mean heavier requests, and not less work.
		return max(completed, p.Busy)
	}
	return completed
}

func (p Plain) finishesOften(cost float64) bool {
	if !p.Queue.countsCompletions() || cost <= 0 {
		return false
	}
	// A full pod must finish a few requests in a window.
	return WholePod*p.Window.Seconds()/cost >= fewestEvents
}

// requestsGotHeavier reports whether the GPU never paused, while completions fell by more than chance explains.
func (p Plain) requestsGotHeavier() bool {
	seconds := RecentWindow(p.Window).Seconds()
	expected := p.Queue.Completions.Long * seconds
	counted := p.Queue.Completions.Recent * seconds
	fell := counted < expected-beyondChance*math.Sqrt(expected)
	return fell && p.LeastBusy >= neverIdle
}
