package offered_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

const of64 = demand + " capacity=64"

func TestEachServersSeriesGiveItsLoad(t *testing.T) {
	cases := map[string]loads{}
	for server, n := range map[string]names{
		"vLLM":         vllm,
		"older vLLM":   {vllm.running, vllm.waiting, vllm.tokens, "vllm:time_per_output_token_seconds_sum"},
		"SGLang":       {"sglang:num_running_reqs", "sglang:num_queue_reqs", "sglang:inter_token_latency_seconds_count", "sglang:inter_token_latency_seconds_sum"},
		"TGI":          {"tgi_batch_current_size", "tgi_queue_size", "tgi_request_generated_tokens_sum", "tgi_request_inference_duration_sum"},
		"TensorRT-LLM": {"trtllm_num_requests_running", "trtllm_num_requests_waiting", "trtllm_generation_tokens_total", "trtllm_request_decode_time_seconds_sum"},
		"NIM":          {"num_requests_running", "num_requests_waiting", "generation_tokens_total", "e2e_request_latency_seconds_sum"},
		"llama.cpp":    {"llamacpp:requests_processing", "llamacpp:requests_deferred", "llamacpp:tokens_predicted_total", "llamacpp:tokens_predicted_seconds_total"},
	} {
		for batch, want := range map[float64]float64{8: 30, 32: 75} {
			e := steady("web", batch).with(func(e *engine) { e.names = n })
			cases[fmt.Sprint(server, " with ", batch)] = loads{series: e.String(), want: map[string]float64{of64: want}}
		}
	}
	checkLoads(t, cases)
}

func TestWhatLimitsTheBatch(t *testing.T) {
	eight := steady("web", 8)
	arguments := scene.Pods{"web": scene.Edit(func(pod *corev1.Pod) { pod.Spec.Containers[0].Args = []string{"--max-num-seqs=16"} })}
	of128 := scene.Pods{"web": scene.Edit(func(pod *corev1.Pod) { pod.Spec.Containers[0].Args = []string{"--max-num-seqs=128"} })}
	cache := func(shared, each float64) string {
		return eight.gauge("vllm:kv_cache_usage_perc", func(batch float64) float64 { return shared + each*batch })
	}
	blip := eight.with(func(e *engine) {
		e.batches = append([]float64{8, 8, 12}, e.batches...)
		e.waiting = func(batch float64) float64 { return queuedAt(12)(batch) / 5 }
	})
	oneFullRank := lines(onceFull("web").with(func(e *engine) { e.labels += ",engine=0" }), eight.with(func(e *engine) { e.labels += ",engine=1" }))
	var fourRanks string
	for rank := range 4 {
		fourRanks += steady("web", 32).with(func(e *engine) { e.labels += fmt.Sprint(",engine=", rank) }).String()
	}
	checkLoads(t, map[string]loads{
		"a latency target": {series: eight.String(), want: map[string]float64{
			of64 + ",tpot=40ms": 40, // a batch of 32
			of64 + ",tpot=1s":   30,
			of64 + ",tpot=15ms": 30, // no batch is that fast
		}},
		"the arguments, unless the option replaces them":   {pods: arguments, series: eight.String(), want: map[string]float64{demand: 60, of64: 30}},
		"arguments that a batch has disproved":             {pods: arguments, series: steady("web", 32).String(), want: map[string]float64{demand: 64}},
		"a queue":                                          {series: onceFull("web").String(), want: map[string]float64{demand: 60, of64: 60}},
		"one scrape with a few waiting is no limit":        {series: blip.String(), want: map[string]float64{of64: 30}},
		"nor is one full rank":                             {series: oneFullRank, want: map[string]float64{demand + " capacity=128": 30}},
		"the cache":                                        {series: eight.String() + cache(0, 1.0/16), want: map[string]float64{of64: 60}},
		"a prefix that is cached once":                     {series: eight.String() + cache(0.3, 0.005), want: map[string]float64{of64: 30}},
		"1.4 times the speed of the peak":                  {series: eight.String(), want: map[string]float64{demand: 60}},
		"an option under the setting is for the whole pod": {pods: of128, series: fourRanks, want: map[string]float64{of64: 148}},
		"the option, for the pod or for each rank":         {series: fourRanks, want: map[string]float64{of64: 75, demand + " capacity=256": 75}},
	})
}

func TestPodsOfNoWorkloadShareNoCapacity(t *testing.T) {
	series := lines(onceFull("web"), steady("b", 32))
	checkLoads(t, map[string]loads{
		"one was full at 16": {pods: scene.Pods{"web": nil, "b": nil}, series: series, want: map[string]float64{
			"web gpu_demand capacity=64":   60,
			"b gpu_demand capacity=64":     75,
			"group gpu_demand capacity=64": 67.5,
		}},
	})
}

func TestOnePodsTroubleIsItsOwn(t *testing.T) {
	others := lines(steady("web", 8), steady("b", 8))
	odd := steady("c", 8)
	three := scene.Siblings("web", "b", "c")
	checkLoads(t, map[string]loads{
		"a queue":       {pods: three, series: others + onceFull("c").String(), want: map[string]float64{of64: 30}},
		"a large batch": {pods: three, series: others + steady("c", 60).String(), want: map[string]float64{demand: 60}},
		"a slow GPU":    {pods: three, series: others + odd.with(func(e *engine) { e.base = 0.1 }).String(), want: map[string]float64{of64: 30, "c gpu_demand capacity=64": 30}},
		"a fast GPU":    {pods: three, series: others + odd.with(func(e *engine) { e.base = 0.005 }).String(), want: map[string]float64{of64: 30, "c gpu_demand capacity=64": 30}},
		"most pods":     {pods: three, series: lines(steady("web", 8), onceFull("b"), onceFull("c")), want: map[string]float64{of64: 60}},
	})
}

func TestOnlyAWaitForRoomFillsAPod(t *testing.T) {
	queued := func(waiting float64) engine {
		return steady("web", 8).with(func(e *engine) { e.waiting = always(waiting) })
	}
	deferred := queued(3).with(func(e *engine) { e.labels += ",reason=deferred" }).gauge("vllm:num_requests_waiting_by_reason", always(3))
	finished := steady("web", 8).counter("vllm:request_success_total", always(2))
	checkLoads(t, map[string]loads{
		"one always waits, at any batch": {series: queued(1).String() + finished, want: map[string]float64{of64: 30}},
		"three wait for their cache":     {series: queued(3).String() + finished + deferred, want: map[string]float64{of64: 30, "web inference_requests_waiting": 3}},
	})
}

func TestABurstOfPromptsDoesNotFillAPod(t *testing.T) {
	const series = "vllm:num_requests_running{+web} 0 0 0 0 1\n\tvllm:num_requests_waiting{+web} 0 0 0 0 3" +
		"\n\tvllm:request_success_total{+web} 0 30 60 90 120\n\tvllm:inter_token_latency_seconds_sum{+web} 0" +
		"\n\tvllm:time_to_first_token_seconds_sum{+web} 0 15 30 45 60"
	checkLoads(t, map[string]loads{"busy is 50, and the queue adds 6": {series: series, want: map[string]float64{demand: 56}}})
}

func TestRequestsThatEndInOneStep(t *testing.T) {
	const idleGauges = "\n\tvllm:num_requests_running{+web} 0\n\tvllm:num_requests_waiting{+web} 0" +
		"\n\tvllm:request_success_total{+web} 0 600 1200 1800\n\tvllm:inter_token_latency_seconds_sum{+web} 0"
	const llama = "\n\tllamacpp:requests_processing{+web} 0\n\tllamacpp:requests_deferred{+web} 0" +
		"\n\tllamacpp:tokens_predicted_seconds_total{+web} 0\n\tllamacpp:n_decode_total{+web} 0 75 150 225"
	scene.Run(t, map[string]scene.Scenario{
		"three are inside on average": {
			Series: fullGPU + idleGauges + "\n\tvllm:time_to_first_token_seconds_sum{+web} 0 45 90 135",
			Want:   scene.Want{demand: "75", of64: "75"},
		},
		"four times as many arrive as finish": {
			Series: "vllm:num_requests_running{+web} 0\n\tvllm:num_requests_waiting{+web} 1800 3600 5400 7200\n\tvllm:request_success_total{+web} 0 600 1200 1800" +
				"\n\tvllm:inter_token_latency_seconds_sum{+web} 0\n\tvllm:time_to_first_token_seconds_sum{+web} 0 1e6 2e6 3e6",
			Want: scene.Want{demand: "450"},
		},
		"they are not timed":         {Series: "UTIL{UUID=a,@web} 85" + idleGauges, Want: scene.Want{demand: "85"}},
		"only the steps are counted": {Series: "UTIL{UUID=a,@web} 85" + llama, Want: scene.Want{demand: "85"}},
		"and there is no exporter":   {Series: llama, Want: scene.Want{demand: "Untimed"}},
	})
}

// Without any of these, the value would change although the load has not.
func TestASeriesThatStopsLeavesNoValue(t *testing.T) {
	e := steady("web", 8)
	for name, line := range map[string]string{
		"the cache":       e.gauge("vllm:kv_cache_usage_perc", always(0.5)),
		"the first token": e.counter("vllm:time_to_first_token_seconds_sum", always(1)),
		"the completions": e.counter("vllm:request_success_total", always(1)),
	} {
		reading := scene.Scenario{Series: e.String() + line + scene.Silent}.Build(t).Read(t, of64)
		if reading.Omitted != gpu.Stale {
			t.Errorf("%s: got %.0f %s", name, reading.Value, reading.Omitted)
		}
	}
}

func TestSeriesAreReadAtOneMoment(t *testing.T) {
	e := steady("web", 8)
	ahead := e.with(func(e *engine) { e.batches = append(slices.Clone(e.batches), 64) })
	series := ahead.gauge(e.running, same) + ahead.gauge(e.names.waiting, queuedAt(64)) + ahead.counter(e.seconds, same) +
		e.counter(e.tokens, e.tokensPerSecond) + " _"
	reading := scene.Scenario{Series: series}.Build(t).Read(t, of64)
	wantNear(t, "with the tokens one scrape behind", reading, 30)
	if want := gpu.At(scene.Now.Add(-fixture.Step)); reading.At != want {
		t.Errorf("the value is of %d, want %d", reading.At, want)
	}
}

func TestServersAsTheyAre(t *testing.T) {
	const trtllm = "\n\ttrtllm_num_requests_waiting{+web} 0\n\ttrtllm_num_requests_running{+web} %d\n\ttrtllm_num_scheduled_requests{+web,dp_rank=0} %d" +
		"\n\ttrtllm_request_success_total{+web} %s"
	const firstToken = "\n\tsglang:time_to_first_token_seconds_bucket{+web,%[1]s,le=0.2} 0 %[2]d\n\tsglang:time_to_first_token_seconds_bucket{+web,%[1]s,le=2} 0 %[2]d" +
		"\n\tsglang:time_to_first_token_seconds_bucket{+web,%[1]s,le=4} 0 %[3]d\n\tsglang:time_to_first_token_seconds_bucket{+web,%[1]s,le=Inf} 0 %[3]d"
	const triton = ",model=m,version=1} "
	named := scene.Edit(func(pod *corev1.Pod) { pod.Spec.Containers[0].Name = "main" })
	scene.Run(t, map[string]scene.Scenario{
		"only one of trtllm's gauges has a rank": {Series: fmt.Sprintf(trtllm, 200, 20, "0 15 30"), Want: scene.Want{"web inference_requests_waiting": "180"}},
		"an idle trtllm keeps its last request":  {Series: fmt.Sprintf(trtllm, 1, 1, forFiveMinutes("9")), Want: scene.Want{demand: "0"}},
		"a busy one that finishes nothing":       {Series: fullGPU + fmt.Sprintf(trtllm, 1, 1, forFiveMinutes("9")), Want: scene.Want{demand: "Stalled"}},
		"SGLang's histograms are split": {
			Series: fmt.Sprintf(firstToken, "is_streaming=false", 60, 60) + fmt.Sprintf(firstToken, "priority=10", 0, 40),
			Want:   scene.Want{"web inference_time_to_first_token_seconds": "3.5"},
		},
		"Ray's replicas add up, until one exits": {
			Series: "ray_vllm_num_requests_running{+web,WorkerId=a} 3\n\tray_vllm_num_requests_running{+web,WorkerId=b} 9" +
				"\n\tray_vllm_num_requests_running{+web,WorkerId=c} 7 7" + scene.Silent,
			Want: scene.Want{"web inference_requests_running": "12"},
		},
		"a sidecar repeats the page": {
			Pods:   scene.Pods{"web": named},
			Series: "vllm:num_requests_running{+web,container=main,job=a} 5\n\tvllm:num_requests_running{+web,container=proxy,job=b} 5",
			Want:   scene.Want{"web inference_requests_running": "5"},
		},
		"a decoupled model hides its queue": {
			Series: fullGPU + "\n\tnv_inference_pending_request_count{+web" + triton + "0\n\tnv_inference_first_response_histogram_ms_count{+web" + triton + "1 2 3",
			Want:   scene.Want{"web inference_requests_waiting": "HiddenQueue", demand: "100"},
		},
		"Triton's vLLM backend has only counters": {
			Series: "nv_inference_pending_request_count{+web" + triton + "0\n\tvllm:prompt_tokens_total{+web" + triton + "0 9 18 27" +
				"\n\tvllm:time_to_first_token_seconds_sum{+web" + triton + "0 45 90 135\n\tvllm:time_per_output_token_seconds_sum{+web" + triton + "0",
			Want: scene.Want{demand: "75"},
		},
		"an overloaded pod fails its probe, with no exporter": {
			Later:  scene.Later{"web": {scene.With(fixture.Turned(false, 10*time.Second))}},
			Series: "vllm:num_requests_running{+web} 16\n\tvllm:num_requests_waiting{+web} 40",
			Want:   scene.Want{"web inference_requests_waiting": "40", demand: "150"},
		},
		"and has no queue of its own": {
			Later:  scene.Later{"web": {scene.With(fixture.Turned(false, 10*time.Second))}},
			Series: "vllm:num_requests_running{+web} 16\n\tvllm:num_requests_waiting{+web} 0",
			Want:   scene.Want{"web inference_requests_running": "16"},
		},
		"a burst after quiet, with no count of requests": {
			Series: "llamacpp:requests_processing{+web} " + forFiveMinutes("0") + "4 4 4\n\tllamacpp:requests_deferred{+web} " + forFiveMinutes("0") + "3 6 9",
			Want:   scene.Want{demand: "250"},
		},
	})
}

// A batch of 32 is 75% of a pod. Half a minute ago a second pod took half of the work, so each now runs 10.7, which is 37.5%.
func TestWorkThatMovedToANewPodCountsOnce(t *testing.T) {
	half := []float64{10.7, 10.7}
	old := steady("web", 32).with(func(e *engine) { e.batches = append(e.batches, half...) })
	added := steady("new", 0).with(func(e *engine) { e.batches = half })
	pods := scene.Siblings("web", "new")
	pods["new"] = append(pods["new"], fixture.Started(5*time.Minute), fixture.Turned(true, 25*time.Second))
	const ofOld, ofNew = "web gpu_demand capacity=64", "new gpu_demand capacity=64"

	both := scene.Scenario{Pods: pods, Series: lines(old, added)}.Build(t)
	wantNear(t, "the old pod", both.Read(t, ofOld), 37.5)
	wantNear(t, "the new pod", both.Read(t, ofNew), 37.5)

	if got := both.Read(t, ofOld+",stat=max").Value; got < 70 {
		t.Errorf("the maximum must still show the earlier 75, and is %.1f", got)
	}

	onlyOld := scene.Scenario{Pods: pods, Series: lines(old)}.Build(t)
	if got, wholeWindow := onlyOld.Read(t, ofOld).Value, (75+37.5)/2; got < wholeWindow {
		t.Errorf("until the new pod has a value, the old one must read at least %g, and reads %.1f", wholeWindow, got)
	}
}

// A batch of 8 makes 320 tokens a second, and is 30% of a pod. A pod that is 1.3 times as slow needs a batch of 11.2 for them.
func TestASlowStartIsNoLoad(t *testing.T) {
	slow := steady("new", 0).with(func(e *engine) {
		e.base *= 1.3
		e.batches = slices.Repeat([]float64{11.2}, 5)
	})
	readySince := func(ago time.Duration) scene.Pods {
		pods := scene.Siblings("a", "b", "new")
		pods["new"] = append(pods["new"], fixture.Started(10*time.Minute), fixture.Turned(true, ago))
		return pods
	}
	series := lines(steady("a", 8), steady("b", 8), slow)
	checkLoads(t, map[string]loads{
		"in its first two minutes": {pods: readySince(70 * time.Second), series: series, want: map[string]float64{"new gpu_demand capacity=64": 30}},
		"later":                    {pods: readySince(5 * time.Minute), series: series, want: map[string]float64{"new gpu_demand capacity=64": 39}},
	})
}
