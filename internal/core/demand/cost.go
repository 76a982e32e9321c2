package demand

import (
	"math"
	"time"
)

// spending adds up a pod's work and the requests that it finished with it. Their ratio is the learned cost of a request.
// It sizes a workload that wakes with no pod, and bounds what a gateway can be said to have served.
//
// A wake multiplies any error in the cost, and the few requests before a sleep measure it badly.
// So old spending fades as new work is done, and not as time passes.
type spending struct {
	// work has each term of the formula, times the seconds that it lasted.
	work     load
	requests float64
}

func (s spending) plus(more spending) spending {
	kept := math.Exp(-more.work.growing / costMemory.Seconds())
	return spending{
		work: load{
			growing: kept*s.work.growing + more.work.growing,
			weights: kept*s.work.weights + more.work.weights,
		},
		requests: kept*s.requests + more.requests,
	}
}

// spending is what the median pod spends in some time, at the rates of the latest window.
func (l Lesson) spending(curve Curve, during time.Duration) spending {
	var pods []spending
	for _, pod := range l.Pods {
		if pod.CountsFinished {
			pods = append(pods, pod.spending(curve, l.Window, during.Seconds()))
		}
	}
	if pods == nil {
		return spending{}
	}
	return lowerMedian(pods, func(s spending) float64 { return s.work.growing })
}

func (h History) spending(curve Curve, window time.Duration, seconds float64) spending {
	recent := joined(tail(h.Intervals, window))
	generating := h.generatingIn(recent)
	work := curve.loadOf(recent.Starting, generating)
	if recent.hasLongQueue() {
		// Waiting requests count as inside, which would overstate the work. The pod is
		// full, so its present batch is its largest, and the two terms add up to at most 1.
		work.growing = min(work.growing, 1-work.weights/max(1, generating))
	}
	return spending{
		work:     load{growing: seconds * work.growing, weights: seconds * work.weights},
		requests: seconds * recent.Requests * float64(h.Engines),
	}
}

// LearnedCost is the work in one request, in percent of a pod for one second. It is 0 if too few have finished to tell.
func (k Knowledge) LearnedCost(setup Setup, options Options) float64 {
	if k.spent.requests < fewestEvents {
		return 0
	}
	setup.Engines = k.engines
	c := k.Capacity(Knowledge{}, setup, options)
	cost := WholePod * k.spent.work.busy(c.Batch) / k.spent.requests
	if c.Goal != nil {
		cost /= c.Goal.Usable
	}
	return cost
}
