package replay

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Grid returns every combination of a metric's windows and targets.
func Grid(metric string, windows []time.Duration, targets []float64) []Policy {
	var policies []Policy
	for _, window := range windows {
		for _, target := range targets {
			policies = append(policies, Policy{Metric: metric, Window: window, Target: target})
		}
	}
	return policies
}

// Windows are the ones worth trying with readings every 30 s.
func Windows() []time.Duration {
	return []time.Duration{30 * time.Second, time.Minute, 5 * time.Minute}
}

// Targets are the ones worth trying for a metric.
func Targets(metric string) []float64 {
	if metric == gpu.WaitingMetric {
		return []float64{0.5, 2, 8, 32}
	}
	return []float64{40, 55, 70, 80, 90}
}

// RunAll replays each policy, on all cores. It calls progress after each, one call at a time.
func (s *Scenario) RunAll(ctx context.Context, policies []Policy, progress func(done int)) ([]Result, error) {
	results := make([]Result, len(policies))
	var workers sync.WaitGroup
	var mu sync.Mutex
	done, cores := 0, make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, policy := range policies {
		if ctx.Err() != nil {
			break
		}
		cores <- struct{}{}
		workers.Go(func() {
			results[i] = s.Run(policy)
			<-cores
			mu.Lock()
			defer mu.Unlock()
			done++
			progress(done)
		})
	}
	workers.Wait()
	return results, ctx.Err()
}

// Frontier keeps the results that no other beats on both cost and lateness, the cheapest first.
func Frontier(results []Result) []Result {
	var frontier []Result
	for _, r := range slices.SortedStableFunc(slices.Values(results), func(a, b Result) int {
		return cmp.Or(cmp.Compare(a.PodHours, b.PodHours), cmp.Compare(a.Late, b.Late))
	}) {
		if len(frontier) == 0 || r.Late < frontier[len(frontier)-1].Late {
			frontier = append(frontier, r)
		}
	}
	return frontier
}

// Recommend picks the cheapest result that is late enough rarely. If none is,
// it picks the least late, and met is false.
func Recommend(results []Result, maxLate float64) (best Result, met bool) {
	for _, best = range Frontier(results) {
		if best.Late <= maxLate {
			return best, true
		}
	}
	return best, false
}
