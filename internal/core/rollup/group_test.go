package rollup_test

import (
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestGroups(t *testing.T) {
	const sum, series = "group gpu_utilization pods=sum", "UTIL{UUID=a,@a} 90\n\tUTIL{UUID=b,@b} 60"
	unfamiliar := scene.With(fixture.Wants("example.com/a100", 1))
	scene.Run(t, map[string]scene.Scenario{
		"all served": {
			Pods: scene.Pods{"a": nil, "b": nil}, Series: series + "\n\tUTIL{UUID=c,Hostname=node-1} 0",
			Want: scene.Want{"group": "75", sum: "150", "group gpu_utilization pods=max": "90", "group gpu_count": "2", "node": "50", "node gpu_count": "3", "node gpu_allocated_count": "2"},
		},
		"a resource with an unfamiliar name": {
			Pods:   scene.Pods{"a": unfamiliar, "b": unfamiliar, "c": unfamiliar},
			Series: "UTIL{UUID=a,@a} 90\n\tUTIL{UUID=b,@b} 90 90" + scene.Silent, Want: scene.Want{sum: "TooFewValues"},
		},
		"a node's options": {
			Series: "UTIL{UUID=a,Hostname=node-1,@web} 80\n\tUTIL{UUID=b,Hostname=node-1} 40",
			Want:   scene.Want{"node gpu_utilization pods=sum": "120", "node gpu_utilization gpus=max,pods=sum": "80", "node gpu_utilization container=main": "NoContainer"},
		},
		"a node recreated under its name": {
			Series: "POWER{UUID=old,gpu=0,Hostname=node-1} 300 300 _ _\n\tPOWER{UUID=new,gpu=0,Hostname=node-1} 200 200",
			Want:   scene.Want{"node gpu_power_watts": "200"},
		},
		"a pod that moved leaves its old card behind": {
			Pods:   scene.Pods{"web": scene.With(fixture.Started(2*time.Minute), fixture.Turned(true, 2*time.Minute))},
			Series: "POWER{UUID=old,@web} 300 300" + scene.Silent + "\n\tPOWER{UUID=new,@web} 200",
			Want:   scene.Want{"node gpu_power_watts": "200"},
		},
		"a card credited to a pod on another node": {
			Pods: scene.Pods{"web": scene.With(fixture.On("node-2"))}, Series: "UTIL{UUID=a,Hostname=node-1,@web} 0", Want: scene.Want{"node gpu_allocated_count": "0"},
		},
		"another cluster's producer": {
			Series: `UTIL{UUID=a,cluster=ours,Hostname=node-1,@web} 90
				hami_container_device_utilization_ratio{device_uuid=z,cluster=theirs,+web} 0
				vllm:num_requests_waiting{cluster=ours,+other} 9
				vllm:num_requests_waiting{cluster=theirs,+web} 0`,
			Want: scene.Want{"web": "90", "web inference_requests_waiting": "MixedClusters"},
		},
		"half are filled in": {Pods: scene.Pods{"a": nil, "b": nil, "c": nil, "d": nil}, Series: series, Want: scene.Want{"group": "75", sum: "300", "group gpu_count": "2"}},
		"under half":         {Pods: scene.Pods{"a": nil, "b": nil, "c": nil, "d": nil, "e": nil}, Series: series, Want: scene.Want{"group": "75", sum: "TooFewValues"}},
		"new, loading and GPU-less pods are not": {
			Pods: scene.Pods{
				"a": nil, "b": nil, "new": scene.With(fixture.Started(2*time.Minute), fixture.Turned(true, time.Minute)), "loading": scene.With(fixture.Turned(false, time.Hour)),
				"cpu": scene.GPUs(0), "network": scene.With(fixture.Wants("rdma/hca", 1)),
			},
			Series: series, Want: scene.Want{sum: "150"},
		},
		"no pods": {Pods: scene.Pods{}, Want: scene.Want{sum: "NoPods", "group gpu_count": "NoPods"}},
		"the host is the exporter's pod": {
			Pods:   scene.Pods{"exporter-x": scene.GPUs(0)},
			Series: "UTIL{UUID=a,Hostname=exporter-x} 10\n\tUTIL{UUID=b,Hostname=exporter-x} 30",
			Want:   scene.Want{"node": "20", "node gpu_allocated_count": "0"},
		},
		"a free GPU is placed by its neighbour": {Series: "UTIL{UUID=a,Hostname=ip-10,@web} 80\n\tUTIL{UUID=b,Hostname=ip-10} 0", Want: scene.Want{"node": "40"}},
		"but not by a host name that all share": {
			Pods:   scene.Pods{"web": nil, "far": scene.With(fixture.On("node-2"))},
			Series: "UTIL{UUID=a,Hostname=localhost,@web} 80\n\tUTIL{UUID=b,Hostname=localhost,@far} 0\n\tUTIL{UUID=c,Hostname=localhost} 0",
			Want:   scene.Want{"node": "80"},
		},
	})
}
