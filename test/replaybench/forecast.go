package main

import (
	"fmt"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// compareForecasts sets the forecast against two simpler ways to be ready: a lower target, and a longer scale-down window.
func compareForecasts(loads []load) {
	fmt.Println("| Load | Days | Pod-hours without | Late without | Pod-hours with | Late with | A lower target | A longer scale-down window |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, l := range loads {
		compareForecast(newContest(l, "plain", servermodel.Plain(), 10*time.Minute))
	}
}

func compareForecast(c *contest) {
	plain := replay.Policy{Metric: gpu.DemandMetric, Window: time.Minute, Target: 70}
	forecasting := plain
	forecasting.Lead = forecast.DefaultLead
	both := c.scores(onMetric(plain, forecasting)...)
	without, with := both[0], both[1]

	lowerTargets := replay.Grid(plain.Metric, []time.Duration{plain.Window}, []float64{60, 50})
	var longerWindows []replay.Policy
	for _, window := range []time.Duration{30 * time.Minute, time.Hour} {
		waiting := plain
		waiting.Behavior = hpa.WithScaleDownWindow(window)
		longerWindows = append(longerWindows, waiting)
	}
	lateAtSameCost := func(policies []replay.Policy) string {
		return lateAt(append(c.scores(onMetric(policies...)...), without), max(with.hours, without.hours))
	}

	days := c.scenarios[0].Trace.Duration().Hours() / 24
	printRow(c.load, fmt.Sprintf("%.0f", days),
		fmt.Sprintf("%.0f", without.hours), percent(without.late),
		fmt.Sprintf("%.0f", with.hours), percent(with.late),
		lateAtSameCost(lowerTargets), lateAtSameCost(longerWindows))
}
