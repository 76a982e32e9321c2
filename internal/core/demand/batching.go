package demand

import (
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Batching is what the samples show of a server that batches. Its GPU reads 100
// with a single request, so only its own counts of requests and tokens are used.
type Batching struct {
	// Window and Stat are those that were asked for. CostWindow is the time of Queue.Completions.Long.
	Window, CostWindow time.Duration
	Stat               window.Stat
	// History must not be empty.
	History  History
	Capacity Capacity
	// Queue is nil if the pod does not report one.
	Queue *Queue
}

// assumedSlotTime is how long a request is taken to run, where no counter tells.
const assumedSlotTime = 30 * time.Second

// Demand returns the work offered to the pod.
func (b Batching) Demand() Terms {
	busy := b.busySamples()
	terms := Terms{FromRequests: true, Busy: max(b.Stat.Of(busy, b.Window), b.leastBusy())}
	if b.Queue == nil {
		return terms
	}
	longBusy := window.Mean.Of(busy, b.CostWindow)
	cost := b.Queue.requestCost(longBusy, assumedSlotTime.Seconds()/b.Capacity.Batch)
	return b.Queue.addTo(terms, cost)
}

// busySamples go by tokens if they are counted, since a counter misses nothing between two scrapes.
func (b Batching) busySamples() []gpu.Sample {
	history := b.History.tail(max(b.Window, b.CostWindow))
	topRate := b.Capacity.TokensPerSecond()
	tokens, _ := history.throughput()
	byTokens := topRate > 0 && tokens > 0

	samples := make([]gpu.Sample, len(history))
	for n, i := range history {
		busy := b.Capacity.percentAt(i.Running)
		if byTokens {
			busy = wholePod * i.Tokens / topRate
		}
		samples[n] = gpu.Sample{At: i.At, Value: busy}
	}
	return samples
}

// leastBusy is what the gauges prove, whatever the counters say.
func (b Batching) leastBusy() float64 {
	recent := b.History.tail(b.Window)
	running := make([]float64, len(recent))
	for n, i := range recent {
		running[n] = i.Running
	}
	slices.Sort(running)
	fewest, usual := running[0], running[len(running)/2]
	if b.isFull(fewest) {
		return wholePod
	}
	// A counter of seconds may leave out the reading of prompts, or count a request only at its end.
	_, generating := recent.throughput()
	if generating < fewest || generating < usual/2 {
		return b.Capacity.percentAt(usual)
	}
	return 0
}

// isFull takes the fewest requests that ran at any scrape of the window.
func (b Batching) isFull(fewest float64) bool {
	latest := b.History[len(b.History)-1]
	hasQueue := latest.hasLongQueue() || b.History.hasStandingQueue()
	// Where no queue can show the limit, a batch that never moves from its peak is the only sign of it.
	isStuckAtPeak := b.Queue == nil && b.Capacity.Limit == ByPeak && fewest >= max(1, b.Capacity.Peak)
	return hasQueue || isStuckAtPeak || fewest >= b.Capacity.Batch
}
