package main

import (
	"fmt"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// rival is another way to scale. It has one constant to tune.
type rival struct {
	name string
	play func(constant float64) replay.Result
	// tried are the first constants. shipped is the one of them that it comes with, or 0.
	tried   []float64
	shipped float64
	// isWhole is set if the constant is a number of pods.
	isWhole bool
}

const fixedName = "Fixed size"

// rivalsFor takes our result for its HPA behavior, which some rivals borrow, and for the scale of the constants.
func rivalsFor(s *replay.Scenario, ours replay.Result) []rival {
	most := float64(s.Max)
	fixed := rival{
		name:    fixedName,
		play:    func(size float64) replay.Result { return s.RunScaler(fixedSize(size)) },
		tried:   times(most, 0.25, 0.5, 0.7, 1),
		isWhole: true,
	}
	if !s.Server.Batches() {
		return append(otherMetrics(s, ours.Behavior), fixed)
	}
	return append(llmRivals(s, ours), fixed)
}

func llmRivals(s *replay.Scenario, ours replay.Result) []rival {
	modelled := func(name string, build func(float64, replay.Terms) replay.Scaler, shipped float64, tried []float64) rival {
		play := func(constant float64) replay.Result { return s.RunScaler(build(constant, s.Terms)) }
		return rival{name: name, play: play, shipped: shipped, tried: tried}
	}
	stock := hpa.WithScaleDownWindow(5 * time.Minute)
	knativeLimit := 0.7 * float64(s.Server.MaxBatch)
	inFlight := []float64{2, 8, 16, knativeLimit, 120}
	rates := times(ours.Judged.Requests/ours.Judged.Work, 0.2, 0.45, 0.7, 1, 1.8)
	return []rival{
		modelled("llm-d", onInFlight(&hpa.Behavior{Up: after(5 * time.Minute), Down: after(5 * time.Minute)}), 16, inFlight),
		modelled("llm-d guarded", newGuardedQueue, 16, inFlight),
		modelled("llm-d latency", newLatency, 1, []float64{0.6, 1, 1.5, 2.2, 3.3}),
		modelled("Knative", newKnative, knativeLimit, inFlight),
		modelled("Knative rps", newKnativeOnRate, 0, rates),
		modelled("Ray Serve", newRay, 2, inFlight),
		modelled("KEDA rate", onRate(stock), 0, rates),
		modelled("Rate with our behavior", onRate(ours.Behavior), 0, rates),
		modelled("In flight with our behavior", onInFlight(ours.Behavior), 0, inFlight),
	}
}

// otherMetrics are the adapter's own, under the same behavior as gpu_demand.
func otherMetrics(s *replay.Scenario, behavior *hpa.Behavior) []rival {
	var rivals []rival
	for _, window := range []time.Duration{30 * time.Second, 5 * time.Minute} {
		on := func(name, metric string, tried ...float64) rival {
			return rival{name: fmt.Sprintf("%s over %.0f s", name, window.Seconds()), tried: tried, play: func(target float64) replay.Result {
				return s.Run(replay.Policy{Metric: metric, Window: window, Target: target, Behavior: behavior})
			}}
		}
		rivals = append(rivals, on("Utilization", gpu.UtilizationMetric, 25, 55, 88), on("Queue", gpu.WaitingMetric, 0.05, 0.5, 8))
	}
	return rivals
}

func times(unit float64, factors ...float64) []float64 {
	for i := range factors {
		factors[i] *= unit
	}
	return factors
}
