package offered_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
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
	scene.Run(t, map[string]scene.Scenario{
		"no queue signal": {Series: "UTIL{UUID=a,@web} 40 60", Want: scene.Want{demand: "50"}},
		// One request a second fills the pod. The queue gains half of one a second, and holds 26.25 on average.
		"a growing queue":                 {Series: fullGPU + waiting + "7.5 15 22.5 30" + finished + "0 15 30 45", Want: scene.Want{demand: "193.75"}},
		"a queue that drains slowly":      {Series: fullGPU + waiting + "60 57 54 51" + finished + "0 15 30 45", Want: scene.Want{demand: "130"}},
		"a queue that drains fast":        {Series: fullGPU + waiting + "60 50 40 20" + finished + "0 15 30 45", Want: scene.Want{demand: "100"}},
		"no counter of finished requests": {Series: fullGPU + waiting + "10", Want: scene.Want{demand: "133.33"}},
		"completions smooth out point samples": {
			Series: "UTIL{UUID=a,@web} 100 100 100 100 0 0 0 0" + waiting + "0" + finished + "0 15 30 45 60 75 90 105",
			Want:   scene.Want{demand: "50", "web": "0"},
		},
		"a passing queue does not bring the noise back": {
			Series: "UTIL{UUID=a,@web} 0 0 0 0 100 100 100 100" + waiting + "0 0 0 0 0 0 6 0" + finished + "0 15 30 45 60 75 90 105",
			Want:   scene.Want{demand: "50"},
		},
		"requests that take minutes":                {Series: fullGPU + waiting + "0" + finished + "0 0 0 0 1 1 1 1 1 1 1 1 2 2 2 2", Want: scene.Want{demand: "100"}},
		"requests get heavier and a queue forms":    {Series: fullGPU + waiting + "6" + finished + "0 45 90 105 120", Want: scene.Want{demand: "105"}},
		"requests get heavier, and wait elsewhere":  {Series: fullGPU + waiting + "0" + finished + "0 150 300 450 480 510", Want: scene.Want{demand: "100"}},
		"a flood is capped":                         {Series: fullGPU + waiting + "0 0 1e5 1e6" + finished + "0 15 30 45", Want: scene.Want{demand: "1050"}},
		"a flood of unknown cost is capped further": {Series: fullGPU + waiting + "0 0 1e5 1e6", Want: scene.Want{demand: "250"}},
		"a queue that nothing leaves":               {Series: fullGPU + waiting + "500" + finished + forFiveMinutes("77"), Want: scene.Want{demand: "Stalled"}},
		"nothing has finished yet":                  {Series: fullGPU + waiting + "3 3 3" + finished + "0 0 0", Want: scene.Want{demand: "110"}},
		"the queue signal goes silent":              {Series: fullGPU + waiting + "500 500" + scene.Silent, Want: scene.Want{demand: "Stale"}},
		"two pods on one card": {
			Pods:   scene.Pods{"web": nil, "b": nil},
			Series: "UTIL{UUID=x,vgpu=0,@web} 80\n\tUTIL{UUID=x,vgpu=1,@b} 80",
			Want:   scene.Want{"group gpu_demand pods=sum": "80", "group gpu_demand pods=total": "160"},
		},
	})
}

func TestAQueueIsAnsweredOnce(t *testing.T) {
	server := func(pod, queue string) string {
		const lines = "\n\tUTIL{UUID=%[1]s,@%[1]s} 100\n\tnv_inference_request_success{+%[1]s} 0 15 30 45\n\tnv_inference_pending_request_count{+%[1]s} %[2]s"
		return fmt.Sprintf(lines, pod, queue)
	}
	scene.Run(t, map[string]scene.Scenario{
		"the backlog moves to another pod": {
			Pods:   scene.Siblings("web", "b"),
			Series: server("web", "645 630 615 600") + server("b", "600 615 630 645"),
			Want:   scene.Want{demand: "100", "b gpu_demand": "100"},
		},
		"new requests go to a pod with room": {
			Pods:   scene.Siblings("web", "b"),
			Series: server("web", "645 630 615 600") + server("b", "0"),
			Want:   scene.Want{demand: "50", "b gpu_demand": "100"},
		},
		"a queue stands beside a pod with room": {
			Pods:   scene.Siblings("web", "b"),
			Series: server("web", "600") + server("b", "0"),
			Want:   scene.Want{demand: "150"},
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
	llmArguments := scene.Edit(func(pod *corev1.Pod) { pod.Spec.Containers[0].Args = []string{"vllm serve m"} })
	llmImage := scene.Edit(func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "vllm/vllm-openai:v0.12" })
	scene.Run(t, map[string]scene.Scenario{
		// On the cautious curve, 8 requests hold 3.76 for the weights. So a limit of 16 gives (8 - 3.76) / 9 + 3.76 / 16.
		"half a batch":                   {Series: fullGPU + running + "8" + waiting + "0", Want: scene.Want{ofSixteen: "70.59", demand: "67.23", "web": "100"}},
		"no exporter":                    {Series: running + "8" + waiting + "0", Want: scene.Want{ofSixteen: "70.59"}},
		"the cache is half full":         {Series: running + "8" + waiting + "0\n\tvllm:kv_cache_usage_perc{+web} 0.5", Want: scene.Want{demand + " capacity=256": "70.59"}},
		"an idle server that spins":      {Series: fullGPU + running + "0" + waiting + "0" + tokens + "900", Want: scene.Want{demand: "0", ofSixteen: "0"}},
		"a standing queue":               {Series: running + "4" + waiting + "6" + finished + "0 15 30 45", Want: scene.Want{demand: "about 109", ofSixteen: "about 109"}},
		"a short queue at a fixed batch": {Series: running + "4" + waiting + "1" + finished + "0 15 30 45", Want: scene.Want{ofSixteen: "about 94"}},
		"a queue has shown the limit":    {Series: running + "16 16 16 8 8 8 8" + waiting + "9 9 9 0 0 0 0", Want: scene.Want{demand: "75"}},
		"traffic returns":                {Series: running + "0 0 0 16" + waiting + "0 0 0 4" + finished + "0 0 0 15", Want: scene.Want{ofSixteen: "about 102"}},
		"a queue and nothing running":    {Series: running + "0" + waiting + "500", Want: scene.Want{ofSixteen: "150"}},
		"the engine is stuck":            {Series: fullGPU + running + "0" + waiting + "500" + finished + forFiveMinutes("77"), Want: scene.Want{demand: "Stalled"}},
		"the gauges are stuck":           {Series: running + "96" + waiting + "0" + finished + "0 9 9 9 9 9 9" + tokens + "0 900 900 900 900 900 900", Want: scene.Want{demand: "Stalled"}},
		"embeddings make no tokens":      {Series: running + "8" + waiting + "0" + finished + "0 15 30 45" + tokens + "0", Want: scene.Want{ofSixteen: "70.59"}},
		"prompts take most of the time": {
			Series: running + "16 16 16 16 16 16 0 16" + waiting + "0" + tokens + "0 300 600 900 1200" +
				"\n\tvllm:inter_token_latency_seconds_sum{+web} 0 7.5 15 22.5 30",
			Want: scene.Want{ofSixteen: "about 78"},
		},
		"no queue is reported, and the batch never moves": {Series: running + "8", Want: scene.Want{demand: "100"}},
		"tokens are counted only at the end": {
			Series: "tgi_batch_current_size{+web} 16\n\ttgi_queue_size{+web} 8\n\ttgi_request_generated_tokens_sum{+web} 0 900 900 900 900 900 900" +
				"\n\ttgi_request_inference_duration_sum{+web} 0 90 90 90 90 90 90",
			Want: scene.Want{demand: "125"},
		},
		"a short queue shrinks beside a pod with none": {
			Pods:   scene.Siblings("web", "b"),
			Series: running + "4" + waiting + "4 4 4 4 4 4 4 2\n\tvllm:num_requests_running{+b} 1\n\tvllm:num_requests_waiting{+b} 0",
			Want:   scene.Want{demand: "100"},
		},
		"never scraped, by its arguments": {Pods: scene.Pods{"web": llmArguments}, Series: fullGPU, Want: scene.Want{demand: "NoServerSeries"}},
		"the scrape has stopped":          {Series: fullGPU + running + "2 2" + scene.Silent + waiting + "0 0" + scene.Silent, Want: scene.Want{demand: "Stale"}},
		"only the queue is kept":          {Series: fullGPU + waiting + "0", Want: scene.Want{demand: "NoServerSeries"}},
		"never scraped, by its options":   {Series: fullGPU, Want: scene.Want{ofSixteen: "NoServerSeries", demand + " tpot=50ms": "NoServerSeries"}},
		"never scraped, by its image":     {Pods: scene.Pods{"web": llmImage}, Series: fullGPU, Want: scene.Want{demand: "NoServerSeries"}},
		"never scraped, by its sibling":   {Pods: scene.Siblings("web", "b"), Series: fullGPU + "\n\tvllm:num_requests_running{+b} 3", Want: scene.Want{demand: "NoServerSeries"}},
		"a new pod is not scraped yet":    {Pods: scene.Pods{"web": scene.With(fixture.Turned(true, time.Minute))}, Series: fullGPU, Want: scene.Want{ofSixteen: "WarmingUp"}},
	})
}

func TestDemandOfServersWithUnusualSeries(t *testing.T) {
	const tensorRT = "\n\tnv_trt_llm_request_metrics{model=m,+web,request_type="
	scene.Run(t, map[string]scene.Scenario{
		"an older SGLang prefill server": {
			Series: "sglang:num_running_reqs{+web} 0\n\tsglang:num_queue_reqs{+web} 0\n\tsglang:num_requests_total{+web} 0 75 150 225",
			Want:   scene.Want{demand: "Untimed"},
		},
		"SGLang's completions add up": {
			Series: "sglang:num_running_reqs{+web} 4\n\tsglang:num_queue_reqs{+web} 6" +
				"\n\tsglang:num_requests_total{is_streaming=true,+web} 0 10 20 30\n\tsglang:num_requests_total{is_streaming=false,+web} 0 5 10 15",
			Want: scene.Want{demand: "about 109"},
		},
		"a Triton ensemble": {
			Series: fullGPU + `
				nv_inference_pending_request_count{model=llm,+web} 60
				nv_inference_pending_request_count{model=after,+web} 0 0 1 1
				nv_inference_request_success{model=llm,+web} 0 15 30 45
				nv_inference_request_success{model=after,+web} 0 1500 3000 4500`,
			Want: scene.Want{demand: "150"},
		},
		"TensorRT-LLM's slots are full": {
			Series: tensorRT + "waiting} 0" + tensorRT + "scheduled} 8" + tensorRT + "active} 8" + tensorRT + "max} 8",
			Want:   scene.Want{demand: "100"},
		},
		"Triton's vLLM backend": {
			Series: fullGPU + "\n\tnv_inference_pending_request_count{model=m,version=1,+web} 0\n\tvllm:prompt_tokens_total{model=m,version=1,+web} 5e9",
			Want:   scene.Want{demand: "NoServerSeries"},
		},
	})
}
