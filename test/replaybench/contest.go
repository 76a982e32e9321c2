package main

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/sizing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// contest is one load under one set of terms.
type contest struct {
	load
	terms              replay.Terms
	isTooLongForRivals bool
}

// outcome is how gpu_demand did, and each rival with all the constants that were tried.
type outcome struct {
	contest
	ours   replay.Result
	rivals []*trial
}

// scenario caps the size at twice the work of the busiest minute, unless the terms have a cap.
func (c contest) scenario() *replay.Scenario {
	s, err := replay.NewScenario(c.trace, c.terms, 1)
	exitOn(err)
	if s.Max == 0 {
		s.Max = 100
		var meter workMeter
		s.RunScaler(&meter)
		s.Max = max(1, int(math.Round(2*meter.busiest)))
	}
	return s
}

// workMeter finds the work of the busiest minute, in pods. The trace does not show it, if the requests drift.
type workMeter struct{ before, busiest float64 }

func (m *workMeter) Scale(now int, f *replay.Fleet) int {
	if now%minute == 0 {
		m.busiest = max(m.busiest, (f.Offered()-m.before)/minute)
		m.before = f.Offered()
	}
	return roundUp(m.busiest)
}

// advised is the one setting of gpu_demand: what the sizing rule makes of the history, with the goals as options.
func (c contest) advised() replay.Policy {
	policy := replay.Policy{Metric: gpu.DemandMetric, Window: time.Minute}
	if c.terms.Server.Batches() {
		policy.FirstTokenTime, policy.TokenTime = c.terms.Goals.FirstToken, c.terms.Goals.TokenTime
	}
	facts := sizing.Facts{StartTime: c.terms.ColdStart, Step: time.Minute, HasGoals: policy.FirstTokenTime > 0, HasTolerance: true}
	facts.HasTokenTime = policy.TokenTime > 0
	for seconds := range slices.Chunk(c.history, minute) {
		facts.Load = append(facts.Load, trace.Mean(seconds))
	}
	advice := sizing.Advise(facts)
	policy.Target, policy.Behavior, policy.Tolerance = advice.Target, &advice.Behavior, advice.Tolerance
	return policy
}

func (c contest) hold(withRivals bool) outcome {
	s := c.scenario()
	c.terms = s.Terms
	o := outcome{contest: c, ours: s.Run(c.advised())}
	if !withRivals || c.isTooLongForRivals {
		return o
	}
	for _, r := range rivalsFor(s, o.ours) {
		o.rivals = append(o.rivals, &trial{rival: r})
	}
	onAllCores(len(o.rivals), func(i int) { o.rivals[i].tune(o) })
	return o
}

// drifts reports whether a constant that was tuned on the warm-up can go stale.
func (c contest) drifts() bool { return c.terms.Drift != replay.Drift{} }

func onAllCores(count int, do func(i int)) {
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i := range count {
		cores <- struct{}{}
		running.Go(func() {
			do(i)
			<-cores
		})
	}
	running.Wait()
}
