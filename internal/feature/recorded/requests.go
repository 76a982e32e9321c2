package recorded

import (
	"math"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const (
	// smallRequest, in pod-seconds, is the size below which chance makes no queue that an autoscaler would notice.
	smallRequest = 0.25
	// fewestJitters are enough for a median.
	fewestJitters = 10
	// medianSquare is that of a normal variable with a variance of 1.
	medianSquare = 0.455
)

// workByRate is the pod-seconds in a request, by the server's count of them. It is infinite if there is none.
func (p *Past) workByRate(r *record) float64 {
	var busy, requests float64
	first := slices.IndexFunc(r.sources, func(s recordedSource) bool { return s.Signal == gpu.Finished })
	if first < 0 {
		return math.Inf(1)
	}
	for n, step := range p.Steps {
		busy += min(step.Pods, step.Load.High)
		for _, s := range r.sources[first].series {
			if rate, exists := s.values.at(n); exists {
				requests += rate
			}
		}
	}
	if requests == 0 {
		return math.Inf(1)
	}
	return busy / requests
}

// workByJitter is the most pod-seconds that a request can have, given how little the load strays from its trend.
// Random requests of a mean size w give a step's load a variance of 2 x w x load / step. It is infinite if too few steps show that.
func (p *Past) workByJitter() float64 {
	var sizes []float64
	for n := 1; n < len(p.Steps)-1; n++ {
		before, step, after := p.Steps[n-1], p.Steps[n], p.Steps[n+1]
		if step.IsUnknown || step.IsSaturated || step.Load.High == 0 {
			continue // these are flat with requests of any size
		}
		bend := before.Load.High - 2*step.Load.High + after.Load.High
		variance := bend * bend / 6 // a bend has six times the variance of a step
		sizes = append(sizes, variance*p.Step.Seconds()/(2*step.Load.High))
	}
	if len(sizes) < fewestJitters {
		return math.Inf(1)
	}
	slices.Sort(sizes)
	return sizes[len(sizes)/2] / medianSquare
}
