package dialect

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// servers lists the inference servers. One source speaks for a whole pod, so a
// server that emits an old and a new name, or wraps another, counts once.
func servers() []Dialect {
	return []Dialect{{
		Name:   "vllm",
		Layout: Layout{Engine: []string{"container", "model_name", "engine"}, Share: []string{"finished_reason"}},
		Series: slices.Concat(vllm("vllm:"), vllm("vllm_")),
	}, {
		// Tensor-parallel ranks repeat the same requests, so they are not engines.
		Name: "sglang",
		Layout: Layout{
			Engine: []string{"container", "model_name", "engine_type", "dp_rank"},
			Share:  []string{"priority"},
		},
		Series: slices.Concat(sglang("sglang:"), sglang("sglang_")),
	}, {
		Name:   "tgi",
		Layout: Layout{Engine: []string{"container"}},
		Series: []Series{
			{Signal: gpu.Waiting, Name: "tgi_queue_size"},
			{Signal: gpu.Running, Name: "tgi_batch_current_size"},
			{Signal: gpu.Finished, Name: "tgi_request_success"},
		},
	}, {
		Name:   "triton",
		Layout: Layout{Engine: []string{"container", "model", "version"}, EnginesEnd: true},
		Series: []Series{
			{Signal: gpu.Waiting, Name: "nv_trt_llm_request_metrics", Match: is("request_type", "waiting")},
			{Signal: gpu.Waiting, Name: "nv_inference_pending_request_count"},
			{Signal: gpu.Running, Name: "nv_trt_llm_request_metrics", Match: is("request_type", "scheduled")},
			{Signal: gpu.Finished, Name: "nv_inference_request_success"},
		},
	}, {
		Name:   "trtllm",
		Layout: Layout{Engine: []string{"container", "model_name"}},
		Series: []Series{
			{Signal: gpu.Waiting, Name: "trtllm_num_requests_waiting"},
			{Signal: gpu.Running, Name: "trtllm_num_requests_running"},
		},
	}, {
		// That these are 0-1 is unconfirmed.
		Name:   "trtllm-kv-cache",
		OptIn:  true,
		Layout: Layout{Engine: []string{"container", "model", "model_name", "version"}, EnginesEnd: true},
		Series: []Series{
			{Signal: gpu.KVCache, Name: "nv_trt_llm_kv_cache_block_metrics", Scale: ratio, Match: is("kv_cache_block_type", "fraction")},
			{Signal: gpu.KVCache, Name: "trtllm_kv_cache_utilization", Scale: ratio},
		},
	}, {
		Name:   "nim",
		Layout: Layout{Engine: []string{"container", "model_name"}},
		Series: []Series{
			{Signal: gpu.Waiting, Name: "num_requests_waiting"},
			{Signal: gpu.Running, Name: "num_requests_running"},
			{Signal: gpu.Finished, Name: "request_finish_total"},
			{Signal: gpu.KVCache, Name: "gpu_cache_usage_perc", Scale: ratio},
		},
	}}
}

func vllm(prefix string) []Series {
	return []Series{
		{Signal: gpu.Waiting, Name: prefix + "num_requests_waiting"},
		{Signal: gpu.Running, Name: prefix + "num_requests_running"},
		{Signal: gpu.Finished, Name: prefix + "request_success_total"},
		{Signal: gpu.KVCache, Name: prefix + "kv_cache_usage_perc", Scale: ratio},
		{Signal: gpu.KVCache, Name: prefix + "gpu_cache_usage_perc", Scale: ratio},
	}
}

func sglang(prefix string) []Series {
	return []Series{
		{Signal: gpu.Waiting, Name: prefix + "num_queue_reqs"},
		{Signal: gpu.Running, Name: prefix + "num_running_reqs"},
		{Signal: gpu.Finished, Name: prefix + "num_requests_total"},
		{Signal: gpu.KVCache, Name: prefix + "token_usage", Scale: ratio},
	}
}
