package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// compareForecasts sets the forecast against two simpler ways to be ready: a lower target, and a longer scale-down window.
func compareForecasts(traces []recorded) {
	fmt.Println("| Load | Days | Pod-hours without | Late without | Pod-hours with | Late with | A lower target | A longer scale-down window |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, t := range traces {
		compareForecast(t)
	}
}

func compareForecast(t recorded) {
	terms := replay.DefaultTerms()
	terms.ColdStart = 10 * time.Minute
	s, err := replay.NewScenario(t.whole, terms, 0)
	exitOn(err)

	policies := replay.Grid(gpu.DemandMetric, []time.Duration{time.Minute}, []float64{70, 70, 60, 50, 70, 70})
	policies[1].Lead = forecast.DefaultLead
	policies[4].Behavior = hpa.WithScaleDownWindow(30 * time.Minute)
	policies[5].Behavior = hpa.WithScaleDownWindow(time.Hour)
	runs := make([]run, len(policies))
	onAllCores(len(policies), func(i int) { runs[i].judged = s.Run(policies[i]).Judged })
	without, with, lowerTargets, longerWindows := runs[0].judged, runs[1].judged, runs[2:4], runs[4:]

	lateAtSameCost := func(others []run) string {
		simpler := trial{runs: slices.Concat(runs[:1], others)}
		return percent(simpler.lateAt(max(with.Cost(), without.Cost())))
	}
	printRow(t.name, number(t.whole.Duration().Hours()/24, 0),
		number(without.PodSeconds/hour, 0), percent(without.Late()),
		number(with.PodSeconds/hour, 0), percent(with.Late()),
		lateAtSameCost(lowerTargets), lateAtSameCost(longerWindows))
}
