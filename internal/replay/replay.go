// Package replay runs the adapter's own aggregator and a model of the HPA in a
// closed loop with simulated pods, to show what an autoscaler would have done.
package replay

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/trace"
)

// Timings of the control loop, in seconds. Its three stages run out of step, as real ones do.
const (
	exporterPeriod = 30
	period         = 15
	pollPhase      = 5
	hpaPhase       = 10
)

// Terms are everything about a replay but the autoscaler's policy.
type Terms struct {
	ColdStart time.Duration
	// LateAfter is the wait from which a request's work counts as late.
	LateAfter time.Duration
	// Capacity is how many requests a pod runs at once. At 1, its busy time follows
	// its load. Above, it is a batching server that reads 100% with one request.
	Capacity int
	Min, Max int
}

// DefaultTerms are those of the published benchmark, for a server that does not batch.
func DefaultTerms() Terms {
	return Terms{ColdStart: 2 * time.Minute, LateAfter: 10 * time.Second, Capacity: 1, Min: 1, Max: 100}
}

// Policy is an HPA's metric and target.
type Policy struct {
	Metric string
	Window time.Duration
	Target float64
}

// Scenario is a trace as single requests. Every policy gets the same ones.
type Scenario struct {
	Terms
	Trace    *trace.Trace
	requests []trace.Request
	seed     uint64
}

// meanWork is the size of a request, in pod-seconds, where a trace gives only the load.
const meanWork = 2

// maxRequests bounds the memory that drawn requests take, to about a gigabyte.
const maxRequests = 30e6

// NewScenario draws random requests for a trace that lists none. The seed also shifts the exporters' clocks.
func NewScenario(t *trace.Trace, terms Terms, seed uint64) (*Scenario, error) {
	s := &Scenario{Terms: terms, Trace: t, requests: t.Requests, seed: seed}
	if s.requests != nil {
		return s, nil
	}
	if work := t.Mean() * float64(len(t.Load)); work > maxRequests*meanWork {
		return nil, fmt.Errorf("%.0f pod-hours of work are too many to simulate: replay a shorter span, or scale the load down", work/3600)
	}
	random := rand.New(rand.NewPCG(seed, 1))
	for second, load := range t.Load {
		for at := random.ExpFloat64() * meanWork / load; at < 1; at += random.ExpFloat64() * meanWork / load {
			s.requests = append(s.requests, trace.Request{At: float64(second) + at, Work: random.ExpFloat64() * meanWork})
		}
	}
	return s, nil
}

// Result is what a policy cost and how well it served.
type Result struct {
	Policy
	PodHours float64
	// Late is the share of all work that waited too long, from 0 to 1.
	Late   float64
	Events int
	// Timeline has a point for each HPA period.
	Timeline []Point
}

// Point is the state at one moment.
type Point struct {
	Replicas, Ready int
	// Backlog is the work waiting, in pod-seconds.
	Backlog float64
}

// Run replays the scenario under one policy. It starts at the size that keeps the first five minutes 70% busy.
func (s *Scenario) Run(policy Policy) Result {
	seconds := len(s.Trace.Load)
	replicas := max(s.Min, min(s.Max, int(math.Ceil(trace.Mean(s.Trace.Load[:min(seconds, 300)])/0.7))))
	f := newFleet(s, replicas)
	adapter := newAdapter(f, policy)
	controller := hpa.Controller{Min: s.Min, Max: s.Max}
	result := Result{Policy: policy}
	for now := range seconds {
		f.advance(now)
		switch now % period {
		case 0:
			adapter.scrape(now)
		case pollPhase:
			adapter.poll(now)
		case hpaPhase:
			if values := adapter.values(now); len(values) > 0 {
				seen := hpa.Pods{Replicas: len(f.pods), Values: values, Missing: len(f.pods) - len(values)}
				next := controller.Decide(time.Duration(now)*time.Second, len(f.pods), seen.Propose(policy.Target, hpa.Stock()).Replicas)
				if next != len(f.pods) {
					result.Events++
					f.resize(next, now)
				}
			}
			result.Timeline = append(result.Timeline, Point{Replicas: len(f.pods), Ready: f.ready, Backlog: max(0, f.backlog)})
		}
	}
	result.PodHours, result.Late = f.podSeconds/3600, f.lateShare(float64(seconds))
	return result
}
