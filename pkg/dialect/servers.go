package dialect

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// servers lists the inference servers. One source speaks for a whole pod, so a
// server that emits an old and a new name, or wraps another, counts once.
func servers() []Dialect {
	return []Dialect{{
		Name:         "vllm",
		MayBeRenamed: true,
		Layout: Layout{
			// Ray Serve runs several replicas in one pod, and names them.
			Engine:     []string{"container", "model_name", "engine", "ReplicaId", "WorkerId"},
			Share:      []string{"finished_reason"},
			RelayLabel: "server",
			OnePort:    true,
			Batches:    true,
		},
		Series: slices.Concat(vllm("vllm:"), vllm("vllm_"), vllm("kserve_vllm:"), inRayServe(vllm("ray_vllm_"))),
	}, {
		// Tensor-parallel ranks repeat the same requests, so they are not engines.
		Name:         "sglang",
		MayBeRenamed: true,
		Layout: Layout{
			Engine:  []string{"container", "model_name", "engine_type", "dp_rank"},
			Share:   []string{"priority"},
			Batches: true,
		},
		Series: slices.Concat(sglang("sglang:"), sglang("sglang_")),
	}, {
		Name:         "tgi",
		MayBeRenamed: true,
		Layout:       Layout{Engine: []string{"container"}, Batches: true},
		Series: []Series{
			{Signal: gpu.Waiting, Name: "tgi_queue_size"},
			{Signal: gpu.Running, Name: "tgi_batch_current_size"},
			{Signal: gpu.Finished, Name: "tgi_request_success"},
			{Signal: gpu.Tokens, Name: "tgi_request_generated_tokens_sum"},
			{Signal: gpu.TokenSeconds, Name: "tgi_request_inference_duration_sum"},
			{Signal: gpu.TimePerToken, Name: "tgi_request_mean_time_per_token_duration_bucket"},
		},
	}, {
		Name:         "llama-cpp",
		MayBeRenamed: true,
		Layout:       Layout{Engine: []string{"container"}, Batches: true},
		Series:       slices.Concat(llamaCpp("llamacpp:"), llamaCpp("llamacpp_")),
	}, {
		Name:   "tei",
		Layout: Layout{Engine: []string{"container"}, Share: []string{"method"}},
		Series: []Series{
			{Signal: gpu.Waiting, Name: "te_queue_size"},
			{Signal: gpu.Finished, Name: "te_request_success"},
		},
	}, {
		Name:   "triton",
		Layout: Layout{Engine: []string{"container", "model", "version"}, EnginesEnd: true},
		Series: []Series{
			{Signal: gpu.Waiting, Name: "nv_trt_llm_request_metrics", Match: is("request_type", "waiting")},
			{Signal: gpu.Waiting, Name: "nv_inference_pending_request_count"},
			{Signal: gpu.Waiting, Name: "nv_trt_llm_request_metrics", Match: is("request_type", "active"), Role: Active},
			{Signal: gpu.Waiting, Name: "nv_trt_llm_request_metrics", Match: is("request_type", "max"), Role: Slots},
			// Triton's vLLM backend gives this counter Triton's labels.
			{Signal: gpu.Waiting, Name: "vllm:prompt_tokens_total", Match: slices.Concat(has("model"), has("version"), is("model_name", "")), Role: NoQueue},
			// Only a decoupled model has a first response that is not its last.
			{Signal: gpu.Waiting, Name: "nv_inference_first_response_histogram_ms_count", Role: NoQueue},
			{Signal: gpu.Running, Name: "nv_trt_llm_request_metrics", Match: is("request_type", "scheduled")},
			{Signal: gpu.Finished, Name: "nv_inference_request_success"},
		},
	}, {
		Name:         "trtllm",
		MayBeRenamed: true,
		Layout:       Layout{Engine: []string{"container", "model_name", "dp_rank"}, FirstRank: "dp_rank", Share: []string{"finished_reason"}, Batches: true},
		Series: []Series{
			{Signal: gpu.Waiting, Name: "trtllm_num_requests_waiting"},
			// When its cache is full, it counts the requests that wait for room as running.
			{Signal: gpu.Waiting, Name: "trtllm_num_requests_running", Role: Admitted},
			{Signal: gpu.Waiting, Name: "trtllm_num_scheduled_requests", Role: Scheduled},
			{Signal: gpu.Running, Name: "trtllm_num_scheduled_requests", SetAtRequestEnd: true},
			{Signal: gpu.Running, Name: "trtllm_num_requests_running", SetAtRequestEnd: true},
			{Signal: gpu.Finished, Name: "trtllm_request_success_total"},
			{Signal: gpu.Tokens, Name: "trtllm_generation_tokens_total", CountsFirstToken: true},
			{Signal: gpu.FirstTokenSeconds, Name: "trtllm_time_to_first_token_seconds_sum"},
			{Signal: gpu.TokenSeconds, Name: "trtllm_request_decode_time_seconds_sum"},
			{Signal: gpu.TimeToFirstToken, Name: "trtllm_time_to_first_token_seconds_bucket"},
			{Signal: gpu.TimePerToken, Name: "trtllm_time_per_output_token_seconds_bucket"},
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
		Layout: Layout{Engine: []string{"container", "model_name"}, Batches: true},
		Series: []Series{
			{Signal: gpu.Waiting, Name: "num_requests_waiting"},
			{Signal: gpu.Running, Name: "num_requests_running"},
			{Signal: gpu.Finished, Name: "request_finish_total"},
			{Signal: gpu.KVCache, Name: "gpu_cache_usage_perc", Scale: ratio},
			{Signal: gpu.Tokens, Name: "generation_tokens_total"},
			{Signal: gpu.TokenSeconds, Name: "e2e_request_latency_seconds_sum"},
			{Signal: gpu.TimeToFirstToken, Name: "time_to_first_token_seconds_bucket"},
			{Signal: gpu.TimePerToken, Name: "time_per_output_token_seconds_bucket"},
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
		// Not the histogram's count: with speculative decoding, one observation is several tokens.
		{Signal: gpu.Tokens, Name: prefix + "generation_tokens_total", CountsFirstToken: true},
		{Signal: gpu.PromptTokens, Name: prefix + "prompt_tokens_total"},
		{Signal: gpu.FirstTokenSeconds, Name: prefix + "time_to_first_token_seconds_sum"},
		{Signal: gpu.Deferred, Name: prefix + "num_requests_waiting_by_reason", Match: is("reason", "deferred")},
		{Signal: gpu.TokenSeconds, Name: prefix + "inter_token_latency_seconds_sum", EachToken: true},
		{Signal: gpu.TokenSeconds, Name: prefix + "time_per_output_token_seconds_sum", EachToken: true},
		{Signal: gpu.TimeToFirstToken, Name: prefix + "time_to_first_token_seconds_bucket"},
		{Signal: gpu.TimePerToken, Name: prefix + "inter_token_latency_seconds_bucket"},
		{Signal: gpu.TimePerToken, Name: prefix + "time_per_output_token_seconds_bucket"},
	}
}

// inRayServe marks the series of replicas, which come and go within a pod.
func inRayServe(series []Series) []Series {
	for i := range series {
		series[i].EnginesEnd = true
	}
	return series
}

func sglang(prefix string) []Series {
	gauges := []Series{
		{Signal: gpu.Waiting, Name: prefix + "num_queue_reqs"},
		// With prefill and decode apart, requests wait here. SGLang's own load figure adds the same two.
		{Signal: gpu.Waiting, Name: prefix + "num_decode_prealloc_queue_reqs", Role: ExtraQueue},
		{Signal: gpu.Waiting, Name: prefix + "num_prefill_bootstrap_queue_reqs", Role: ExtraQueue},
		{Signal: gpu.Running, Name: prefix + "num_running_reqs"},
		{Signal: gpu.KVCache, Name: prefix + "token_usage", Scale: ratio},
	}
	counters := []Series{
		{Signal: gpu.Finished, Name: prefix + "num_requests_total"},
		// The histogram counts each token as it comes, and the counter only when its request ends.
		{Signal: gpu.Tokens, Name: prefix + "inter_token_latency_seconds_count"},
		{Signal: gpu.Tokens, Name: prefix + "generation_tokens_total"},
		{Signal: gpu.TokenSeconds, Name: prefix + "inter_token_latency_seconds_sum", EachToken: true},
		{Signal: gpu.FirstTokenSeconds, Name: prefix + "time_to_first_token_seconds_sum"},
		{Signal: gpu.TimeToFirstToken, Name: prefix + "time_to_first_token_seconds_bucket"},
		{Signal: gpu.TimePerToken, Name: prefix + "inter_token_latency_seconds_bucket"},
		{Signal: gpu.TimePerToken, Name: prefix + "time_per_output_token_seconds_bucket"},
	}
	// They are split by is_streaming, by priority and by the user's own labels. Unlike a gauge, none is the total.
	for i := range counters {
		counters[i].EveryLabelIsPart = true
	}
	return append(gauges, counters...)
}

func llamaCpp(prefix string) []Series {
	return []Series{
		{Signal: gpu.Waiting, Name: prefix + "requests_deferred"},
		{Signal: gpu.Running, Name: prefix + "requests_processing"},
		{Signal: gpu.Tokens, Name: prefix + "tokens_predicted_total"},
		{Signal: gpu.TokenSeconds, Name: prefix + "tokens_predicted_seconds_total"},
		{Signal: gpu.FirstTokenSeconds, Name: prefix + "prompt_seconds_total"},
		// An embedding moves no other counter.
		{Signal: gpu.Steps, Name: prefix + "n_decode_total"},
	}
}
