package attribution_test

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// The dialect tables are tested here, where a row can be followed to a value.
func TestDialects(t *testing.T) {
	const (
		used, share, temp, power = "web gpu_memory_used_bytes", "web gpu_memory_utilization", "web gpu_temperature", "web gpu_power_watts"
		waiting, running, cache  = "web inference_requests_waiting", "web inference_requests_running", "web inference_kv_cache_utilization"
	)
	scene.Run(t, map[string]scene.Scenario{
		"dcgm profiling": {
			Series: `DCGM_FI_PROF_SM_ACTIVE{UUID=a,@web} 0.5 1.29 0.5
				DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{UUID=a,@web} 0.25
				DCGM_FI_PROF_DRAM_ACTIVE{UUID=a,@web} 0.125`,
			Want: scene.Want{"web gpu_sm_activity": "50", "web gpu_tensor_activity": "25", "web gpu_memory_bandwidth_utilization": "12.5"},
		},
		"dcgm 4.6": {
			Series: `DCGM_FI_DEV_GPU_UTIL_RATIO{UUID=a,@web} 1
				DCGM_FI_DEV_GPU_TEMP_CELSIUS{UUID=a,@web} 60
				DCGM_FI_DEV_BOARD_POWER_WATTS{UUID=a,@web} 300
				POWER{UUID=a,@web} 300
				DCGM_FI_PROF_SM_UTIL_RATIO{UUID=a,@web} 0.5`,
			Want: scene.Want{"web": "1", temp: "60", power: "300", "web gpu_sm_activity": "50"},
		},
		"dcgm 1.x": {
			Series: `dcgm_gpu_utilization{uuid=a,pod_namespace=team,pod_name=web} 40
				dcgm_fb_used{uuid=a,pod_namespace=team,pod_name=web} 1
				dcgm_fb_free{uuid=a,pod_namespace=team,pod_name=web} 3`,
			Want: scene.Want{"web": "40", used: "1048576", share: "25"},
		},
		"dcgm in lower case": {Series: "dcgm_fi_prof_gr_engine_active{uuid=a,gpu_i_id=1,+web} 0.3\n\tdcgm_fi_dev_gpu_util{uuid=a,gpu_i_id=1,+web} 0", Want: scene.Want{"web": "30"}},
		"nvidia_gpu": {
			Series: `nvidia_gpu_duty_cycle{minor_number=0,namespace_name=team,pod_name=web} 71
				nvidia_gpu_memory_used_bytes{gpu=0,+web} 5000000000
				nvidia_gpu_temperature{gpu=0,+web} 66
				nvidia_gpu_power_usage_milliwatts{gpu=0,+web} 70500`,
			Want: scene.Want{"web": "71", used: "5000000000", temp: "66", power: "70.5"},
		},
		"GKE's plugin": {
			Series: "duty_cycle{accelerator_id=a,+web} 33\n\tduty_cycle{fan=1,+web} 99\n\tmemory_used{accelerator_id=a,+web} 1\n\tmemory_total{accelerator_id=a,+web} 4",
			Want:   scene.Want{"web": "33", share: "25"},
		},
		"TKE is off by default": {Series: "pod_core_usage{+web} 45", Want: scene.Want{"web": "NoSeries"}},
		"TKE's exporter":        {Config: "dialects: {enable: [tke]}", Series: "pod_core_usage{+web} 45\n\tpod_mem_usage{+web} 2", Want: scene.Want{"web": "45", used: "2097152"}},
		"TKE's rules": {
			Config: "dialects: {enable: [tke]}",
			Series: "k8s_pod_rate_gpu_used_request{namespace=team,pod_name=web} 45\n\tk8s_pod_rate_gpu_memory_used_request{namespace=team,pod_name=web} 20",
			Want:   scene.Want{"web": "45", share: "20"},
		},
		"HAMi beside dcgm": {
			Series: `hami_container_device_utilization_ratio{device_uuid=GPU-a,container=one,+web} 20
				hami_container_device_utilization_ratio{device_uuid=GPU-a,container=two,+web} 10
				hami_vgpu_memory_used_bytes{device_uuid=GPU-a,container=one,+web} 1
				hami_vgpu_memory_limit_bytes{device_uuid=GPU-a,container=one,+web} 2
				UTIL{UUID=GPU-a,Hostname=node-1,@web} 90`,
			Want: scene.Want{"web": "30", share: "50", "node": "90", "node gpu_count": "1"},
		},
		"old HAMi": {Series: "Device_utilization_desc_of_container{deviceuuid=a,podnamespace=team,podname=web,ctrname=c} 20", Want: scene.Want{"web": "20"}},
		"AMD": {
			Series: `amd_gpu_gfx_activity{gpu_id=0,gpu_partition_id=0,+web} 40
				amd_gpu_gfx_activity{gpu_id=1,gpu_partition_id=1,+web} 0
				gpu_used_vram{gpu_id=0,gpu_partition_id=0,+web} 1
				gpu_used_vram{gpu_id=0,gpu_partition_id=1,+web} 2
				gpu_junction_temperature{gpu_id=0,+web} 0
				gpu_edge_temperature{gpu_id=0,+web} 55`,
			Want: scene.Want{"web": "40", used: "3145728", temp: "55"},
		},
		"Intel XPU Manager": {
			Series: `xpum_engine_ratio{uuid=a,kube_namespace=team,kube_pod=web} 0.4
				xpum_memory_used_bytes{uuid=a,kube_namespace=team,kube_pod=web} 7
				xpum_memory_ratio{uuid=a,kube_namespace=team,kube_pod=web} 0.3
				xpum_temperature_celsius{uuid=a,location=gpu,kube_namespace=team,kube_pod=web} 50
				xpum_temperature_celsius{uuid=a,location=memory,kube_namespace=team,kube_pod=web} 70`,
			Want: scene.Want{"web": "40", share: "30", temp: "50"},
		},
		"Intel xpumd": {
			Series: "hw_gpu_utilization_ratio{pci_bdf=1,hw_gpu_task=compute,node=node-1} 0.6\n\thw_gpu_utilization_ratio{pci_bdf=1,hw_gpu_task=copy,node=node-1} 0.1",
			Want:   scene.Want{"node": "60"},
		},
		"two producers, one device": {
			Series: "USED{UUID=a,gpu=0,@web} 1\n\tnvidia_gpu_memory_used_bytes{gpu=0,+web} 9\n\tmemory_used{accelerator_id=GPU-a,+web} 9",
			Want:   scene.Want{used: "1048576"},
		},
		"the second producer steps in": {Series: "UTIL{UUID=a,@web} 5 5" + scene.Silent + "\n\tnvidia_gpu_duty_cycle{uuid=a,+web} 70", Want: scene.Want{"web gpu_utilization gpus=sum": "70"}},
		"vLLM": {
			Series: `vllm:num_requests_waiting{engine=0,+web} 3
				vllm:num_requests_waiting{engine=1,+web} 4
				vllm:kv_cache_usage_perc{engine=0,+web} 0.4
				vllm:gpu_cache_usage_perc{+web} 0.4`,
			Want: scene.Want{waiting: "7", cache + " gpus=sum": "40", "node inference_requests_waiting": "7"},
		},
		"SGLang": {
			Series: `sglang:num_running_reqs{dp_rank=0,tp_rank=0,+web} 5
				sglang:num_running_reqs{dp_rank=0,tp_rank=1,+web} 5
				sglang:num_running_reqs{dp_rank=1,tp_rank=2,priority=1,+web} 1
				sglang:num_running_reqs{dp_rank=1,tp_rank=2,priority=2,+web} 2
				sglang_num_queue_reqs{+web} 6
				sglang_num_queue_reqs{priority=1,+web} 6`,
			Want: scene.Want{running: "8", waiting: "6"},
		},
		"TGI": {Series: "tgi_queue_size{+web} 2\n\ttgi_batch_current_size{+web} 9", Want: scene.Want{waiting: "2", running: "9"}},
		"Triton": {
			Series: "nv_inference_pending_request_count{model=a,+web} 2\n\tnv_inference_pending_request_count{model=b,+web} 3",
			Want:   scene.Want{waiting: "5"},
		},
		"Triton with TensorRT-LLM": {
			Series: "nv_trt_llm_request_metrics{request_type=waiting,+web} 2\n\tnv_trt_llm_request_metrics{request_type=scheduled,+web} 7\n\tnv_trt_llm_request_metrics{request_type=max,+web} 64",
			Want:   scene.Want{waiting: "2", running: "7"},
		},
		"NIM": {Series: "num_requests_waiting{+web} 2\n\tgpu_cache_usage_perc{+web} 0.5", Want: scene.Want{waiting: "2", cache: "50"}},
	})
}

func TestMoreProducers(t *testing.T) {
	const used, temperature, power = " gpu_memory_used_bytes", " gpu_temperature", " gpu_power_watts"
	scene.Run(t, map[string]scene.Scenario{
		"Triton's own": {
			Series: "nv_gpu_utilization{gpu_uuid=GPU-a,+web} 0.4\n\tnv_gpu_memory_used_bytes{gpu_uuid=GPU-a,+web} 1\n\tnv_gpu_memory_total_bytes{gpu_uuid=GPU-a,+web} 4",
			Want:   scene.Want{"web": "40", "web gpu_memory_utilization": "25"},
		},
		"nvidia_gpu_exporter": {
			Series: "nvidia_smi_utilization_gpu_ratio{uuid=a,node=node-1} 0.4\n\tnvidia_smi_temperature_gpu{uuid=a,node=node-1} 61\n\tnvidia_smi_power_draw_watts{uuid=a,node=node-1} 70",
			Want:   scene.Want{"node": "40", "node" + temperature: "61", "node" + power: "70"},
		},
		"Neuron": {
			Pods: scene.Pods{"web": scene.With(fixture.Wants("aws.amazon.com/neuron", 1))},
			Series: `neuroncore_utilization_ratio{neuroncore=0,+web} 0.2
				neuroncore_utilization_ratio{neuroncore=1,+web} 0.6
				neuron_runtime_memory_used_bytes{memory_location=neuron_device,+web} 100
				neuron_runtime_memory_used_bytes{memory_location=host,+web} 900`,
			Want: scene.Want{"web": "40", "web" + used: "100"},
		},
		"Ascend": {
			Pods:   scene.Pods{"web": scene.With(fixture.Wants("huawei.com/Ascend910", 1))},
			Series: "npu_chip_info_utilization{id=0,vdie_id=a,namespace=team,pod_name=web} 40\n\tnpu_chip_info_hbm_used_memory{id=0,vdie_id=a,namespace=team,pod_name=web} 1",
			Want:   scene.Want{"web": "40", "web" + used: "1048576"},
		},
	})
}
