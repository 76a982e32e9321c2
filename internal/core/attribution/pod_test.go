package attribution_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestAttribution(t *testing.T) {
	scene.Run(t, map[string]scene.Scenario{
		"a free GPU carries the exporter's name": {
			Pods: scene.Pods{"web": nil, "exporter": scene.GPUs(0)},
			Series: `UTIL{UUID=a,+exporter,@web} 80
				UTIL{UUID=b,+exporter} 0`,
			Want: scene.Want{"web": "80", "exporter": "NoGPU", "node": "40", "node gpu_allocated_count": "1"},
		},
		"the layout is decided per series": {
			Pods: scene.Pods{"a": nil, "b": nil, "c": nil, "d": nil},
			Series: `UTIL{UUID=a,namespace=mon,pod=x,@a} 10
				UTIL{UUID=b,+b} 20
				UTIL{uuid=c,namespace=mon,pod=x,pod_namespace=team,pod_name=c} 30
				UTIL{UUID=d,kubernetes_namespace=mon,kubernetes_pod_name=x,+d} 40`,
			Want: scene.Want{"a": "10", "b": "20", "c": "30", "d": "40"},
		},
		"pod and namespace come from one family": {
			Series: "UTIL{UUID=a,Hostname=node-1,exported_pod=web,namespace=team,pod=exporter} 80",
			Want:   scene.Want{"web": "Unattributed"},
		},
		"OpenTelemetry's labels may name either side": {
			Pods: scene.Pods{"a": nil, "b": nil, "collector": scene.GPUs(0)},
			Series: `UTIL{UUID=a,k8s_namespace_name=team,k8s_pod_name=a,+collector} 10
				UTIL{UUID=b,k8s_namespace_name=team,k8s_pod_name=collector,+b} 20`,
			Want: scene.Want{"a": "10", "b": "20"},
		},
		"label names and values in any case": {
			Series: "UTIL{Uuid=A,HOSTNAME=Node-1,Exported_Namespace=Team,EXPORTED_POD=Web} 80",
			Want:   scene.Want{"web": "80", "node": "80"},
		},
		"a workload's own uuid label does not merge its GPUs": {
			Pods: scene.Pods{"web": scene.GPUs(2)},
			Series: `UTIL{UUID=a,uuid=job-7,@web} 80
				UTIL{UUID=b,uuid=job-7,@web} 40`,
			Want: scene.Want{"web": "60"},
		},
		"a resource claim holds a GPU": {
			Pods:   scene.Pods{"web": append(scene.GPUs(0), scene.Edit(func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} })...)},
			Series: "UTIL{UUID=a,dra_claim_name=c,+web} 64",
			Want:   scene.Want{"web": "64"},
		},
		"a series from another node":     {Series: "UTIL{UUID=a,Hostname=node-2,@web} 5", Want: scene.Want{"web": "OtherNode"}},
		"a series from an unknown host":  {Series: "UTIL{UUID=a,Hostname=ip-10,@web} 5", Want: scene.Want{"web": "5", "node": "5"}},
		"a series of an earlier pod UID": {Series: "UTIL{UUID=a,pod_uid=old,@web} 5", Want: scene.Want{"web": "OtherNode"}},
		"a container is picked": {
			Pods: scene.Pods{"web": scene.GPUs(2)},
			Series: `UTIL{UUID=a,@web,exported_container=main,container=exporter} 80
				UTIL{UUID=b,@web,exported_container=side,container=exporter} 20`,
			Want: scene.Want{"web gpu_utilization container=side": "20", "web gpu_utilization container=exporter": "NoContainer"},
		},
		"two clusters have the same pod": {
			Series: `UTIL{UUID=a,cluster=ours,Hostname=node-1,@web} 90
				UTIL{UUID=b,cluster=theirs,Hostname=node-1,@web} 0`,
			Want: scene.Want{"web": "MixedClusters", "node": "MixedClusters"},
		},
		"only the other cluster reports the pod": {
			Series: `UTIL{UUID=a,cluster=ours,Hostname=node-1,@other} 90
				UTIL{UUID=b,cluster=theirs,Hostname=far,@web} 0`,
			Want: scene.Want{"web": "MixedClusters"},
		},
		"our node's name tells the clusters apart": {
			Series: `UTIL{UUID=a,cluster=ours,Hostname=node-1,@web} 90
				UTIL{UUID=b,cluster=theirs,Hostname=far,@web} 0`,
			Want: scene.Want{"web": "90"},
		},
		"two clusters and no cluster label": {
			Series: `UTIL{UUID=a,Hostname=node-1,@web} 90
				UTIL{UUID=b,Hostname=far,@web} 0`,
			Want: scene.Want{"web": "MixedClusters"},
		},
		"two hosts report no more than it asked for": {
			Pods: scene.Pods{"web": scene.GPUs(2)},
			Series: `UTIL{UUID=a,Hostname=node-1,@web} 90
				UTIL{UUID=b,Hostname=node-1.example,@web} 0`,
			Want: scene.Want{"web": "45"},
		},
		"matchers select a cluster and the trusted job": {
			Config: "prometheus: {match: [cluster=ours], exporter_match: [job=dcgm]}",
			Series: `UTIL{UUID=a,cluster=ours,job=dcgm,@web} 90
				UTIL{UUID=b,cluster=theirs,job=dcgm,@web} 0
				UTIL{UUID=c,cluster=ours,job=tenant,@web} 0
				vllm:num_requests_waiting{cluster=ours,job=tenant,+web} 3`,
			Want: scene.Want{"web": "90", "web inference_requests_waiting": "3"},
		},
	})
}

func TestAValueDependsOnlyOnItsOwn(t *testing.T) {
	const waiting, vllm = "web inference_requests_waiting", "\n\tvllm:num_requests_waiting"
	scene.Run(t, map[string]scene.Scenario{
		"not on another signal's clusters": {Series: "UTIL{UUID=a,cluster=x,@web} 1\n\tUTIL{UUID=b,cluster=y,@b} 1" + vllm + "{cluster=x,+web} 3", Want: scene.Want{waiting: "3"}},
		"not on another tenant's":          {Series: vllm + "{cluster=x,+web} 3" + vllm + "{cluster=y,namespace=other,pod=web} 0", Want: scene.Want{waiting: "3"}},
		"a renamed cluster is one":         {Series: vllm + "{cluster=x,+web} 3 3 _ _" + vllm + "{cluster=y,+web} 3 3", Want: scene.Want{waiting: "3"}},
		"a pod that has just moved": {
			Pods:   scene.Pods{"web": scene.With(fixture.Started(40*time.Second), fixture.Turned(true, 40*time.Second))},
			Series: "POWER{UUID=old,@web} 300 300 300 _ _\n\tPOWER{UUID=new,@web} 200 200", Want: scene.Want{"node gpu_power_watts": "200"},
		},
	})
}

func TestDeviceIdentity(t *testing.T) {
	const zeros = "gpu_uuid=00000000-0000-0000-0000-000000000000,hostname=node-1,gpu_partition_id=4294967295"
	scene.Run(t, map[string]scene.Scenario{
		"AMD in a VM": {
			Pods:   scene.Pods{"web": scene.GPUs(2)},
			Series: "gpu_gfx_activity{gpu_id=0," + zeros + ",+web} 90\n\tgpu_gfx_activity{gpu_id=1," + zeros + ",+web} 10",
			Want:   scene.Want{"web": "50", "node gpu_count": "2"},
		},
		"AMD partitions": {
			Pods: scene.Pods{"web": nil, "b": nil},
			Series: `gpu_gfx_activity{gpu_id=0,gpu_partition_id=0,gpu_compute_partition_type=dpx,hostname=node-1,+web} 55
				gpu_gfx_busy_instantaneous{gpu_id=0,gpu_partition_id=0,xcc_index=0,hostname=node-1,+web} 10
				gpu_gfx_busy_instantaneous{gpu_id=0,gpu_partition_id=0,xcc_index=1,hostname=node-1,+web} 30
				gpu_gfx_busy_instantaneous{gpu_id=0,gpu_partition_id=1,xcc_index=0,hostname=node-1,+b} 90
				gpu_gfx_busy_instantaneous{gpu_id=0,gpu_partition_id=1,xcc_index=1,hostname=node-1,+b} 90`,
			Want: scene.Want{"web": "20", "b": "90", "node": "55", "node gpu_count": "2"},
		},
		"a split AMD card's activity is no pod's": {
			Series: "gpu_gfx_activity{gpu_id=0,gpu_partition_id=0,gpu_compute_partition_type=CPX,hostname=node-1,+web} 55",
			Want:   scene.Want{"web": "Unattributed", "node": "55"},
		},
		"Intel's subdevices and sensors": {
			Series: `hw_memory_usage_bytes{pci_bdf=a,node=node-1,com_intel_subdevice_id=0} 100
				hw_memory_usage_bytes{pci_bdf=a,node=node-1,com_intel_subdevice_id=1} 300
				hw_gpu_utilization_ratio{pci_bdf=a,node=node-1,com_intel_subdevice_id=0,hw_gpu_task=compute} 0.8
				hw_gpu_utilization_ratio{pci_bdf=a,node=node-1,com_intel_subdevice_id=0,hw_gpu_task=copy} 0.1
				hw_gpu_utilization_ratio{pci_bdf=a,node=node-1,com_intel_subdevice_id=1,hw_gpu_task=compute} 0.4
				hw_temperature_celsius{pci_bdf=a,node=node-1,hw_sensor_location=gpu} 60
				hw_temperature_celsius{pci_bdf=a,node=node-1,hw_sensor_location=memory} 80`,
			Want: scene.Want{"node gpu_memory_used_bytes": "400", "node": "60", "node gpu_temperature": "60", "node gpu_count": "1"},
		},
		"a scrape that keeps only the node and the index": {Series: "UTIL{gpu=0,instance=node-1} 66", Want: scene.Want{"web": "Unattributed", "node": "66"}},
		"a scrape that sets only the namespace":           {Series: "UTIL{UUID=a,namespace=infra,exported_namespace=team,pod=web} 75", Want: scene.Want{"web": "75"}},
	})
}
