package rollup

import (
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

// LatencyGoal is an option that limits a latency, with the pods' histogram of that latency.
type LatencyGoal struct {
	Option string
	Limit  time.Duration
	Signal gpu.Signal
}

// IsForFirstToken reports whether the goal includes the wait at a gateway.
func (g LatencyGoal) IsForFirstToken() bool { return g.Signal == gpu.TimeToFirstToken }

// LatencyGoals returns the goals that the query's options give.
func (q Query) LatencyGoals() []LatencyGoal {
	goals := []LatencyGoal{{"ttft", q.FirstTokenTime, gpu.TimeToFirstToken}, {"tpot", q.TokenTime, gpu.TimePerToken}}
	return slices.DeleteFunc(goals, func(g LatencyGoal) bool { return g.Limit == 0 })
}

// Attainment is how the requests of a query's window fared against a goal. Its outcomes are per second.
type Attainment struct {
	LatencyGoal
	Outcomes
	// FromGateway is set if the gateway's histogram was read.
	FromGateway bool
	// Pods counts the pods whose histograms were read instead.
	Pods int
	// CountsShed is set if a gateway tells what it has shed.
	CountsShed bool
	// Below and Above are the bounds, in seconds, between which the unsure requests lie.
	Below, Above float64
}

// IsMeasured is false if there is neither a histogram nor a shed request to go by.
func (a Attainment) IsMeasured() bool { return a.FromGateway || a.Pods > 0 || a.Shed > 0 }

func (a *Attainment) add(buckets window.Buckets) {
	below, above := boundsAround(buckets, a.Limit)
	isFirstHistogram := a.Above == 0
	if isFirstHistogram || below < a.Below {
		a.Below = below
	}
	a.Above = max(a.Above, above)
	a.Outcomes = a.Plus(OutcomesOf(buckets, a.Limit), 1)
}

// Attainment prefers the gateway's histogram, which includes the wait there. front is nil if there is no gateway.
func (a *Aggregator) Attainment(pods []*cluster.Pod, front *gateway.Front, q Query, goal LatencyGoal) Attainment {
	result := Attainment{LatencyGoal: goal}
	var traffic gateway.Traffic
	seesWholeGateway := false
	if front != nil {
		traffic = front.Read(&a.View, q.Window, 0)
		seesWholeGateway = front.IsWhole(traffic)
	}
	if seesWholeGateway && goal.IsForFirstToken() {
		a.addGateway(&result, front, q)
	}
	if !result.FromGateway {
		a.addPods(&result, pods, q)
	}
	result.CountsShed = seesWholeGateway && front.Has(gpu.GatewayShed)
	if result.CountsShed {
		result.Outcomes = result.behindGateway(traffic)
	}
	return result
}

// addGateway adds nothing if the gateway has timed no request.
func (a *Aggregator) addGateway(result *Attainment, front *gateway.Front, q Query) {
	buckets := front.FirstTokens(&a.View, q.Window, 0)
	if timed := buckets[math.Inf(1)]; timed > 0 {
		result.FromGateway = true
		result.add(buckets)
	}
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
