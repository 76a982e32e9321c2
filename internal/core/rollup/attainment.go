package rollup

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Outcomes sorts requests by whether they met a limit on their latency. It holds counts or rates.
type Outcomes struct {
	Within, Missed float64
	// Unsure are in the bucket that the limit cuts. Latencies are far from even within a bucket, so none is interpolated.
	Unsure float64
	// Shed were refused or timed out at a gateway. They count as missed.
	Shed float64
}

// OutcomesOf sorts a histogram's observations.
func OutcomesOf(buckets window.Buckets, limit time.Duration) Outcomes {
	below, above := boundsAround(buckets, limit)
	all := buckets[math.Inf(1)]
	within := min(buckets[below], all)
	atMost := min(max(within, buckets[above]), all)
	return Outcomes{Within: within, Unsure: atMost - within, Missed: all - atMost}
}

// boundsAround returns the bounds of the bucket that a limit cuts. They are equal if the limit is itself a bound.
func boundsAround(buckets window.Buckets, limit time.Duration) (below, above float64) {
	const rounding = 1e-6 // some servers keep their bounds in 32 bits
	seconds := limit.Seconds()
	for _, bound := range slices.Sorted(maps.Keys(buckets)) {
		switch {
		case math.Abs(bound-seconds) <= rounding*seconds:
			return bound, bound
		case bound > seconds:
			return below, bound
		}
		below = bound
	}
	return below, math.Inf(1)
}

// All is the sum of the outcomes.
func (o Outcomes) All() float64 { return o.Within + o.Unsure + o.Missed + o.Shed }

// Plus adds other outcomes, times a weight.
func (o Outcomes) Plus(other Outcomes, weight float64) Outcomes {
	return Outcomes{
		Within: o.Within + weight*other.Within,
		Missed: o.Missed + weight*other.Missed,
		Unsure: o.Unsure + weight*other.Unsure,
		Shed:   o.Shed + weight*other.Shed,
	}
}

// Percents returns the range of the share that met the limit, and the share that was shed. All must be over 0.
func (o Outcomes) Percents() (atLeast, atMost, shed float64) {
	all := o.All()
	return 100 * (o.Within / all), 100 * ((o.Within + o.Unsure) / all), 100 * (o.Shed / all)
}

// behindGateway adds the shed requests. A histogram may count tokens, or only the
// streamed answers, so its outcomes are first scaled to the requests that were served.
func (o Outcomes) behindGateway(traffic gateway.Traffic) Outcomes {
	switch {
	case traffic.Served == 0 && traffic.Shed > 0:
		return Outcomes{Shed: traffic.Shed}
	case traffic.Served == 0, o.All() == 0:
		return o
	default:
		return Outcomes{Shed: traffic.Shed}.Plus(o, traffic.Served/o.All())
	}
}

// LatencyGoal is an option that limits a latency, with the pods' histogram of that latency.
type LatencyGoal struct {
	Option string
	Limit  time.Duration
	Signal gpu.Signal
}

// IsForFirstToken reports whether the goal includes the wait at a gateway.
func (g LatencyGoal) IsForFirstToken() bool { return g.Signal == gpu.TimeToFirstToken }

// LatencyGoals returns those that the query's options give.
func (q Query) LatencyGoals() []LatencyGoal {
	goals := []LatencyGoal{{"ttft", q.FirstTokenTime, gpu.TimeToFirstToken}, {"tpot", q.TokenTime, gpu.TimePerToken}}
	return slices.DeleteFunc(goals, func(g LatencyGoal) bool { return g.Limit == 0 })
}

// Attainment is how the requests of a query's window fared against a goal. Its outcomes are per second.
type Attainment struct {
	LatencyGoal
	Outcomes
	// FromGateway is set if the gateway's histogram was read. Pods otherwise counts those whose histograms were.
	FromGateway bool
	Pods        int
	// CountsShed is set if a gateway tells what it has shed.
	CountsShed bool
	// Below and Above are the bounds, in seconds, between which the unsure requests lie.
	Below, Above float64
}

// IsMeasured is false if there is neither a histogram nor a shed request to go by.
func (a Attainment) IsMeasured() bool { return a.FromGateway || a.Pods > 0 || a.Shed > 0 }

func (a *Attainment) add(buckets window.Buckets) {
	below, above := boundsAround(buckets, a.Limit)
	if a.Above == 0 || below < a.Below {
		a.Below = below
	}
	a.Above = max(a.Above, above)
	a.Outcomes = a.Plus(OutcomesOf(buckets, a.Limit), 1)
}

// Attainment prefers the gateway's histogram, which includes the wait there. front is nil if there is no gateway.
func (a *Aggregator) Attainment(pods []*cluster.Pod, front *gateway.Front, q Query, goal LatencyGoal) Attainment {
	result := Attainment{LatencyGoal: goal}
	var traffic gateway.Traffic
	if front != nil {
		traffic = front.Read(&a.View, q.Window, 0)
		result.CountsShed = front.IsWhole(traffic) && front.Has(gpu.GatewayShed)
	}
	if front != nil && front.IsWhole(traffic) && goal.IsForFirstToken() {
		if buckets := front.FirstTokens(&a.View, q.Window, 0); buckets[math.Inf(1)] > 0 {
			result.FromGateway = true
			result.add(buckets)
		}
	}
	if !result.FromGateway {
		a.addPods(&result, pods, q)
	}
	if result.CountsShed {
		result.Outcomes = result.behindGateway(traffic)
	}
	return result
}

// addPods sorts each pod's observations by its own bounds, which a rollout may change.
func (a *Aggregator) addPods(result *Attainment, pods []*cluster.Pod, q Query) {
	for _, pod := range pods {
		found := a.View.Pod(attribution.PodScope{Pod: pod, Container: q.Container}, result.Signal)
		buckets := bucketsOf(measure.Read(found, q.Window, window.Mean, gpu.Max))
		if _, hasTotal := buckets[math.Inf(1)]; hasTotal {
			result.Pods++
			result.add(buckets)
		}
	}
}
