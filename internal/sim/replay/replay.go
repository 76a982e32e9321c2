// Package replay runs the adapter's own core and a model of the HPA in a
// closed loop with simulated pods, to show what an autoscaler would have done.
package replay

import (
	"fmt"
	"math"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

// Terms are everything about a replay but the autoscaler's policy.
type Terms struct {
	ColdStart time.Duration
	// LateAfter is the wait for a first token from which a request's work counts as late.
	LateAfter time.Duration
	Server    servermodel.Spec
	// HasSmallRequests makes the load of a server that does not batch an even flow, since chance evens out over many requests.
	HasSmallRequests bool
	// GatewayTimeout, if it is not 0, puts the queue into an endpoint picker, which holds a request for so long.
	GatewayTimeout time.Duration
	// TellsCapacity gives gpu_demand the server's MaxBatch as its capacity option.
	TellsCapacity bool
	Min, Max      int
	// FirstSize, if it is not 0, is the number of pods at the start.
	FirstSize int
	// Patience, if it is not 0, is how long a client waits in a queue before it gives up.
	Patience time.Duration
	// Goals judge each request. They are not told to any autoscaler.
	Goals Goals
	// WarmUp is the first part of the trace, which Result.Judged leaves out.
	WarmUp time.Duration
	// Drift changes the work in a request, from the end of the WarmUp.
	Drift Drift
}

// DefaultTerms are for a server that does not batch.
func DefaultTerms() Terms {
	return Terms{ColdStart: 2 * time.Minute, LateAfter: 10 * time.Second, Server: servermodel.Plain(), Min: 1, Max: 100}
}

func (t Terms) flowsEvenly() bool { return t.HasSmallRequests && !t.Server.Batches() }

// Policy is an HPA's metric and target.
type Policy struct {
	Metric string
	Window time.Duration
	Target float64
	// FirstTokenTime and TokenTime are the ttft and tpot options, or 0.
	FirstTokenTime, TokenTime time.Duration
	// Behavior is nil for an HPA that has none.
	Behavior *hpa.Behavior
	// Tolerance is nil for the stock one.
	Tolerance *hpa.Tolerance
	// Lead, if it is not 0, adds the forecast as a second metric.
	Lead time.Duration
}

// Scaler is any autoscaler. It is asked each second for the size that the fleet should have.
type Scaler interface {
	Scale(now int, f *Fleet) int
}

// Scenario is a trace on one kind of server. Every policy gets the same requests.
type Scenario struct {
	Terms
	Trace *trace.Trace
	seed  uint64
}

// maxWork, in pod-seconds, bounds the time that a replay takes.
const maxWork = 60e6

// NewScenario takes a seed for the random requests, and for the exporters' clocks.
func NewScenario(t *trace.Trace, terms Terms, seed uint64) (*Scenario, error) {
	if work := t.Mean() * float64(len(t.Load)); work > maxWork {
		return nil, fmt.Errorf("%.0f pod-hours of work are too many to simulate: replay a shorter span, or scale the load down", work/3600)
	}
	return &Scenario{Terms: terms, Trace: t, seed: seed}, nil
}

// Result is what a policy cost and how well it served.
type Result struct {
	Policy
	PodHours float64
	// Late is the share of all work that waited too long, from 0 to 1.
	Late float64
	// FirstToken and TokenTime are the 90th percentiles, in seconds.
	FirstToken, TokenTime float64
	Events                int
	// WarmUp and Judged split the replay at the end of Terms.WarmUp. The fields above cover both.
	WarmUp, Judged Tally
	// Timeline has a point for each HPA period.
	Timeline []Point
}

// Point is the state at one moment.
type Point struct {
	Replicas, Ready int
	// Backlog is the work waiting, in pod-seconds.
	Backlog float64
}

// Run replays the scenario under a stock HPA on one of the adapter's metrics.
func (s *Scenario) Run(policy Policy) Result {
	result := s.RunScaler(newAdapter(s.Terms, policy))
	result.Policy = policy
	return result
}

// RunScaler replays the scenario under any autoscaler.
func (s *Scenario) RunScaler(scaler Scaler) Result {
	fleet := newFleet(s.Terms, s.firstSize(), s.seed)
	arrivals := newArrivals(s.Trace, s.Terms, s.seed)
	var result Result
	for second := range s.Trace.Load {
		now := second + 1
		if s.Drift.Slowdown > 0 && second == int(s.WarmUp.Seconds()) {
			fleet.rollOut(s.Server.Faster(1/s.Drift.Slowdown), second)
		}
		fleet.advance(now, arrivals.in(second))
		if next := s.withinLimits(scaler.Scale(now, fleet)); next != fleet.Replicas() {
			result.Events++
			fleet.resize(next, now)
		}
		if now%Period == HPAPhase {
			result.Timeline = append(result.Timeline, Point{Replicas: fleet.Replicas(), Ready: len(fleet.servers), Backlog: fleet.backlog()})
		}
	}
	fleet.end(len(s.Trace.Load))
	result.WarmUp, result.Judged = fleet.ledger.warmUp, fleet.ledger.judged
	result.PodHours = fleet.ledger.total().PodSeconds / 3600
	result.Late = fleet.ledger.total().Late()
	firstToken, tokenTime := fleet.Latencies()
	result.FirstToken, _ = firstToken.Buckets().Quantile(0.9)
	result.TokenTime, _ = tokenTime.Buckets().Quantile(0.9)
	return result
}

// firstSize keeps the first five minutes at the usual target, unless the terms give a size.
func (s *Scenario) firstSize() int {
	if s.FirstSize > 0 {
		return s.withinLimits(s.FirstSize)
	}
	opening := s.Trace.Load[:min(len(s.Trace.Load), 300)]
	return s.withinLimits(int(math.Ceil(trace.Mean(opening) / hpa.UsualLoad)))
}

func (s *Scenario) withinLimits(replicas int) int { return max(s.Min, min(s.Max, replicas)) }
