package aggregator

import (
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Terms are the parts of gpu_demand, each in percent of one pod. They add up to it.
type Terms struct {
	// FromRequests is set if Busy is running requests against the capacity, not the GPU's utilization.
	FromRequests bool
	// Queue is set if the pod reports one. Without it, demand is just Busy.
	Queue bool
	// Busy is the work being done, Growth the work that arrives on top of that,
	// and Backlog what it takes to clear the queue in drainTime.
	Busy, Growth, Backlog float64
}

const (
	drainTime = time.Minute
	// The caps keep a queue that builds while new pods start from being answered again and again.
	maxGrowth, maxBacklog = 100, 400
	// costWindow is how far back the cost of a request is measured. It is no longer
	// than an HPA waits before scaling down, so a rise in cost is seen before pods go.
	costWindow = 5 * time.Minute
	// Where no counter tells, a request is taken to need this long of a whole pod, or of one batch slot.
	assumedWork, assumedSlotTime = 2 * time.Second, 30 * time.Second
	// A full pod that finishes under fewCompletions in half a window is better judged by its utilization.
	fewCompletions = 3
	// spinning is a utilization that cannot be real work if the server has no request.
	spinning = 90
)

// demand is the work offered to a pod: what it does, plus what its queue shows that it cannot.
func demand(q Query, find tracksOf) Reading {
	waiting, running, finished := newGauge(find, gpu.Waiting), newGauge(find, gpu.Running), newGauge(find, gpu.Finished)
	terms := &Terms{FromRequests: q.Capacity > 0 && running.reported(), Queue: waiting.reported()}
	load, toPercent, across := running, 100/q.Capacity, gpu.Sum
	if !terms.FromRequests {
		load, toPercent, across = newGauge(find, gpu.Utilization), 1, q.GPUs
	}
	reading := load.read(q.Window, q.Stat, across)
	terms.Busy = reading.Value * toPercent
	if reading.Omitted == "" && terms.Queue {
		// The queue is read over the later half of the window: its news matters more than its noise.
		recent := q.Window / 2
		queue := waiting.read(recent, window.Mean, gpu.Sum)
		if queue.Omitted != "" {
			return Reading{Omitted: queue.Omitted} // half the terms would pass for low demand
		}
		reading.At = min(reading.At, queue.At)

		cost, measured := requestCost(q, load.read(costWindow, window.Mean, across).Value*toPercent, finished)
		switch {
		case terms.FromRequests:
		case queue.Value == 0 && terms.Busy >= spinning && running.isZero(q.Window):
			terms.Busy = 0
		case measured && cost > 0 && cost*fewCompletions <= 100*recent.Seconds():
			// Utilization is a few instants; completions count all that happened between them.
			served := min(100, cost*finished.read(recent, q.Stat, gpu.Sum).Value)
			if waiting.read(recent, window.Min, gpu.Sum).Value > 0 {
				served = max(served, terms.Busy) // under a standing queue, fewer completions mean heavier requests
			}
			terms.Busy = served
		}
		terms.Growth = min(maxGrowth, cost*max(0, waiting.slope(recent)))
		terms.Backlog = min(maxBacklog, cost*queue.Value/drainTime.Seconds())
	}
	if reading.Omitted == "" {
		reading.Value, reading.Terms = terms.Busy+terms.Growth+terms.Backlog, terms
	}
	return reading
}

// requestCost is the work in one request, in percent of a pod for one second.
// It is 0 for a server that is idle or finishes nothing: more pods would not move its queue.
func requestCost(q Query, busy float64, finished gauge) (cost float64, measured bool) {
	switch rate := finished.read(costWindow, window.Mean, gpu.Sum); {
	case rate.Omitted == "" && rate.Value == 0:
		return 0, true
	case rate.Omitted == "":
		return busy / rate.Value, true
	case q.Capacity > 0:
		return min(100, busy) * assumedSlotTime.Seconds() / q.Capacity, false
	default:
		return busy * assumedWork.Seconds(), false
	}
}

func (g gauge) reported() bool { return g.absent != gpu.NoSeries && g.absent != gpu.NoContainer }

func (g gauge) isZero(width time.Duration) bool {
	reading := g.read(width, window.Max, gpu.Max)
	return reading.Omitted == "" && reading.Value == 0
}

// slope is the growth per second of the sum over the engines.
func (g gauge) slope(width time.Duration) (total float64) {
	for i := range g.tracks {
		if samples := g.tracks[i].samples; len(samples) > 1 {
			first, last := samples[len(samples)-max(2, len(window.Tail(samples, width)))], window.Newest(samples)
			total += (last.Value - first.Value) / last.At.Sub(first.At).Seconds()
		}
	}
	return total
}

// awaitsFirstScrape reports whether a new pod's demand fell back to utilization only
// because its server is not scraped yet. On a batching server that would read 100.
func (v *View) awaitsFirstScrape(q Query, reading *Reading) bool {
	return q.Capacity > 0 && reading.Terms != nil && !reading.Terms.FromRequests &&
		slices.ContainsFunc(v.Snapshot[gpu.Running], func(h *History) bool { return v.fresh(h.newest) })
}
