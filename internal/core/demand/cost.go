package demand

import (
	"math"
	"time"
)

// spending adds up a pod's work and the requests that it finished with it. Their ratio sizes a workload that wakes with no pod.
//
// A wake multiplies any error in that ratio, and the few requests before a sleep measure it badly.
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

// spending is what the mean pod spends in some time, at the rates of the latest window.
func (l Lesson) spending(curve Curve, during time.Duration) spending {
	seconds := during.Seconds() / float64(len(l.Pods))
	var all spending
	for _, pod := range l.Pods {
		recent := joined(tail(pod.Intervals, l.Window))
		generating := pod.generatingIn(recent)
		work := curve.loadOf(recent.Starting, generating)
		if recent.hasLongQueue() {
			// The wait would pass for work. Both terms together are at most the whole pod.
			work.growing = min(work.growing, 1-work.weights/max(1, generating))
		}
		all.work.growing += seconds * work.growing
		all.work.weights += seconds * work.weights
		all.requests += seconds * recent.Requests * float64(pod.Engines)
	}
	return all
}

// RequestCost is the work in one request, in percent of a pod for one second. It is 0 if too few have finished to tell.
func (k Knowledge) RequestCost(setup Setup, options Options) float64 {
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
