package demand

import (
	"math"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Capacity is what one pod can sustain, as learned from the pods that are like it.
type Capacity struct {
	Curve
	// Batch is the most requests that a pod can usefully run at once, and Limit is what sets it.
	Batch float64
	Limit Limit
	// Peak is the largest batch seen.
	Peak float64
	// TargetIgnored is set if the target time per token cannot be met even by one request alone, or cannot be judged.
	TargetIgnored bool
	// Pods and Intervals count what it was learned from.
	Pods, Intervals int
}

// Limit names what bounds a pod's batch.
type Limit string

// The limits. The lowest one applies.
const (
	// ByOption is the capacity option.
	ByOption Limit = "capacity"
	// ByQueue is the batch that ran while a queue stood.
	ByQueue Limit = "queue"
	// ByCache is the batch that would fill the KV cache.
	ByCache Limit = "cache"
	// ByTarget is the batch at which a token takes the target time.
	ByTarget Limit = "tpot"
	// ByPeak is a guess from the largest batch seen. It applies only without the first two.
	ByPeak Limit = "peak"
)

// Options are those of the query. Zero means not given.
type Options struct {
	Window    time.Duration
	MaxBatch  float64
	TokenTime time.Duration
}

// Until a queue shows a pod's limit, it is guessed from the largest batch seen.
const (
	// headroom is how much more throughput than that batch's a pod is taken to have. At a target of 70, a workload
	// then shrinks in steps that go no further than that batch (0.7 x 1.4 is just under 1), and steady traffic never grows it.
	headroom = 1.4
	// slowestTokens is how many times Base a token may take in the guessed batch. A larger batch adds little throughput.
	slowestTokens = 3.5
)

// Learn takes the histories of pods of one template on one kind of GPU.
func Learn(pods []History, options Options) Capacity {
	c := Capacity{Curve: learnCurve(pods, options.Window), Batch: math.Inf(1), Peak: peakAfter(pods, 0), Pods: len(pods)}
	for _, history := range pods {
		c.Intervals += len(history)
	}

	c.lowerTo(options.MaxBatch, ByOption)
	c.lowerTo(batchUnderQueue(pods), ByQueue)
	if c.Limit == "" {
		c.lowerTo(c.guessBatch(max(1, c.Peak)), ByPeak)
	}
	c.lowerTo(batchThatFillsCache(pods, options.Window), ByCache)
	if options.TokenTime > 0 {
		c.meetTarget(options.TokenTime.Seconds())
	}
	return c
}

// lowerTo does nothing for a batch of 0, which means unknown.
func (c *Capacity) lowerTo(batch float64, limit Limit) {
	if batch > 0 && batch < c.Batch {
		c.Batch = max(1, batch)
		c.Limit = limit
	}
}

func (c Curve) guessBatch(peak float64) float64 {
	slowBatch := (slowestTokens - 1) / c.Crowding
	largest := max(slowBatch, headroom*peak)
	return min(largest, c.batchWithSpeed(headroom*c.speed(peak)))
}

// meetTarget ignores a target that no number of pods can meet, since it would hold extra pods for ever.
func (c *Capacity) meetTarget(target float64) {
	if c.Base == 0 || c.TokenTime(1) > target {
		c.TargetIgnored = true
		return
	}
	c.lowerTo((target/c.Base-1)/c.Crowding, ByTarget)
}

// TokensPerSecond is the throughput of a full pod, or 0 if that is unknown.
func (c Capacity) TokensPerSecond() float64 {
	if c.Base == 0 {
		return 0
	}
	return c.Batch / c.TokenTime(c.Batch)
}

// percentAt is how busy a pod is with so many requests running.
func (c Capacity) percentAt(running float64) float64 {
	return wholePod * c.speed(running) / c.speed(c.Batch)
}

// batchUnderQueue is the largest batch around the latest standing queue and since, or 0 if there was no such queue.
// Older ones do not count, because the limit falls when prompts get longer.
func batchUnderQueue(pods []History) float64 {
	var latest gpu.Time
	for _, history := range pods {
		for end, i := range history {
			if i.Running > 0 && history[:end+1].hasStandingQueue() {
				latest = max(latest, i.At)
			}
		}
	}
	if latest == 0 {
		return 0
	}
	return peakAfter(pods, latest.Add(-fitSpan))
}

func peakAfter(pods []History, after gpu.Time) float64 {
	peak := 0.0
	for _, history := range pods {
		for _, i := range history {
			if i.At > after {
				peak = max(peak, i.Running)
			}
		}
	}
	return peak
}

// batchThatFillsCache is 0 if the pods do not report their cache.
func batchThatFillsCache(pods []History, window time.Duration) float64 {
	var running, fill float64
	for _, history := range pods {
		for _, i := range history.tail(window) {
			if i.Running > 0 {
				running += i.Running
				fill += i.CacheFill
			}
		}
	}
	if fill == 0 {
		return 0
	}
	return running * wholePod / fill
}
