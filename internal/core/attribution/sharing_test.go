package attribution_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestPartitionedAndSharedCards(t *testing.T) {
	two := scene.Pods{"a": nil, "b": nil}
	scene.Run(t, map[string]scene.Scenario{
		"slices and whole cards in one fleet": {
			Pods: scene.Pods{"a": nil, "b": nil, "whole": nil},
			Series: `UTIL{UUID=x,GPU_I_ID=1,@a} 0
				ENGINE{UUID=x,GPU_I_ID=1,@a} 0.62
				ENGINE{UUID=x,GPU_I_ID=2,@b} 0.1
				UTIL{UUID=y,@whole} 99
				ENGINE{UUID=y,@whole} 0`,
			Want: scene.Want{"a": "62", "b": "10", "whole": "99", "node": "57", "node gpu_count": "3"},
		},
		"a card's power counts once": {
			Pods: scene.Pods{"a": scene.GPUs(2), "b": nil},
			Series: `POWER{UUID=x,GPU_I_ID=1,@a} 116
				POWER{UUID=x,GPU_I_ID=2,@a} 116
				POWER{UUID=x,GPU_I_ID=3,@b} 116`,
			Want: scene.Want{"a gpu_power_watts": "116", "b gpu_power_watts": "116", "group gpu_power_watts": "116", "node gpu_power_watts": "116"},
		},
		"a card reported beside its slices": {
			Series: `UTIL{UUID=x,Hostname=node-1} 0
				USED{UUID=x,Hostname=node-1} 4
				ENGINE{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 0.8
				ENGINE{UUID=x,GPU_I_ID=2,Hostname=node-1} 0.2
				USED{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 2
				USED{UUID=x,GPU_I_ID=2,Hostname=node-1} 1`,
			Want: scene.Want{"node": "50", "node gpu_memory_used_bytes": "4194304", "node gpu_count": "2", "node gpu_allocated_count": "1"},
		},
		"a repartitioned card": {
			Series: "USED{UUID=x,GPU_I_ID=1,Hostname=node-1} 9 9" + scene.Silent + "\n\tUSED{UUID=x,GPU_I_ID=2,Hostname=node-1} 1",
			Want:   scene.Want{"node gpu_memory_used_bytes": "1048576", "node gpu_count": "1"},
		},
		"a card's false 0 beside a slice's garbage": {
			Series: "UTIL{UUID=x,Hostname=node-1} 0\n\tENGINE{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 1.29",
			Want:   scene.Want{"node": "Impossible"},
		},
		"a card's false 0 with no profiling series": {
			Pods:   scene.Pods{"web": scene.With(fixture.Wants("nvidia.com/mig-1g.5gb", 1))},
			Series: "UTIL{UUID=x,Hostname=node-1} 0\n\tUSED{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 2",
			Want:   scene.Want{"node": "NoProfiling", "web": "NoProfiling", "node gpu_count": "1"},
		},
		"an idle card beside another's slices": {
			Pods:   scene.Pods{"web": scene.With(fixture.Wants("nvidia.com/mig-1g.5gb", 1))},
			Series: "UTIL{UUID=y,Hostname=node-1} 0\n\tENGINE{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 0.8",
			Want:   scene.Want{"node": "40"},
		},
		"a card that is whole again": {
			Series: "UTIL{UUID=x,Hostname=node-1} 40\n\tENGINE{UUID=x,GPU_I_ID=1,Hostname=node-1} 1 1" + scene.Silent,
			Want:   scene.Want{"node gpu_utilization gpus=sum": "40"},
		},
		"slice labels in lower case": {Series: "ENGINE{uuid=a,gpu_i_id=1,@web} 0.62", Want: scene.Want{"web": "62"}},
		"AMD's partitions are no copies": {
			Pods:   two,
			Series: "gpu_used_vram{gpu_id=0,gpu_partition_id=0,+a} 1\n\tgpu_used_vram{gpu_id=0,gpu_partition_id=1,+b} 3",
			Want:   scene.Want{"group gpu_memory_used_bytes": "4194304", "node gpu_memory_used_bytes": "4194304"},
		},
		"shares never overfill a card": {Pods: two, Series: "UTIL{UUID=x,vgpu=0,@a} 70\n\tUTIL{UUID=x,vgpu=1,@b} 60", Want: scene.Want{"node": "100"}},
		"a share scraped in both label layouts": {
			Series: `hami_container_device_utilization_ratio{device_uuid=a,container=main,+web} 30
				hami_container_device_utilization_ratio{device_uuid=a,exported_container=main,container=monitor,+monitor,@web} 30`,
			Want: scene.Want{"web": "30"},
		},
		"each producer names some holders": {
			Pods:   two,
			Series: "UTIL{UUID=x,Hostname=node-1} 50\n\thami_container_device_utilization_ratio{device_uuid=x,+a} 50\n\tUTIL{UUID=y,Hostname=node-1,@b} 9",
			Want:   scene.Want{"node gpu_allocated_count": "2"},
		},
		"two slots of one card": {
			Pods:   scene.Pods{"web": scene.GPUs(2)},
			Series: "USED{UUID=x,vgpu=5,@web} 1\n\tUSED{UUID=x,vgpu=19,@web} 1",
			Want:   scene.Want{"web gpu_memory_used_bytes": "1048576"},
		},
		"each sharer gets a copy": {
			Pods:   two,
			Series: "UTIL{UUID=x,vgpu=0,@a} 80\n\tUTIL{UUID=x,vgpu=1,@b} 80",
			Want:   scene.Want{"a": "80", "group": "80", "group gpu_utilization pods=sum": "80", "node gpu_utilization gpus=sum": "80", "group gpu_count": "1"},
		},
		"each sharer gets its share": {
			Pods:   two,
			Series: "UTIL{UUID=x,hostname=node-1,vgpu=0,@a} 24\n\tUTIL{UUID=x,hostname=node-1,vgpu=1,@b} 24\n\tUTIL{UUID=x,hostname=node-1} 54",
			Want:   scene.Want{"a": "24", "group gpu_utilization pods=sum": "48", "node": "54"},
		},
		"shares without a total": {
			Pods:   two,
			Series: "UTIL{UUID=x,vgpu=0,@a} 24\n\tUTIL{UUID=x,vgpu=1,@b} 30",
			Want:   scene.Want{"group gpu_utilization pods=sum": "54", "node": "54"},
		},
		"the exporter cannot see the processes": {
			Pods:   two,
			Series: "UTIL{UUID=x,vgpu=0,@a} 0\n\tUTIL{UUID=x,vgpu=1,@b} 0\n\tUTIL{UUID=x} 90",
			Want:   scene.Want{"a": "BlindShares"},
		},
		"an idle sharer beside a busy one": {
			Pods:   two,
			Series: "UTIL{UUID=x,vgpu=0,@a} 0\n\tUTIL{UUID=x,vgpu=1,@b} 90\n\tUTIL{UUID=x} 90",
			Want:   scene.Want{"a": "0"},
		},
		"the credit moves between sharers": {
			Pods:   two,
			Series: "UTIL{UUID=x,@a} 80 _ 80 _\n\tUTIL{UUID=x,@b} _ 60 _ 60",
			Want:   scene.Want{"a": "80", "b": "60", "node": "70", "group gpu_utilization pods=sum": "70"},
		},
	})
}

func TestSharesOfACard(t *testing.T) {
	const share, card = "\n\thami_container_device_utilization_ratio{device_uuid=a,", "\n\thami_host_gpu_utilization_ratio{device_uuid=a,node=node-1} "
	heldTo30 := scene.Edit(func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits["nvidia.com/gpucores"] = resource.MustParse("30")
	})
	byAnnotation := scene.Edit(func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = nil
		pod.Annotations = map[string]string{"gpu-fraction": "0.5"}
	})
	monitor := scene.Edit(func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = nil
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: new("nvidia-dcgm-exporter-admin")}}
	})
	scene.Run(t, map[string]scene.Scenario{
		"a core limit":           {Pods: scene.Pods{"web": heldTo30}, Series: share + "+web} 15 33", Want: scene.Want{"web": "80", "node": "24"}},
		"bursts over the limit":  {Pods: scene.Pods{"web": heldTo30}, Series: share + "+web} 70 0 60 0", Want: scene.Want{"web": "100"}},
		"a fraction":             {Pods: scene.Pods{"web": byAnnotation}, Series: share + "+web} 40", Want: scene.Want{"web": "80"}},
		"readings over 100":      {Series: share + "+web} 20 112 125 108", Want: scene.Want{"web": "80"}},
		"garbage is not capped":  {Series: share + "+web} 20 20 4294967295 20", Want: scene.Want{"web": "20"}},
		"a false 0":              {Series: share + "+web} 0" + card + "95", Want: scene.Want{"web": "BlindShares"}},
		"a true 0":               {Pods: scene.Pods{"web": nil, "b": nil}, Series: share + "+web} 0" + share + "+b} 92" + card + "95", Want: scene.Want{"web": "0"}},
		"a false 0 beside a pod": {Pods: scene.Pods{"web": nil, "b": heldTo30}, Series: share + "+web} 0" + share + "+b} 30" + card + "95", Want: scene.Want{"web": "BlindShares", "b": "100"}},
		"the older card series":  {Series: "HostCoreUtilization{deviceuuid=a,deviceidx=0,node=node-1} 45", Want: scene.Want{"node": "45"}},
		"an exporter's claim": {
			Pods:   scene.Pods{"web": nil, "exporter": monitor},
			Series: "UTIL{UUID=a,Hostname=node-1,@web} 80\n\tUTIL{UUID=b,Hostname=node-1,+exporter} 0",
			Want:   scene.Want{"group": "80", "node gpu_allocated_count": "1"},
		},
	})
}

func TestOnlyAPodThatHasTheCardAtTheSameTimeSharesIt(t *testing.T) {
	for others, want := range map[string]attribution.Sharing{"80 80 _ _": attribution.Sole, "80 80 80 80": attribution.Copy} {
		w := scene.Scenario{Pods: scene.Pods{"web": nil, "b": nil}, Series: "UTIL{UUID=x,@web} 80 80\n\tUTIL{UUID=x,@b} " + others}.Build(t)
		if got := w.Read(t, "web").Devices[0].Sharing; got != want {
			t.Errorf("beside %s: got %s, want %s", others, got, want)
		}
	}
}
