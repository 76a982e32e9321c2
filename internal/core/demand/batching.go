package demand

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Batching is what the samples show of an LLM server. Its GPU reads 100 with a
// single request, so only its own counts of requests and seconds are used.
type Batching struct {
	// Window and Stat are those that were asked for. CostWindow is the time of Queue.Completions.Long.
	Window, CostWindow time.Duration
	Stat               window.Stat
	// History must not be empty.
	History  History
	Capacity Capacity
	// Queue is nil if the pod does not report one.
	Queue *Queue
	// SharedSince is when the workload's newest pods began to take requests. It is 0 if that was before the window.
	SharedSince gpu.Time
	// ServingSince is when this pod began to take requests.
	ServingSince gpu.Time
	// IsHeldBack is set if requests for the pod wait in a gateway. The pod is then full, or the gateway would send them.
	IsHeldBack bool
}

// Demand returns the work offered to the pod, in percent of what it can do within its goals.
func (b Batching) Demand() Terms {
	terms := b.demandWithoutGoal()
	if goal := b.Capacity.Goal; goal != nil {
		terms.Busy /= goal.Usable
		terms.Growth /= goal.Usable
	}
	return terms
}

func (b Batching) demandWithoutGoal() Terms {
	terms := Terms{FromRequests: true, Busy: b.busyOver(b.busyWindow(), b.Stat)}
	if b.IsHeldBack || b.isFull() {
		terms.Busy = max(terms.Busy, WholePod)
	}
	if b.Queue == nil {
		return terms
	}
	slots := b.Capacity.Batch * float64(b.Capacity.Engines)
	assumedSeconds := assumedSlotTime.Seconds() / slots
	cost := b.Queue.recentCost(b.busyOver(b.CostWindow, window.Mean), assumedSeconds)
	return b.Queue.addTo(terms, cost)
}

// busyOver applies the formula to each slice of a window, and the statistic to the results.
func (b Batching) busyOver(width time.Duration, stat window.Stat) float64 {
	length := sliceOf(b.Window)
	if stat == window.Mean {
		length *= slicesPerWindow // the formula reads low on a slice with only a few requests, so a mean takes longer ones
	}
	var samples []gpu.Sample
	var weighted float64
	var total time.Duration
	buffer := make([]Interval, 2*slicesPerWindow) // enough for most windows, and small enough for the stack
	for _, slice := range inSlices(buffer, tail(b.History.Intervals, width), length) {
		busy := b.busyIn(slice)
		samples = append(samples, gpu.Sample{At: slice.At, Value: busy})
		weighted += busy * slice.Length.Seconds()
		total += slice.Length
	}
	if stat == window.Mean {
		return weighted / total.Seconds()
	}
	return stat.Of(samples, width)
}

// load has the formula's first term, as a part of a pod, and its weights, in requests.
type load struct{ growing, weights float64 }

func (l load) busy(largestBatch float64) float64 { return l.growing + l.weights/largestBatch }

// loadOf is the one formula, for every kind of request:
//
//	busy = (inside - weights) / (1 + inside) + weights / largest batch
//
// Inside is the mean number of requests in the pod. Weights is how many would be inside if a token cost only the
// base time of a step, in which the GPU reads the model's weights. The first term is the part of the GPU's time that
// grows with the load. The second is what reading the weights would cost at the largest batch.
// A request that ends with its first token has no weights, so such pods have nothing to learn.
func (c Curve) loadOf(starting, generating float64) load {
	inside := starting + generating
	weights := generating * c.baseShare(generating)
	return load{growing: (inside - weights) / (1 + inside), weights: weights}
}

// busyIn is in percent.
func (b Batching) busyIn(i Interval) float64 {
	slowdown := b.slowStartIn(i)
	busy := b.Capacity.loadOf(i.Starting/slowdown, b.History.generatingIn(i)/slowdown).busy(b.Capacity.Batch)

	// Inside includes the waiting requests, which the queue's terms count, so busy stops at a whole pod.
	// It goes higher only if the pod runs a larger batch than the user's option allows.
	ceiling := 1.0
	if b.Capacity.Limit == ByOption || b.Capacity.Limit == ByTarget {
		ceiling = max(1, b.Capacity.speed(i.MeanRunning)/b.Capacity.speed(b.Capacity.Batch))
	}
	return WholePod * min(busy, ceiling)
}

// generatingIn trusts the counters alone if they time every moment of a request as it passes.
// Other servers leave out prompts, or count a request only at its end, so their gauge counts if it is higher.
func (h History) generatingIn(i Interval) float64 {
	if h.Timing == PerToken && h.TimesStart {
		return i.Generating
	}
	return max(i.Generating, i.MeanRunning-i.Starting)
}

// isFull reports whether the gauges prove that the pod has no room, whatever its capacity is thought to be.
func (b Batching) isFull() bool {
	if b.Queue == nil {
		// Where no queue can show the limit, a batch that never moves from its peak is the only sign of it.
		isAtPeak := func(i Interval) bool { return i.Running >= max(1, b.Capacity.Peak) }
		return b.Capacity.Limit == ByPeak && every(tail(b.History.Intervals, b.Window), isAtPeak)
	}
	recent := tail(b.History.Intervals, RecentWindow(b.Window))
	latest := recent[len(recent)-1]
	// One scrape is enough only if the counters show that the batch was filling. A few long prompts that
	// come together also leave a queue, which is gone with the next step.
	limit := nearly * b.Capacity.Batch
	waitsForRoom := latest.hasLongQueue() && latest.Running >= limit && b.History.generatingIn(latest) >= limit/2
	return waitsForRoom || every(recent, Interval.hasLongQueue)
}
