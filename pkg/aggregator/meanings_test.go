package aggregator_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// These tests are of series that do not mean what their names say.

func TestDeviceIdentity(t *testing.T) {
	const zeros = "gpu_uuid=00000000-0000-0000-0000-000000000000,hostname=node-1,gpu_partition_id=4294967295"
	run(t, map[string]scenario{
		"AMD in a VM": {
			pods:   pods{"web": gpus(2)},
			series: "gpu_gfx_activity{gpu_id=0," + zeros + ",+web} 90\n\tgpu_gfx_activity{gpu_id=1," + zeros + ",+web} 10",
			want:   want{"web": "50", "node gpu_count": "2"},
		},
		"AMD partitions": {
			pods: pods{"web": nil, "b": nil},
			series: `gpu_gfx_activity{gpu_id=0,gpu_partition_id=0,gpu_compute_partition_type=dpx,hostname=node-1,+web} 55
				gpu_gfx_busy_instantaneous{gpu_id=0,gpu_partition_id=0,xcc_index=0,hostname=node-1,+web} 10
				gpu_gfx_busy_instantaneous{gpu_id=0,gpu_partition_id=0,xcc_index=1,hostname=node-1,+web} 30
				gpu_gfx_busy_instantaneous{gpu_id=0,gpu_partition_id=1,xcc_index=0,hostname=node-1,+b} 90
				gpu_gfx_busy_instantaneous{gpu_id=0,gpu_partition_id=1,xcc_index=1,hostname=node-1,+b} 90`,
			want: want{"web": "20", "b": "90", "node": "55", "node gpu_count": "2"},
		},
		"a split AMD card's activity is no pod's": {
			series: "gpu_gfx_activity{gpu_id=0,gpu_partition_id=0,gpu_compute_partition_type=CPX,hostname=node-1,+web} 55",
			want:   want{"web": "Unattributed", "node": "55"},
		},
		"Intel's subdevices and sensors": {
			series: `hw_memory_usage_bytes{pci_bdf=a,node=node-1,com_intel_subdevice_id=0} 100
				hw_memory_usage_bytes{pci_bdf=a,node=node-1,com_intel_subdevice_id=1} 300
				hw_gpu_utilization_ratio{pci_bdf=a,node=node-1,com_intel_subdevice_id=0,hw_gpu_task=compute} 0.8
				hw_gpu_utilization_ratio{pci_bdf=a,node=node-1,com_intel_subdevice_id=0,hw_gpu_task=copy} 0.1
				hw_gpu_utilization_ratio{pci_bdf=a,node=node-1,com_intel_subdevice_id=1,hw_gpu_task=compute} 0.4
				hw_temperature_celsius{pci_bdf=a,node=node-1,hw_sensor_location=gpu} 60
				hw_temperature_celsius{pci_bdf=a,node=node-1,hw_sensor_location=memory} 80`,
			want: want{"node gpu_memory_used_bytes": "400", "node": "60", "node gpu_temperature": "60", "node gpu_count": "1"},
		},
		"a scrape that keeps only the node and the index": {series: "UTIL{gpu=0,instance=node-1} 66", want: want{"web": "Unattributed", "node": "66"}},
		"a scrape that sets only the namespace":           {series: "UTIL{UUID=a,namespace=infra,exported_namespace=team,pod=web} 75", want: want{"web": "75"}},
	})
}

func TestSharesOfACard(t *testing.T) {
	const share, card = "\n\thami_container_device_utilization_ratio{device_uuid=a,", "\n\thami_host_gpu_utilization_ratio{device_uuid=a,node=node-1} "
	heldTo30 := edit(func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits["nvidia.com/gpucores"] = resource.MustParse("30")
	})
	byAnnotation := edit(func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = nil
		pod.Annotations = map[string]string{"gpu-fraction": "0.5"}
	})
	monitor := edit(func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = nil
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: new("nvidia-dcgm-exporter-admin")}}
	})
	run(t, map[string]scenario{
		"a core limit":           {pods: pods{"web": heldTo30}, series: share + "+web} 15 33", want: want{"web": "80", "node": "24"}},
		"bursts over the limit":  {pods: pods{"web": heldTo30}, series: share + "+web} 70 0 60 0", want: want{"web": "100"}},
		"a fraction":             {pods: pods{"web": byAnnotation}, series: share + "+web} 40", want: want{"web": "80"}},
		"readings over 100":      {series: share + "+web} 20 112 125 108", want: want{"web": "80"}},
		"garbage is not capped":  {series: share + "+web} 20 20 4294967295 20", want: want{"web": "20"}},
		"a false 0":              {series: share + "+web} 0" + card + "95", want: want{"web": "BlindShares"}},
		"a true 0":               {pods: pods{"web": nil, "b": nil}, series: share + "+web} 0" + share + "+b} 92" + card + "95", want: want{"web": "0"}},
		"a false 0 beside a pod": {pods: pods{"web": nil, "b": heldTo30}, series: share + "+web} 0" + share + "+b} 30" + card + "95", want: want{"web": "BlindShares", "b": "100"}},
		"the older card series":  {series: "HostCoreUtilization{deviceuuid=a,deviceidx=0,node=node-1} 45", want: want{"node": "45"}},
		"an exporter's claim": {
			pods:   pods{"web": nil, "exporter": monitor},
			series: "UTIL{UUID=a,Hostname=node-1,@web} 80\n\tUTIL{UUID=b,Hostname=node-1,+exporter} 0",
			want:   want{"group": "80", "node gpu_allocated_count": "1"},
		},
	})
}

func TestImpossibleSamples(t *testing.T) {
	run(t, map[string]scenario{
		"most of the window": {series: "UTIL{UUID=a,@web} 5 5 5 900 900 900 5", want: want{"web": "Impossible", "web gpu_utilization window=5m": "5"}},
		"a stale mark":       {series: "UTIL{UUID=a,@web} 50 50 NaN" + silent, want: want{"web": "Stale"}},
	})
}

func TestQueuesAndTheirOwners(t *testing.T) {
	const waiting, running = "web inference_requests_waiting", "web inference_requests_running"
	const tensorRT = "\n\tnv_trt_llm_request_metrics{model=m,+web,request_type="
	run(t, map[string]scenario{
		"a router repeats its engines": {
			pods:   pods{"web": nil, "router": nil},
			series: "vllm:num_requests_running{model_name=m,+web} 3\n\tvllm:num_requests_running{server=web,+router} 3",
			want:   want{"group inference_requests_running": "3"},
		},
		"two kinds of server in one pod": {
			series: "vllm:num_requests_waiting{container=llm,+web} 3\n\tte_queue_size{container=embed,+web} 4\n\tkserve_vllm:num_requests_waiting{container=proxy,+web} 3",
			want:   want{waiting: "7"},
		},
		"one of two kinds of server is silent": {
			series: "vllm:num_requests_waiting{container=llm,+web} 50 50" + silent + "\n\tte_queue_size{container=embed,+web} 0",
			want:   want{waiting: "Stale"},
		},
		"two servers in one container": {
			series: "vllm:num_requests_waiting{job=j,instance=a:8000,+web} 5\n\tvllm:num_requests_waiting{job=j,instance=a:8001,+web} 7",
			want:   want{waiting: "12"},
		},
		"SGLang's other queue is silent": {
			series: "sglang:num_queue_reqs{+web} 0\n\tsglang:num_decode_prealloc_queue_reqs{+web} 24 24" + silent,
			want:   want{waiting: "Stale"},
		},
		"one pod of two hides its queue": {
			pods:   siblings("web", "b"),
			series: tensorRT + "waiting} 0" + tensorRT + "active} 8 8 8 7" + tensorRT + "max} 8\n\tnv_trt_llm_request_metrics{request_type=waiting,+b} 0",
			want:   want{waiting: "HiddenQueue", "group inference_requests_waiting": "HiddenQueue"},
		},
		"an older SGLang prefill server": {
			series: "sglang:num_running_reqs{+web} 0\n\tsglang:num_queue_reqs{+web} 0\n\tsglang:num_requests_total{+web} 0 75 150 225",
			want:   want{demand: "NoServerSeries"},
		},
		"Ray's replicas": {series: "ray_vllm_num_requests_waiting{ReplicaId=a,+web} 3\n\tray_vllm_num_requests_waiting{ReplicaId=b,+web} 4", want: want{waiting: "7"}},
		"SGLang's decode side, under both spellings": {
			series: "sglang:num_queue_reqs{+web} 1\n\tsglang:num_decode_prealloc_queue_reqs{+web} 24\n\tsglang_num_queue_reqs{+web} 1\n\tsglang_num_decode_prealloc_queue_reqs{+web} 24",
			want:   want{waiting: "25"},
		},
		"SGLang's completions add up": {
			series: "sglang:num_running_reqs{+web} 4\n\tsglang:num_queue_reqs{+web} 6" +
				"\n\tsglang:num_requests_total{is_streaming=true,+web} 0 10 20 30\n\tsglang:num_requests_total{is_streaming=false,+web} 0 5 10 15",
			want: want{demand: "110"},
		},
		"trtllm-serve's cache is full": {
			series: "trtllm_num_requests_running{+web} 99\n\ttrtllm_num_scheduled_requests{+web} 5\n\ttrtllm_num_requests_waiting{+web} 2",
			want:   want{waiting: "96", running: "5"},
		},
		"TensorRT-LLM's slots are full": {
			series: tensorRT + "waiting} 0" + tensorRT + "scheduled} 8" + tensorRT + "active} 8" + tensorRT + "max} 8",
			want:   want{waiting: "HiddenQueue", demand: "100"},
		},
		"TensorRT-LLM has room": {series: tensorRT + "waiting} 0" + tensorRT + "active} 7" + tensorRT + "max} 8", want: want{waiting: "0"}},
		"Triton's vLLM backend": {
			series: fullGPU + "\n\tnv_inference_pending_request_count{model=m,version=1,+web} 0\n\tvllm:prompt_tokens_total{model=m,version=1,+web} 5e9",
			want:   want{waiting: "HiddenQueue", demand: "NoServerSeries"},
		},
		"a Triton ensemble": {
			series: fullGPU + `
				nv_inference_pending_request_count{model=llm,+web} 60
				nv_inference_pending_request_count{model=after,+web} 0 0 1 1
				nv_inference_request_success{model=llm,+web} 0 15 30 45
				nv_inference_request_success{model=after,+web} 0 1500 3000 4500`,
			want: want{demand: "150"},
		},
	})
}

func TestMoreProducers(t *testing.T) {
	const used, temperature, power = " gpu_memory_used_bytes", " gpu_temperature", " gpu_power_watts"
	run(t, map[string]scenario{
		"Triton's own": {
			series: "nv_gpu_utilization{gpu_uuid=GPU-a,+web} 0.4\n\tnv_gpu_memory_used_bytes{gpu_uuid=GPU-a,+web} 1\n\tnv_gpu_memory_total_bytes{gpu_uuid=GPU-a,+web} 4",
			want:   want{"web": "40", "web gpu_memory_utilization": "25"},
		},
		"nvidia_gpu_exporter": {
			series: "nvidia_smi_utilization_gpu_ratio{uuid=a,node=node-1} 0.4\n\tnvidia_smi_temperature_gpu{uuid=a,node=node-1} 61\n\tnvidia_smi_power_draw_watts{uuid=a,node=node-1} 70",
			want:   want{"node": "40", "node" + temperature: "61", "node" + power: "70"},
		},
		"Neuron": {
			pods: pods{"web": with(fixture.Wants("aws.amazon.com/neuron", 1))},
			series: `neuroncore_utilization_ratio{neuroncore=0,+web} 0.2
				neuroncore_utilization_ratio{neuroncore=1,+web} 0.6
				neuron_runtime_memory_used_bytes{memory_location=neuron_device,+web} 100
				neuron_runtime_memory_used_bytes{memory_location=host,+web} 900`,
			want: want{"web": "40", "web" + used: "100"},
		},
		"Ascend": {
			pods:   pods{"web": with(fixture.Wants("huawei.com/Ascend910", 1))},
			series: "npu_chip_info_utilization{id=0,vdie_id=a,namespace=team,pod_name=web} 40\n\tnpu_chip_info_hbm_used_memory{id=0,vdie_id=a,namespace=team,pod_name=web} 1",
			want:   want{"web": "40", "web" + used: "1048576"},
		},
	})
}
