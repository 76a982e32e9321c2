package replay

import (
	"slices"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// stopwatch notes the second at which the size first rises after a step.
type stopwatch struct {
	Scaler
	step, rise int
}

func (s *stopwatch) Scale(now int, f *Fleet) int {
	next := s.Scaler.Scale(now, f)
	if now > s.step && s.rise == 0 && next > f.Replicas() {
		s.rise = now
	}
	return next
}

// The load jumps from 2 pods to 12, at each moment between two scrapes.
func TestReactionToAStep(t *testing.T) {
	for _, test := range []struct {
		server, metric string
		most           int
	}{{"large", gpu.DemandMetric, 45}, {"plain", gpu.DemandMetric, 45}, {"plain", gpu.UtilizationMetric, 120}} {
		terms := DefaultTerms()
		terms.Server, terms.Min = servers[test.server], 4
		var delays []int
		for step := 300; step < 300+Period; step++ {
			s := scenario(t, terms, trace.Reading{Load: 2}, trace.Reading{At: float64(step), Load: 12}, trace.Reading{At: 450, Load: 12})
			s.Trace.Load = s.Trace.Load[:step+test.most]
			watch := &stopwatch{Scaler: newAdapter(terms, Policy{Metric: test.metric, Window: time.Minute, Target: 70}), step: step}
			s.RunScaler(watch)
			delays = append(delays, watch.rise-step)
		}
		t.Logf("%s on the %s server: %d to %d s", test.metric, test.server, slices.Min(delays), slices.Max(delays))
		if slices.Min(delays) < 0 {
			t.Errorf("it did not always add a pod within %d s: %v", test.most, delays)
		}
	}
}
