package serving

import "testing"

func TestAnUnknownNameSuggestsOurs(t *testing.T) {
	for name, want := range map[string]string{
		"vllm_num_requests_running":        "inference_requests_running",
		"vllm:num_requests_waiting":        "inference_requests_waiting",
		"vllm:time_to_first_token_seconds": "inference_time_to_first_token_seconds",
		"dcgm_fi_dev_gpu_util":             "gpu_utilization",
		"DCGM_FI_DEV_GPU_UTIL_avg":         "gpu_utilization",
		"DCGM_FI_DEV_FB_USED":              "gpu_memory_used_bytes",
		"DCGM_FI_DEV_FB_USED_PERCENT":      "gpu_memory_utilization",
		"gpu_util":                         "gpu_utilization",
		"gpu-utilisation":                  "gpu_utilization",
		"jvm_memory_used":                  "",
		"http_requests_per_second":         "",
	} {
		if got := likelyMeant(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
