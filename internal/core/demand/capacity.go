package demand

import (
	"cmp"
	"math"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Capacity is what one engine of a pod can sustain, and how that is known.
type Capacity struct {
	Curve
	// Batch is the most requests that it can usefully run at once, and Limit is what sets that.
	Batch float64
	Limit Limit
	// Engines is how many the pod has.
	Engines int
	// Peak is the largest batch seen.
	Peak float64
	// SeenAt is when the queue or the peak behind Batch was seen. IsInherited is set if an earlier template showed it.
	SeenAt      gpu.Time
	IsInherited bool
	// MeasuredSince is the time of the oldest measurement behind the curve, or 0 if none is remembered.
	MeasuredSince gpu.Time
	// TargetIgnored is set if the target time per token cannot be met even by one request alone, or cannot be judged.
	TargetIgnored bool
	// NeedsFirstTokens is set if the time before the first token was a notable part of the load, when it was last counted.
	NeedsFirstTokens bool
	// Goal is nil without a goal for the first token.
	Goal *GoalCapacity
	// Pods and Intervals count what the latest lesson came from.
	Pods, Intervals int
}

// Limit names what bounds a pod's batch.
type Limit string

// The limits. The lowest one applies.
const (
	// ByOption is the capacity option.
	ByOption Limit = "capacity"
	// ByArguments is the server's own setting. The option replaces it.
	ByArguments Limit = "arguments"
	// ByGateway is that setting, as a gateway publishes it.
	ByGateway Limit = "gateway"
	// ByQueue is the batch that ran while requests waited for room.
	ByQueue Limit = "queue"
	// ByCache is the batch that would fill the KV cache.
	ByCache Limit = "cache"
	// ByTarget is the batch at which a token takes the target time.
	ByTarget Limit = "tpot"
	// ByPeak is a guess from the largest batch seen. It applies only without a setting or a queue.
	ByPeak Limit = "peak"

	// noLimitYet is only seen while a Capacity is worked out.
	noLimitYet Limit = ""
)

// Options are those of the query. Zero means not given.
type Options struct {
	Window     time.Duration
	MaxBatch   float64
	TokenTime  time.Duration
	FirstToken Goal
}

// Setup is what a pod says of itself.
type Setup struct {
	// MaxBatch is the limit of each engine in its arguments, or 0. IsFromGateway is set if a gateway has told it instead.
	MaxBatch      float64
	IsFromGateway bool
	// Engines is at least 1.
	Engines int
}

// Capacity applies a pod's setup and a query's options to what is known of its template, and of earlier ones.
func (k Knowledge) Capacity(earlier Knowledge, setup Setup, options Options) Capacity {
	c := Capacity{
		Curve:     k.curveOrGuess(earlier),
		Batch:     math.Inf(1),
		Limit:     noLimitYet,
		Engines:   setup.Engines,
		Peak:      k.peaks.largest().batch,
		Pods:      k.pods,
		Intervals: k.intervals,
	}
	c.NeedsFirstTokens = k.typical.Generating < nearly*(k.typical.Starting+k.typical.Generating)
	if len(k.fits) > 0 {
		c.MeasuredSince = k.fits[0].at
	}
	c.applySettings(setup, options.MaxBatch)
	c.applyQueue(k.peaks, earlier.peaks)
	if c.Limit == noLimitYet {
		c.guess(k.peaks.largest(), earlier.peaks.largest())
	}
	c.lowerTo(k.cacheBatch, ByCache)
	if options.TokenTime > 0 {
		c.meetTarget(options.TokenTime.Seconds())
	}
	if options.FirstToken.Within > 0 {
		c.meetGoal(options.FirstToken, cmp.Or(k.typical, earlier.typical))
	}
	return c
}

// lowerTo applies a limit if it is the lowest so far, and reports whether it was. It ignores a batch of 0, which is unknown.
func (c *Capacity) lowerTo(batch float64, limit Limit) bool {
	if batch <= 0 || batch >= c.Batch {
		return false
	}
	c.Batch = max(1, batch)
	c.Limit = limit
	c.SeenAt, c.IsInherited = 0, false
	return true
}

// applySettings applies the capacity option, or else the server's own setting.
//
// The option is for the whole pod, so 64 is 16 for each of 4 engines. But users also copy the server's setting, which is for
// each engine. The option is read that way if it equals the setting. If the setting is unknown,
// only the batches can tell: the pod has then run more than 64 in all.
func (c *Capacity) applySettings(setup Setup, option float64) {
	engines := float64(c.Engines)
	isForEachEngine := option == setup.MaxBatch
	if isSettingUnknown := setup.MaxBatch == 0; isSettingUnknown {
		isForEachEngine = c.Peak*engines > option
	}
	switch {
	case option > 0 && isForEachEngine:
		c.lowerTo(option, ByOption)
	case option > 0:
		c.lowerTo(option/engines, ByOption)
	case nearly*c.Peak > setup.MaxBatch:
		// The pod has run more than its setting allows, so the setting was misread and sets no limit.
	case setup.IsFromGateway:
		c.lowerTo(setup.MaxBatch, ByGateway)
	default:
		c.lowerTo(setup.MaxBatch, ByArguments)
	}
}

// applyQueue keeps an earlier template's limit until this one shows its own, or runs more.
func (c *Capacity) applyQueue(own, earlier peaks) {
	limit, isOwn := own.limit()
	if !isOwn {
		inherited, isKnown := earlier.limit()
		if !isKnown || own.largest().disproves(inherited) {
			return
		}
		limit = inherited
	}
	// A server that is full at a setting of 64 may show 62, since it has taken out the finished requests.
	if limit.batch >= nearly*c.Batch {
		return
	}
	if c.lowerTo(limit.batch, ByQueue) {
		c.SeenAt, c.IsInherited = limit.at, !isOwn
	}
}

// guess takes the batch that would have headroom times the throughput of the largest one seen.
func (c *Capacity) guess(own, earlier peak) {
	earlier.batch /= distrust
	largest := own
	if earlier.batch > own.batch {
		largest = earlier
	}
	speedSeen := c.speed(max(1, largest.batch))
	batch := c.batchWithSpeed(headroom * speedSeen)
	ceiling := max(endlessBatch, largest.batch) // batch may be infinite
	c.lowerTo(min(batch, ceiling), ByPeak)
	c.SeenAt, c.IsInherited = largest.at, largest != own
}

// meetTarget ignores a target that no number of pods can meet, since it would hold extra pods for ever.
func (c *Capacity) meetTarget(target float64) {
	if !c.hasBase() || c.TokenTime(1) > target {
		c.TargetIgnored = true
		return
	}
	c.lowerTo(c.batchWithTokenTime(target), ByTarget)
}

// TokensPerSecond is the throughput of a full pod, or 0 if that is unknown.
func (c Capacity) TokensPerSecond() float64 {
	if !c.hasBase() {
		return 0
	}
	return float64(c.Engines) * c.Batch / c.TokenTime(c.Batch)
}
