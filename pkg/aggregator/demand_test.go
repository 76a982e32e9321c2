package aggregator_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

const (
	demand  = "web gpu_demand"
	fullGPU = "UTIL{UUID=a,@web} 100"
)

func forFiveMinutes(value string) string { return strings.Repeat(value+" ", 21) }

func TestDemandOfAPlainServer(t *testing.T) {
	const (
		waiting  = "\n\tnv_inference_pending_request_count{+web} "
		finished = "\n\tnv_inference_request_success{+web} "
	)
	run(t, map[string]scenario{
		"no queue signal": {series: "UTIL{UUID=a,@web} 40 60", want: want{demand: "50"}},
		// One request a second fills the pod. The queue gains half of one a second, and holds 26.25 on average.
		"a growing queue":                 {series: fullGPU + waiting + "7.5 15 22.5 30" + finished + "0 15 30 45", want: want{demand: "193.75"}},
		"a queue that drains slowly":      {series: fullGPU + waiting + "60 57 54 51" + finished + "0 15 30 45", want: want{demand: "130"}},
		"a queue that drains fast":        {series: fullGPU + waiting + "60 50 40 20" + finished + "0 15 30 45", want: want{demand: "100"}},
		"no counter of finished requests": {series: fullGPU + waiting + "10", want: want{demand: "133.33"}},
		"completions smooth out point samples": {
			series: "UTIL{UUID=a,@web} 100 100 100 100 0 0 0 0" + waiting + "0" + finished + "0 15 30 45 60 75 90 105",
			want:   want{demand: "50", "web": "0"},
		},
		"a passing queue does not bring the noise back": {
			series: "UTIL{UUID=a,@web} 0 0 0 0 100 100 100 100" + waiting + "0 0 0 0 0 0 6 0" + finished + "0 15 30 45 60 75 90 105",
			want:   want{demand: "50"},
		},
		"requests that take minutes":                {series: fullGPU + waiting + "0" + finished + "0 0 0 0 1 1 1 1 1 1 1 1 2 2 2 2", want: want{demand: "100"}},
		"requests get heavier and a queue forms":    {series: fullGPU + waiting + "6" + finished + "0 45 90 105 120", want: want{demand: "105"}},
		"requests get heavier, and wait elsewhere":  {series: fullGPU + waiting + "0" + finished + "0 150 300 450 480 510", want: want{demand: "100"}},
		"a flood is capped":                         {series: fullGPU + waiting + "0 0 1e5 1e6" + finished + "0 15 30 45", want: want{demand: "1050"}},
		"a flood of unknown cost is capped further": {series: fullGPU + waiting + "0 0 1e5 1e6", want: want{demand: "250"}},
		"a queue that nothing leaves":               {series: fullGPU + waiting + "500" + finished + forFiveMinutes("77"), want: want{demand: "Stalled"}},
		"nothing has finished yet":                  {series: fullGPU + waiting + "3 3 3" + finished + "0 0 0", want: want{demand: "110"}},
		"the queue signal goes silent":              {series: fullGPU + waiting + "500 500" + silent, want: want{demand: "Stale"}},
		"two pods on one card": {
			pods:   pods{"web": nil, "b": nil},
			series: "UTIL{UUID=x,vgpu=0,@web} 80\n\tUTIL{UUID=x,vgpu=1,@b} 80",
			want:   want{"group gpu_demand pods=sum": "80", "group gpu_demand pods=total": "160"},
		},
	})
}

// siblings come from one template.
func siblings(names ...string) pods {
	all := pods{}
	for _, name := range names {
		all[name] = edit(func(pod *corev1.Pod) { pod.OwnerReferences = fixture.OwnedBy("StatefulSet", "web") })
	}
	return all
}

func TestAQueueIsAnsweredOnce(t *testing.T) {
	server := func(pod, queue string) string {
		const lines = "\n\tUTIL{UUID=%[1]s,@%[1]s} 100\n\tnv_inference_request_success{+%[1]s} 0 15 30 45\n\tnv_inference_pending_request_count{+%[1]s} %[2]s"
		return fmt.Sprintf(lines, pod, queue)
	}
	run(t, map[string]scenario{
		"the backlog moves to another pod": {
			pods:   siblings("web", "b"),
			series: server("web", "645 630 615 600") + server("b", "600 615 630 645"),
			want:   want{demand: "100", "b gpu_demand": "100"},
		},
		"new requests go to a pod with room": {
			pods:   siblings("web", "b"),
			series: server("web", "645 630 615 600") + server("b", "0"),
			want:   want{demand: "50", "b gpu_demand": "100"},
		},
		"a queue stands beside a pod with room": {
			pods:   siblings("web", "b"),
			series: server("web", "600") + server("b", "0"),
			want:   want{demand: "150"},
		},
	})
}

func TestDemandOfABatchingServerWithLittleToGoBy(t *testing.T) {
	const (
		ofSixteen = "web gpu_demand capacity=16"
		waiting   = "\n\tvllm:num_requests_waiting{+web} "
		running   = "\n\tvllm:num_requests_running{+web} "
		finished  = "\n\tvllm:request_success_total{+web} "
		tokens    = "\n\tvllm:generation_tokens_total{+web} "
	)
	llmArguments := edit(func(pod *corev1.Pod) { pod.Spec.Containers[0].Args = []string{"vllm serve m"} })
	llmImage := edit(func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "vllm/vllm-openai:v0.12" })
	run(t, map[string]scenario{
		// On the cautious curve, 8 of 16 are (8/16) / (16/24) of the top speed. Without a limit, a pod has 1.4 times the speed seen.
		"half a batch":                {series: fullGPU + running + "8" + waiting + "0", want: want{ofSixteen: "75", demand: "71.43", "web": "100"}},
		"no exporter":                 {series: running + "8" + waiting + "0", want: want{ofSixteen: "75"}},
		"the cache is half full":      {series: running + "8" + waiting + "0\n\tvllm:kv_cache_usage_perc{+web} 0.5", want: want{demand + " capacity=256": "75"}},
		"an idle server that spins":   {series: fullGPU + running + "0" + waiting + "0" + tokens + "900", want: want{demand: "0", ofSixteen: "0"}},
		"a standing queue":            {series: running + "4" + waiting + "6" + finished + "0 15 30 45", want: want{demand: "110", ofSixteen: "110"}},
		"a short queue that stands":   {series: running + "4" + waiting + "1" + finished + "0 15 30 45", want: want{ofSixteen: "101.67"}},
		"a queue has shown the limit": {series: running + "16 16 16 8 8 8 8" + waiting + "9 9 9 0 0 0 0", want: want{demand: "75"}},
		"traffic returns":             {series: running + "0 0 0 16" + waiting + "0 0 0 4" + finished + "0 0 0 15", want: want{ofSixteen: "102.5"}},
		"a queue and nothing running": {series: running + "0" + waiting + "500", want: want{ofSixteen: "100"}},
		"the engine is stuck":         {series: fullGPU + running + "0" + waiting + "500" + finished + forFiveMinutes("77"), want: want{demand: "Stalled"}},
		"the gauges are stuck":        {series: running + "96" + waiting + "0" + finished + "0 9 9 9 9 9 9" + tokens + "0 900 900 900 900 900 900", want: want{demand: "Stalled"}},
		"embeddings make no tokens":   {series: running + "8" + waiting + "0" + finished + "0 15 30 45" + tokens + "0", want: want{ofSixteen: "75"}},
		"prompts take most of the time": {
			series: running + "16 16 16 16 16 16 0 16" + waiting + "0" + tokens + "0 300 600 900 1200" +
				"\n\tvllm:inter_token_latency_seconds_sum{+web} 0 7.5 15 22.5 30",
			want: want{ofSixteen: "100"},
		},
		"no queue is reported, and the batch never moves": {series: running + "8", want: want{demand: "100"}},
		"tokens are counted only at the end": {
			series: "tgi_batch_current_size{+web} 16\n\ttgi_queue_size{+web} 8\n\ttgi_request_generated_tokens_sum{+web} 0 900 900 900 900 900 900" +
				"\n\ttgi_request_inference_duration_sum{+web} 0 90 90 90 90 90 90",
			want: want{demand: "125"},
		},
		"a short queue shrinks beside a pod with none": {
			pods:   siblings("web", "b"),
			series: running + "4" + waiting + "4 4 4 4 4 4 4 2\n\tvllm:num_requests_running{+b} 1\n\tvllm:num_requests_waiting{+b} 0",
			want:   want{demand: "100"},
		},
		"never scraped, by its arguments": {pods: pods{"web": llmArguments}, series: fullGPU, want: want{demand: "NoServerSeries"}},
		"the scrape has stopped":          {series: fullGPU + running + "2 2" + silent + waiting + "0 0" + silent, want: want{demand: "Stale"}},
		"only the queue is kept":          {series: fullGPU + waiting + "0", want: want{demand: "NoServerSeries"}},
		"never scraped, by its options":   {series: fullGPU, want: want{ofSixteen: "NoServerSeries", demand + " tpot=50ms": "NoServerSeries"}},
		"never scraped, by its image":     {pods: pods{"web": llmImage}, series: fullGPU, want: want{demand: "NoServerSeries"}},
		"never scraped, by its sibling":   {pods: siblings("web", "b"), series: fullGPU + "\n\tvllm:num_requests_running{+b} 3", want: want{demand: "NoServerSeries"}},
		"a new pod is not scraped yet":    {pods: pods{"web": with(fixture.Turned(true, time.Minute))}, series: fullGPU, want: want{ofSixteen: "WarmingUp"}},
	})
}

// names are a server's series of running and waiting requests, of tokens, and of the seconds that those took.
type names struct{ running, waiting, tokens, seconds string }

var vllm = names{"vllm:num_requests_running", "vllm:num_requests_waiting", "vllm:generation_tokens_total", "vllm:inter_token_latency_seconds_sum"}

// steadyPod writes two minutes of a pod on which a token takes base x (1 + batch/32) seconds.
func (n names) steadyPod(pod, gpuModel string, base, batch float64) string {
	counter := func(perSecond float64) string {
		var values []string
		for scrape := range 9 {
			values = append(values, fmt.Sprint(1e4+15*float64(scrape)*perSecond))
		}
		return strings.Join(values, " ")
	}
	line := func(name, values string) string { return fmt.Sprintf("\n\t%s{+%s} %s", name, pod, values) }
	return fmt.Sprintf("\n\tUTIL{UUID=%[1]s,modelName=%[2]s,@%[1]s} 100", pod, gpuModel) +
		line(n.running, strings.Repeat(fmt.Sprint(batch, " "), 8)) +
		line(n.waiting, "0") +
		line(n.tokens, counter(batch/(base*(1+batch/32)))) +
		line(n.seconds, counter(batch))
}

// With a limit of 64, batches of 8 and 32 give (8/40) / (64/96) and (32/64) / (64/96) of the top speed.
func TestDemandLearnsFromEachServersSeries(t *testing.T) {
	scenarios := map[string]scenario{}
	for server, n := range map[string]names{
		"vLLM":         vllm,
		"older vLLM":   {vllm.running, vllm.waiting, vllm.tokens, "vllm:time_per_output_token_seconds_sum"},
		"no histogram": {vllm.running, vllm.waiting, vllm.tokens, "unrelated"},
		"SGLang":       {"sglang:num_running_reqs", "sglang:num_queue_reqs", "sglang:inter_token_latency_seconds_count", "sglang:inter_token_latency_seconds_sum"},
		"TGI":          {"tgi_batch_current_size", "tgi_queue_size", "tgi_request_generated_tokens_sum", "tgi_request_inference_duration_sum"},
		"TensorRT-LLM": {"trtllm_num_requests_running", "trtllm_num_requests_waiting", "trtllm_generation_tokens_total", "trtllm_request_decode_time_seconds_sum"},
		"NIM":          {"num_requests_running", "num_requests_waiting", "generation_tokens_total", "e2e_request_latency_seconds_sum"},
		"llama.cpp":    {"llamacpp:requests_processing", "llamacpp:requests_deferred", "llamacpp:tokens_predicted_total", "llamacpp:tokens_predicted_seconds_total"},
	} {
		scenarios[server] = scenario{
			pods:   siblings("web", "b"),
			series: n.steadyPod("web", "T4", 0.02, 8) + n.steadyPod("b", "T4", 0.02, 32),
			want:   want{demand + " capacity=64": "about 30", "b gpu_demand capacity=64": "about 75"},
		}
	}
	run(t, scenarios)
}

func TestDemandLearns(t *testing.T) {
	twoT4s := vllm.steadyPod("web", "T4", 0.02, 8) + vllm.steadyPod("b", "T4", 0.02, 32)
	run(t, map[string]scenario{
		"a latency target": {pods: siblings("web", "b"), series: twoT4s, want: want{
			demand + " capacity=64,tpot=40ms": "about 40", // a batch of 32
			demand + " capacity=64,tpot=1s":   "about 30",
			demand + " capacity=64,tpot=15ms": "about 30", // no batch is that fast
		}},
		"each kind of GPU by itself": {
			pods:   siblings("web", "b", "c", "d"),
			series: twoT4s + vllm.steadyPod("c", "H100", 0.005, 8) + vllm.steadyPod("d", "H100", 0.005, 32),
			want:   want{demand + " capacity=64": "about 30", "c gpu_demand capacity=64": "about 30"},
		},
		"a slow pod at its limit is full": {
			pods:   siblings("web", "b", "c"),
			series: vllm.steadyPod("web", "T4", 0.1, 64) + vllm.steadyPod("b", "T4", 0.02, 32) + vllm.steadyPod("c", "T4", 0.02, 32),
			want:   want{demand + " capacity=64": "100"},
		},
		"nothing from another workload": {
			pods:   pods{"web": nil, "b": nil},
			series: twoT4s,
			want:   want{demand + " capacity=64": "56.25"}, // the cautious curve
		},
	})
}

func TestLatencies(t *testing.T) {
	const (
		perToken = "web inference_time_per_token_seconds"
		gauges   = "\n\tvllm:num_requests_running{+web} 0\n\tvllm:num_requests_waiting{+web} "
	)
	buckets := func(name, fast, all string) string {
		return fmt.Sprintf("\n\t%[1]s{le=0.1,+web} %[2]s\n\t%[1]s{le=0.5,+web} %[3]s\n\t%[1]s{le=Inf,+web} %[3]s", name, fast, all)
	}
	const tokenBuckets, firstBuckets = "vllm:inter_token_latency_seconds_bucket", "vllm:time_to_first_token_seconds_bucket"
	run(t, map[string]scenario{
		"per token":   {series: buckets(tokenBuckets, "0 80", "0 100"), want: want{perToken: "0.3", perToken + " stat=p50": "0.06", perToken + " stat=p99": "0.48"}},
		"first token": {series: buckets(firstBuckets, "0 80", "0 100"), want: want{"web inference_time_to_first_token_seconds": "0.3"}},
		"idle":        {series: buckets(tokenBuckets, "80", "100") + gauges + "0", want: want{perToken: "0"}},
		"stuck":       {series: buckets(tokenBuckets, "80", "100") + gauges + "9", want: want{perToken: "NoObservations"}},
		"a released config has the name": {
			config: "signals: [{name: inference_time_per_token_seconds, series: mine}]",
			series: "mine{+web} 7",
			want:   want{perToken: "7"},
		},
	})
}
