package main

import (
	"math"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
)

func tally(cost, missed float64) replay.Tally {
	return replay.Tally{PodSeconds: cost, Work: 1, LateWork: missed, Requests: 1, Missed: missed}
}

// This rival meets the goals up to a constant of 20, where it costs 1.5. With a high one it swings, and costs more again.
func TestTuningFindsTheCheapestConstantThatAttains(t *testing.T) {
	swinging := trial{rival: rival{tried: []float64{4, 16, 32, 80}, play: func(constant float64) replay.Result {
		if constant > 20 {
			return replay.Result{Judged: tally(constant/10, 0.5)}
		}
		return replay.Result{Judged: tally(30/constant, 0)}
	}}}
	swinging.tune(outcome{ours: replay.Result{Judged: tally(1.6, 0)}})
	if got := swinging.costAt(1); got < 1.5 || got > 1.6 {
		t.Errorf("it costs %.2f, want just over 1.5", got)
	}
}

func TestARivalGetsTheLineBetweenTwoRuns(t *testing.T) {
	two := trial{runs: []run{{judged: tally(1, 0.3)}, {judged: tally(2, 0.1)}}}
	if late, cost := two.lateAt(1.5), two.costAt(0.8); math.Abs(late-0.2) > 0.01 || math.Abs(cost-1.5) > 0.01 {
		t.Errorf("got %.2f late and a cost of %.2f, want 0.2 and 1.5", late, cost)
	}
	if !math.IsInf(two.lateAt(0.9), 1) || !math.IsInf(two.costAt(0.95), 1) {
		t.Error("it was credited with more than any run did")
	}
}
