package offered_test

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// oneStepPod takes 25 ms for each request. At a load of 0.75, three are inside on average.
func oneStepPod(load float64) string {
	return line("vllm:num_requests_running{+web}", always(0)) + line("vllm:num_requests_waiting{+web}", always(0)) +
		line("vllm:inter_token_latency_seconds_sum{+web}", always(0)) +
		line("vllm:request_success_total{+web}", rising(load/0.025)) +
		line("vllm:time_to_first_token_seconds_sum{+web}", rising(load/(1-load)))
}

func TestAGoalLowersWhatAPodCanDo(t *testing.T) {
	// In such a queue, 95% wait under 3 x 25 ms / (1 - load). That is 250 ms at a load of 0.7.
	checkLoads(t, map[string]loads{
		"just at the goal":   {series: oneStepPod(0.7), want: map[string]float64{demand + " ttft=250ms": 100}},
		"at half that load":  {series: oneStepPod(0.35), want: map[string]float64{demand + " ttft=250ms": 50}},
		"a higher share":     {series: oneStepPod(0.54), want: map[string]float64{demand + " ttft=250ms,percentile=99": 100}},
		"an easy goal":       {series: oneStepPod(0.7), want: map[string]float64{demand + " ttft=1m": 70}},
		"at most twice":      {series: oneStepPod(0.7), want: map[string]float64{demand + " ttft=80ms": 140}},
		"barely in reach":    {series: oneStepPod(0.7), want: map[string]float64{demand + " ttft=26ms": 73}},
		"beyond an idle pod": {series: oneStepPod(0.7), want: map[string]float64{demand + " ttft=20ms": 70}},
	})
}

func chatPod(e engine) string {
	return e.String() + e.counter("vllm:request_success_total", func(batch float64) float64 { return e.tokensPerSecond(batch) / 200 }) +
		e.counter("vllm:time_to_first_token_seconds_sum", func(batch float64) float64 { return batch / 100 })
}

func TestAGoalKeepsRoomInASmallBatch(t *testing.T) {
	w := scene.Scenario{Series: chatPod(steady("web", 8))}.Build(t)
	usable := func(options string) float64 { return w.Read(t, demand+" "+options).Capacity.Goal.Usable }
	small, large, patient := usable("capacity=16,ttft=1s"), usable("capacity=256,ttft=1s"), usable("capacity=16,ttft=1m")
	if small > 0.75 || large < 0.85 || patient < 0.95 {
		t.Errorf("a pod may be %.2f full with 16 places, %.2f with 256, and %.2f with 16 and a minute to wait", small, large, patient)
	}
}

func TestAWaitForRoomDoesNotMakeAGoalUnreachable(t *testing.T) {
	e := steady("web", 8).with(func(e *engine) {
		e.batches = append(e.batches, 16, 16, 16, 16, 16, 16, 16, 16)
		e.waiting = queuedAt(16)
	})
	series := e.String() + e.counter("vllm:request_success_total", always(2)) +
		e.counter("vllm:time_to_first_token_seconds_sum", func(batch float64) float64 { return 0.2 + 5*e.waiting(batch) })
	goal := scene.Scenario{Series: series}.Build(t).Read(t, demand+" ttft=1s").Capacity.Goal
	if goal.Alone > 0.1 || goal.Alone == 0 {
		t.Errorf("a first token takes %.2f s alone, want under the 0.1 s of the calm time", goal.Alone)
	}
}

func TestAWaitInTheGatewayThatBreaksTheGoalAddsMore(t *testing.T) {
	series := fullPod() + picker("epp", 0, rising(20))
	checkBehind(t, map[string]behind{
		"it waits 20 minutes":  {pods: scene.Siblings("web"), series: series, question: "gpu_demand capacity=64,ttft=2s", want: "450"},
		"and may wait an hour": {pods: scene.Siblings("web"), series: series, question: "gpu_demand capacity=64,ttft=1h", want: "350"},
	})
}
