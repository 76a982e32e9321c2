package demand

import (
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
			busy = full * i.Tokens / topRate
		}
		samples[n] = gpu.Sample{At: i.At, Value: busy}
	}
	return samples
}

// leastBusy is what the gauges prove, whatever the counters say.
func (b Batching) leastBusy() float64 {
	latest := b.History[len(b.History)-1]
	if latest.hasLongQueue() || b.History.hasStandingQueue() {
		return full
	}
	recent := b.History.tail(b.Window)
	fewest := latest.Running
	for _, i := range recent {
		fewest = min(fewest, i.Running)
	}
	// Some servers count a request only at its end. Their counters then show fewer requests than ran all the time.
	if _, generating := recent.throughput(); generating < fewest {
		return b.Capacity.percentAt(fewest)
	}
	return 0
}
