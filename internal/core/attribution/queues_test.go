package attribution_test

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestQueuesAndTheirOwners(t *testing.T) {
	const waiting, running = "web inference_requests_waiting", "web inference_requests_running"
	const tensorRT = "\n\tnv_trt_llm_request_metrics{model=m,+web,request_type="
	scene.Run(t, map[string]scene.Scenario{
		"a router repeats its engines": {
			Pods:   scene.Pods{"web": nil, "router": nil},
			Series: "vllm:num_requests_running{model_name=m,+web} 3\n\tvllm:num_requests_running{server=web,+router} 3",
			Want:   scene.Want{"group inference_requests_running": "3"},
		},
		"two kinds of server in one pod": {
			Series: "vllm:num_requests_waiting{container=llm,+web} 3\n\tte_queue_size{container=embed,+web} 4\n\tkserve_vllm:num_requests_waiting{container=proxy,+web} 3",
			Want:   scene.Want{waiting: "7"},
		},
		"one of two kinds of server is silent": {
			Series: "vllm:num_requests_waiting{container=llm,+web} 50 50" + scene.Silent + "\n\tte_queue_size{container=embed,+web} 0",
			Want:   scene.Want{waiting: "Stale"},
		},
		"two servers in one container": {
			Series: "vllm:num_requests_waiting{job=j,instance=a:8000,+web} 5\n\tvllm:num_requests_waiting{job=j,instance=a:8001,+web} 7",
			Want:   scene.Want{waiting: "12"},
		},
		"SGLang's other queue is silent": {
			Series: "sglang:num_queue_reqs{+web} 0\n\tsglang:num_decode_prealloc_queue_reqs{+web} 24 24" + scene.Silent,
			Want:   scene.Want{waiting: "Stale"},
		},
		"one pod of two hides its queue": {
			Pods:   scene.Siblings("web", "b"),
			Series: tensorRT + "waiting} 0" + tensorRT + "active} 8 8 8 7" + tensorRT + "max} 8\n\tnv_trt_llm_request_metrics{request_type=waiting,+b} 0",
			Want:   scene.Want{waiting: "HiddenQueue", "group inference_requests_waiting": "HiddenQueue"},
		},
		"Ray's replicas": {Series: "ray_vllm_num_requests_waiting{ReplicaId=a,+web} 3\n\tray_vllm_num_requests_waiting{ReplicaId=b,+web} 4", Want: scene.Want{waiting: "7"}},
		"SGLang's decode side, under both spellings": {
			Series: "sglang:num_queue_reqs{+web} 1\n\tsglang:num_decode_prealloc_queue_reqs{+web} 24\n\tsglang_num_queue_reqs{+web} 1\n\tsglang_num_decode_prealloc_queue_reqs{+web} 24",
			Want:   scene.Want{waiting: "25"},
		},
		"trtllm-serve's cache is full": {
			Series: "trtllm_num_requests_running{+web} 99\n\ttrtllm_num_scheduled_requests{+web} 5\n\ttrtllm_num_requests_waiting{+web} 2",
			Want:   scene.Want{waiting: "96", running: "5"},
		},
		"TensorRT-LLM's slots are full": {
			Series: tensorRT + "waiting} 0" + tensorRT + "scheduled} 8" + tensorRT + "active} 8" + tensorRT + "max} 8",
			Want:   scene.Want{waiting: "HiddenQueue"},
		},
		"TensorRT-LLM has room": {Series: tensorRT + "waiting} 0" + tensorRT + "active} 7" + tensorRT + "max} 8", Want: scene.Want{waiting: "0"}},
		"Triton's vLLM backend": {
			Series: "UTIL{UUID=a,@web} 100\n\tnv_inference_pending_request_count{model=m,version=1,+web} 0\n\tvllm:prompt_tokens_total{model=m,version=1,+web} 5e9",
			Want:   scene.Want{waiting: "HiddenQueue"},
		},
	})
}

func TestACorrectionNeverShortensAQueue(t *testing.T) {
	scene.Run(t, map[string]scene.Scenario{
		"more are scheduled than admitted": {
			Series: "trtllm_num_requests_running{+web} 3\n\ttrtllm_num_scheduled_requests{+web} 5\n\ttrtllm_num_requests_waiting{+web} 2",
			Want:   scene.Want{"web inference_requests_waiting": "2"},
		},
	})
}
