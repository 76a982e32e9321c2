package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// ours is the one setting of gpu_demand, on every load and server. It is what kubectl gpu autoscale writes.
var ours = onMetric(replay.Policy{Metric: gpu.DemandMetric, Window: time.Minute, Target: 70, Behavior: cooldowns})

// cooldowns scale up at the default speed, and down by one pod a minute.
var cooldowns = &hpa.Behavior{
	Up:   after(0),
	Down: hpa.Rules{Stabilization: 5 * time.Minute, Policies: []hpa.Policy{{Pods: 1, Period: time.Minute}}},
}

func onMetric(policies ...replay.Policy) []entry {
	var entries []entry
	for _, policy := range policies {
		entries = append(entries, func(s *replay.Scenario) replay.Result { return s.Run(policy) })
	}
	return entries
}

func (r rival) with(constants ...float64) []entry {
	var entries []entry
	for _, constant := range constants {
		entries = append(entries, func(s *replay.Scenario) replay.Result { return s.RunScaler(r.build(constant, s.Terms)) })
	}
	return entries
}

// oracles follow the latest work, or hold it for half an hour.
func oracles() []entry {
	var entries []entry
	for _, scrapes := range []int{1, 120} {
		build := func(utilization float64, terms replay.Terms) replay.Scaler {
			return newOracle(utilization, scrapes, terms)
		}
		entries = append(entries, rival{build: build}.with(0.45, 0.6, 0.75, 1, 2)...)
	}
	return entries
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func lateAt(scores []score, hours float64) string {
	best, ok := bestAt(scores, hours)
	if !ok {
		return "dearer"
	}
	return percent(best.late)
}

func (s score) latencies() string {
	return fmt.Sprintf("%.1f s, %.0f ms", s.firstToken, 1000*s.tokenTime)
}

func llmHeading() string {
	cells := []string{"Load", "Model", "Start", "Pod-hours", "Peak", "`gpu_demand`", "Its latency"}
	for _, r := range rivals {
		cells = append(cells, r.name)
	}
	cells = append(cells, "Exact work")
	return "| " + strings.Join(cells, " | ") + " |\n|---|---|" + strings.Repeat("--:|", len(cells)-2)
}

// compareLLM prints each rival's late work at gpu_demand's cost, and then its late work and cost as shipped.
func compareLLM(c *contest) {
	us := c.scores(ours...)[0]
	cells := []string{
		c.load, c.server, fmt.Sprintf("%.0f min", c.terms.ColdStart.Minutes()),
		fmt.Sprintf("%.1f", us.hours), fmt.Sprint(us.peak), percent(us.late), us.latencies(),
	}
	for _, r := range rivals {
		cells = append(cells, describeRival(c.tune(r, us.hours), us))
	}
	printRow(append(cells, lateAt(c.scores(oracles()...), us.hours))...)
}

// describeRival takes the shipped setting's score first.
func describeRival(scores []score, us score) string {
	tuned := lateAt(scores, us.hours)
	shipped := fmt.Sprintf("%s at %.1fx", percent(scores[0].late), scores[0].hours/us.hours)
	if best, ok := bestAt(scores, us.hours); ok && *detail {
		tuned += ", " + best.latencies()
	}
	if *detail {
		shipped += ", " + scores[0].latencies()
	}
	return fmt.Sprintf("%s (%s)", tuned, shipped)
}

const plainHeading = "| Load | Pod-hours | Peak | `gpu_demand` | Utilization | Queue | Fixed size |\n|---|--:|--:|--:|--:|--:|--:|"

// comparePlain prints the late work of the adapter's other metrics, and of a fixed size, at gpu_demand's cost. All have the same cooldowns.
func comparePlain(c *contest) {
	utilization := replay.Grid(gpu.UtilizationMetric, replay.Windows(), []float64{20, 35, 50, 60, 70, 80, 90})
	queue := replay.Grid(gpu.WaitingMetric, replay.Windows(), []float64{0.1, 1, 8, 64})
	for _, policies := range [][]replay.Policy{utilization, queue} {
		for i := range policies {
			policies[i].Behavior = cooldowns
		}
	}
	us := c.scores(ours...)[0]
	meanSize := float64(int(us.hours / c.scenarios[0].Trace.Duration().Hours()))
	fixed := rival{build: func(size float64, _ replay.Terms) replay.Scaler { return fixedSize(size) }}

	var others []string
	for _, entries := range [][]entry{onMetric(utilization...), onMetric(queue...), fixed.with(meanSize, meanSize+1)} {
		others = append(others, lateAt(c.scores(entries...), us.hours))
	}
	printRow(slices.Concat([]string{c.load, fmt.Sprintf("%.1f", us.hours), fmt.Sprint(us.peak), percent(us.late)}, others)...)
}

// fixedSize does not scale, after its first second.
type fixedSize int

func (size fixedSize) Scale(int, *replay.Fleet) int { return int(size) }
