// Command replaybench compares gpu_demand with two baselines, in simulation.
//
// usage: replaybench TRACE...
package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const (
	meanPods = 10
	batch    = 16
	seeds    = 3
)

// The one setting of gpu_demand, and all that the baselines may choose from.
var (
	demand      = replay.Policy{Metric: gpu.DemandMetric, Window: time.Minute, Target: 70}
	utilization = replay.Grid(gpu.UtilizationMetric, replay.Windows(), []float64{20, 30, 40, 45, 50, 55, 60, 65, 70, 75, 80, 85, 90, 95})
	queue       = replay.Grid(gpu.WaitingMetric, replay.Windows(), []float64{0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128})
)

type load struct {
	name string
	*trace.Trace
}

func main() {
	loads, err := readLoads(os.Args[1:])
	exitOn(err)
	fmt.Println("| Load | Server | GPU-hours | `gpu_demand` | Utilization | Queue | Fixed size |\n|---|---|--:|--:|--:|--:|--:|")
	for _, l := range loads {
		compare(l, "plain", 1)
		compare(l, "batching", batch)
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func readLoads(paths []string) ([]load, error) {
	// 48 of 60 minutes at 12 and the rest at 2 make a mean of 10.
	step, err := trace.FromSteps([]trace.Reading{{At: 0, Load: 2}, {At: 360, Load: 12}, {At: 3240, Load: 2}, {At: 3599, Load: 2}})
	if err != nil {
		return nil, err
	}
	loads := []load{{"step", step}}
	for _, path := range paths {
		t, err := trace.ReadFile(path)
		if err != nil {
			return nil, err
		}
		t.ScaleTo(meanPods)
		loads = append(loads, load{filepath.Base(path), t})
	}
	return loads, nil
}

// compare prints the late work of each policy at gpu_demand's GPU-hours.
func compare(l load, server string, capacity int) {
	terms := replay.DefaultTerms()
	terms.Capacity = capacity
	results := average(l, terms, slices.Concat([]replay.Policy{demand}, utilization, queue))
	ours := results[0]

	var fixed []replay.Result
	for below := int(ours.PodHours / l.Duration().Hours()); len(fixed) < 2; below++ {
		terms.Min, terms.Max = below, below
		fixed = append(fixed, average(l, terms, utilization[:1])...)
	}
	fmt.Printf("| %s | %s | %.1f | %.1f%% | %s | %s | %s |\n", l.name, server, ours.PodHours, 100*ours.Late,
		lateAt(results[1:1+len(utilization)], ours.PodHours), lateAt(results[1+len(utilization):], ours.PodHours), lateAt(fixed, ours.PodHours))
}

func average(l load, terms replay.Terms, policies []replay.Policy) []replay.Result {
	means := make([]replay.Result, len(policies))
	for seed := range uint64(seeds) {
		scenario, err := replay.NewScenario(l.Trace, terms, seed)
		exitOn(err)
		results, err := scenario.RunAll(context.Background(), policies, func(int) {})
		exitOn(err)
		for i, r := range results {
			means[i].PodHours += r.PodHours / seeds
			means[i].Late += r.Late / seeds
		}
	}
	return means
}

// lateAt gives a baseline the benefit of every doubt: the best of its settings
// that cost no more, or of any straight line from one of those to a dearer one.
func lateAt(results []replay.Result, hours float64) string {
	best := math.Inf(1)
	for _, cheap := range results {
		if cheap.PodHours > hours {
			continue
		}
		best = min(best, cheap.Late)
		for _, dear := range results {
			if dear.PodHours > hours {
				best = min(best, cheap.Late+(dear.Late-cheap.Late)*(hours-cheap.PodHours)/(dear.PodHours-cheap.PodHours))
			}
		}
	}
	if math.IsInf(best, 1) {
		return "always dearer"
	}
	return fmt.Sprintf("%.1f%%", 100*best)
}
