package aggregator_test

import "testing"

// The dialect tables are tested here, where a row can be followed to a value.
func TestDialects(t *testing.T) {
	const (
		used, share, temp, power = "web gpu_memory_used_bytes", "web gpu_memory_utilization", "web gpu_temperature", "web gpu_power_watts"
		waiting, running, cache  = "web inference_requests_waiting", "web inference_requests_running", "web inference_kv_cache_utilization"
	)
	run(t, map[string]scenario{
		"dcgm profiling": {
			series: `DCGM_FI_PROF_SM_ACTIVE{UUID=a,@web} 0.5 1.29 0.5
				DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{UUID=a,@web} 0.25
				DCGM_FI_PROF_DRAM_ACTIVE{UUID=a,@web} 0.125`,
			want: want{"web gpu_sm_activity": "50", "web gpu_tensor_activity": "25", "web gpu_memory_bandwidth_utilization": "12.5"},
		},
		"dcgm 4.6": {
			series: `DCGM_FI_DEV_GPU_UTIL_RATIO{UUID=a,@web} 1
				DCGM_FI_DEV_GPU_TEMP_CELSIUS{UUID=a,@web} 60
				DCGM_FI_DEV_BOARD_POWER_WATTS{UUID=a,@web} 300
				POWER{UUID=a,@web} 300
				DCGM_FI_PROF_SM_UTIL_RATIO{UUID=a,@web} 0.5`,
			want: want{"web": "1", temp: "60", power: "300", "web gpu_sm_activity": "50"},
		},
		"dcgm 1.x": {
			series: `dcgm_gpu_utilization{uuid=a,pod_namespace=team,pod_name=web} 40
				dcgm_fb_used{uuid=a,pod_namespace=team,pod_name=web} 1
				dcgm_fb_free{uuid=a,pod_namespace=team,pod_name=web} 3`,
			want: want{"web": "40", used: "1048576", share: "25"},
		},
		"dcgm in lower case": {series: "dcgm_fi_prof_gr_engine_active{uuid=a,gpu_i_id=1,+web} 0.3\n\tdcgm_fi_dev_gpu_util{uuid=a,gpu_i_id=1,+web} 0", want: want{"web": "30"}},
		"nvidia_gpu": {
			series: `nvidia_gpu_duty_cycle{minor_number=0,namespace_name=team,pod_name=web} 71
				nvidia_gpu_memory_used_bytes{gpu=0,+web} 5000000000
				nvidia_gpu_temperature{gpu=0,+web} 66
				nvidia_gpu_power_usage_milliwatts{gpu=0,+web} 70500`,
			want: want{"web": "71", used: "5000000000", temp: "66", power: "70.5"},
		},
		"GKE's plugin": {
			series: "duty_cycle{accelerator_id=a,+web} 33\n\tduty_cycle{fan=1,+web} 99\n\tmemory_used{accelerator_id=a,+web} 1\n\tmemory_total{accelerator_id=a,+web} 4",
			want:   want{"web": "33", share: "25"},
		},
		"TKE is off by default": {series: "pod_core_usage{+web} 45", want: want{"web": "NoSeries"}},
		"TKE's exporter":        {config: "dialects: {enable: [tke]}", series: "pod_core_usage{+web} 45\n\tpod_mem_usage{+web} 2", want: want{"web": "45", used: "2097152"}},
		"TKE's rules": {
			config: "dialects: {enable: [tke]}",
			series: "k8s_pod_rate_gpu_used_request{namespace=team,pod_name=web} 45\n\tk8s_pod_rate_gpu_memory_used_request{namespace=team,pod_name=web} 20",
			want:   want{"web": "45", share: "20"},
		},
		"HAMi beside dcgm": {
			series: `hami_container_device_utilization_ratio{device_uuid=GPU-a,container=one,+web} 20
				hami_container_device_utilization_ratio{device_uuid=GPU-a,container=two,+web} 10
				hami_vgpu_memory_used_bytes{device_uuid=GPU-a,container=one,+web} 1
				hami_vgpu_memory_limit_bytes{device_uuid=GPU-a,container=one,+web} 2
				UTIL{UUID=GPU-a,Hostname=node-1,@web} 90`,
			want: want{"web": "30", share: "50", "node": "90", "node gpu_count": "1"},
		},
		"old HAMi": {series: "Device_utilization_desc_of_container{deviceuuid=a,podnamespace=team,podname=web,ctrname=c} 20", want: want{"web": "20"}},
		"AMD": {
			series: `amd_gpu_gfx_activity{gpu_id=0,gpu_partition_id=0,+web} 40
				amd_gpu_gfx_activity{gpu_id=1,gpu_partition_id=1,+web} 0
				gpu_used_vram{gpu_id=0,gpu_partition_id=0,+web} 1
				gpu_used_vram{gpu_id=0,gpu_partition_id=1,+web} 2
				gpu_junction_temperature{gpu_id=0,+web} 0
				gpu_edge_temperature{gpu_id=0,+web} 55`,
			want: want{"web": "40", used: "3145728", temp: "55"},
		},
		"Intel XPU Manager": {
			series: `xpum_engine_ratio{uuid=a,kube_namespace=team,kube_pod=web} 0.4
				xpum_memory_used_bytes{uuid=a,kube_namespace=team,kube_pod=web} 7
				xpum_memory_ratio{uuid=a,kube_namespace=team,kube_pod=web} 0.3
				xpum_temperature_celsius{uuid=a,location=gpu,kube_namespace=team,kube_pod=web} 50
				xpum_temperature_celsius{uuid=a,location=memory,kube_namespace=team,kube_pod=web} 70`,
			want: want{"web": "40", share: "30", temp: "50"},
		},
		"Intel xpumd": {
			series: "hw_gpu_utilization_ratio{pci_bdf=1,hw_gpu_task=compute,node=node-1} 0.6\n\thw_gpu_utilization_ratio{pci_bdf=1,hw_gpu_task=copy,node=node-1} 0.1",
			want:   want{"node": "60"},
		},
		"two producers, one device": {
			series: "USED{UUID=a,gpu=0,@web} 1\n\tnvidia_gpu_memory_used_bytes{gpu=0,+web} 9\n\tmemory_used{accelerator_id=GPU-a,+web} 9",
			want:   want{used: "1048576"},
		},
		"the second producer steps in": {series: "UTIL{UUID=a,@web} 5 5" + silent + "\n\tnvidia_gpu_duty_cycle{uuid=a,+web} 70", want: want{"web gpu_utilization gpus=sum": "70"}},
		"vLLM": {
			series: `vllm:num_requests_waiting{engine=0,+web} 3
				vllm:num_requests_waiting{engine=1,+web} 4
				vllm:kv_cache_usage_perc{engine=0,+web} 0.4
				vllm:gpu_cache_usage_perc{+web} 0.4`,
			want: want{waiting: "7", cache + " gpus=sum": "40", "node inference_requests_waiting": "7"},
		},
		"SGLang": {
			series: `sglang:num_running_reqs{dp_rank=0,tp_rank=0,+web} 5
				sglang:num_running_reqs{dp_rank=0,tp_rank=1,+web} 5
				sglang:num_running_reqs{dp_rank=1,tp_rank=2,priority=1,+web} 1
				sglang:num_running_reqs{dp_rank=1,tp_rank=2,priority=2,+web} 2
				sglang_num_queue_reqs{+web} 6
				sglang_num_queue_reqs{priority=1,+web} 6`,
			want: want{running: "8", waiting: "6"},
		},
		"TGI": {series: "tgi_queue_size{+web} 2\n\ttgi_batch_current_size{+web} 9", want: want{waiting: "2", running: "9"}},
		"Triton": {
			series: "nv_inference_pending_request_count{model=a,+web} 2\n\tnv_inference_pending_request_count{model=b,+web} 3",
			want:   want{waiting: "5"},
		},
		"Triton with TensorRT-LLM": {
			series: "nv_trt_llm_request_metrics{request_type=waiting,+web} 2\n\tnv_trt_llm_request_metrics{request_type=scheduled,+web} 7\n\tnv_trt_llm_request_metrics{request_type=max,+web} 64",
			want:   want{waiting: "2", running: "7"},
		},
		"NIM": {series: "num_requests_waiting{+web} 2\n\tgpu_cache_usage_perc{+web} 0.5", want: want{waiting: "2", cache: "50"}},
	})
}
