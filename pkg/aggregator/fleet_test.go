package aggregator_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestPartitionedAndSharedCards(t *testing.T) {
	two := pods{"a": nil, "b": nil}
	run(t, map[string]scenario{
		"slices and whole cards in one fleet": {
			pods: pods{"a": nil, "b": nil, "whole": nil},
			series: `UTIL{UUID=x,GPU_I_ID=1,@a} 0
				ENGINE{UUID=x,GPU_I_ID=1,@a} 0.62
				ENGINE{UUID=x,GPU_I_ID=2,@b} 0.1
				UTIL{UUID=y,@whole} 99
				ENGINE{UUID=y,@whole} 0`,
			want: want{"a": "62", "b": "10", "whole": "99", "node": "57", "node gpu_count": "3"},
		},
		"a card's power counts once": {
			pods: pods{"a": gpus(2), "b": nil},
			series: `POWER{UUID=x,GPU_I_ID=1,@a} 116
				POWER{UUID=x,GPU_I_ID=2,@a} 116
				POWER{UUID=x,GPU_I_ID=3,@b} 116`,
			want: want{"a gpu_power_watts": "116", "b gpu_power_watts": "116", "group gpu_power_watts": "116", "node gpu_power_watts": "116"},
		},
		"a card reported beside its slices": {
			series: `UTIL{UUID=x,Hostname=node-1} 0
				USED{UUID=x,Hostname=node-1} 4
				ENGINE{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 0.8
				ENGINE{UUID=x,GPU_I_ID=2,Hostname=node-1} 0.2
				USED{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 2
				USED{UUID=x,GPU_I_ID=2,Hostname=node-1} 1`,
			want: want{"node": "50", "node gpu_memory_used_bytes": "4194304", "node gpu_count": "2", "node gpu_allocated_count": "1"},
		},
		"a repartitioned card": {
			series: "USED{UUID=x,GPU_I_ID=1,Hostname=node-1} 9 9" + silent + "\n\tUSED{UUID=x,GPU_I_ID=2,Hostname=node-1} 1",
			want:   want{"node gpu_memory_used_bytes": "1048576", "node gpu_count": "1"},
		},
		"a card's false 0 beside a slice's garbage": {
			series: "UTIL{UUID=x,Hostname=node-1} 0\n\tENGINE{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 1.29",
			want:   want{"node": "Impossible"},
		},
		"a card's false 0 with no profiling series": {
			pods:   pods{"web": with(fixture.Wants("nvidia.com/mig-1g.5gb", 1))},
			series: "UTIL{UUID=x,Hostname=node-1} 0\n\tUSED{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 2",
			want:   want{"node": "NoProfiling", "web": "NoProfiling", "node gpu_count": "1"},
		},
		"an idle card beside another's slices": {
			pods:   pods{"web": with(fixture.Wants("nvidia.com/mig-1g.5gb", 1))},
			series: "UTIL{UUID=y,Hostname=node-1} 0\n\tENGINE{UUID=x,GPU_I_ID=1,Hostname=node-1,@web} 0.8",
			want:   want{"node": "40"},
		},
		"a card that is whole again": {
			series: "UTIL{UUID=x,Hostname=node-1} 40\n\tENGINE{UUID=x,GPU_I_ID=1,Hostname=node-1} 1 1" + silent,
			want:   want{"node gpu_utilization gpus=sum": "40"},
		},
		"slice labels in lower case": {series: "ENGINE{uuid=a,gpu_i_id=1,@web} 0.62", want: want{"web": "62"}},
		"AMD's partitions are no copies": {
			pods:   two,
			series: "gpu_used_vram{gpu_id=0,gpu_partition_id=0,+a} 1\n\tgpu_used_vram{gpu_id=0,gpu_partition_id=1,+b} 3",
			want:   want{"group gpu_memory_used_bytes": "4194304", "node gpu_memory_used_bytes": "4194304"},
		},
		"shares never overfill a card": {pods: two, series: "UTIL{UUID=x,vgpu=0,@a} 70\n\tUTIL{UUID=x,vgpu=1,@b} 60", want: want{"node": "100"}},
		"a share scraped in both label layouts": {
			series: `hami_container_device_utilization_ratio{device_uuid=a,container=main,+web} 30
				hami_container_device_utilization_ratio{device_uuid=a,exported_container=main,container=monitor,+monitor,@web} 30`,
			want: want{"web": "30"},
		},
		"each producer names some holders": {
			pods:   two,
			series: "UTIL{UUID=x,Hostname=node-1} 50\n\thami_container_device_utilization_ratio{device_uuid=x,+a} 50\n\tUTIL{UUID=y,Hostname=node-1,@b} 9",
			want:   want{"node gpu_allocated_count": "2"},
		},
		"two slots of one card": {
			pods:   pods{"web": gpus(2)},
			series: "USED{UUID=x,vgpu=5,@web} 1\n\tUSED{UUID=x,vgpu=19,@web} 1",
			want:   want{"web gpu_memory_used_bytes": "1048576"},
		},
		"each sharer gets a copy": {
			pods:   two,
			series: "UTIL{UUID=x,vgpu=0,@a} 80\n\tUTIL{UUID=x,vgpu=1,@b} 80",
			want:   want{"a": "80", "group": "80", "group gpu_utilization pods=sum": "80", "node gpu_utilization gpus=sum": "80", "group gpu_count": "1"},
		},
		"each sharer gets its share": {
			pods:   two,
			series: "UTIL{UUID=x,hostname=node-1,vgpu=0,@a} 24\n\tUTIL{UUID=x,hostname=node-1,vgpu=1,@b} 24\n\tUTIL{UUID=x,hostname=node-1} 54",
			want:   want{"a": "24", "group gpu_utilization pods=sum": "48", "node": "54"},
		},
		"shares without a total": {
			pods:   two,
			series: "UTIL{UUID=x,vgpu=0,@a} 24\n\tUTIL{UUID=x,vgpu=1,@b} 30",
			want:   want{"group gpu_utilization pods=sum": "54", "node": "54"},
		},
		"the exporter cannot see the processes": {
			pods:   two,
			series: "UTIL{UUID=x,vgpu=0,@a} 0\n\tUTIL{UUID=x,vgpu=1,@b} 0\n\tUTIL{UUID=x} 90",
			want:   want{"a": "BlindShares"},
		},
		"an idle sharer beside a busy one": {
			pods:   two,
			series: "UTIL{UUID=x,vgpu=0,@a} 0\n\tUTIL{UUID=x,vgpu=1,@b} 90\n\tUTIL{UUID=x} 90",
			want:   want{"a": "0"},
		},
		"the credit moves between sharers": {
			pods:   two,
			series: "UTIL{UUID=x,@a} 80 _ 80 _\n\tUTIL{UUID=x,@b} _ 60 _ 60",
			want:   want{"a": "80", "b": "60", "node": "70", "group gpu_utilization pods=sum": "70"},
		},
	})
}

func TestGroups(t *testing.T) {
	const sum, series = "group gpu_utilization pods=sum", "UTIL{UUID=a,@a} 90\n\tUTIL{UUID=b,@b} 60"
	unfamiliar := with(fixture.Wants("example.com/a100", 1))
	run(t, map[string]scenario{
		"all served": {
			pods: pods{"a": nil, "b": nil}, series: series + "\n\tUTIL{UUID=c,Hostname=node-1} 0",
			want: want{"group": "75", sum: "150", "group gpu_utilization pods=max": "90", "group gpu_count": "2", "node": "50", "node gpu_count": "3", "node gpu_allocated_count": "2"},
		},
		"a resource with an unfamiliar name": {
			pods:   pods{"a": unfamiliar, "b": unfamiliar, "c": unfamiliar},
			series: "UTIL{UUID=a,@a} 90\n\tUTIL{UUID=b,@b} 90 90" + silent, want: want{sum: "TooFewValues"},
		},
		"a node's options": {
			series: "UTIL{UUID=a,Hostname=node-1,@web} 80\n\tUTIL{UUID=b,Hostname=node-1} 40",
			want:   want{"node gpu_utilization pods=sum": "120", "node gpu_utilization gpus=max,pods=sum": "80", "node gpu_utilization container=main": "NoContainer"},
		},
		"a node recreated under its name": {
			series: "POWER{UUID=old,gpu=0,Hostname=node-1} 300 300 _ _\n\tPOWER{UUID=new,gpu=0,Hostname=node-1} 200 200",
			want:   want{"node gpu_power_watts": "200"},
		},
		"a pod that moved leaves its old card behind": {
			pods:   pods{"web": with(fixture.Started(2*time.Minute), fixture.Turned(true, 2*time.Minute))},
			series: "POWER{UUID=old,@web} 300 300" + silent + "\n\tPOWER{UUID=new,@web} 200",
			want:   want{"node gpu_power_watts": "200"},
		},
		"a card credited to a pod on another node": {
			pods: pods{"web": with(fixture.On("node-2"))}, series: "UTIL{UUID=a,Hostname=node-1,@web} 0", want: want{"node gpu_allocated_count": "0"},
		},
		"another cluster's producer": {
			series: `UTIL{UUID=a,cluster=ours,Hostname=node-1,@web} 90
				hami_container_device_utilization_ratio{device_uuid=z,cluster=theirs,+web} 0
				vllm:num_requests_waiting{cluster=ours,+other} 9
				vllm:num_requests_waiting{cluster=theirs,+web} 0`,
			want: want{"web": "90", "web inference_requests_waiting": "MixedClusters"},
		},
		"half are filled in": {pods: pods{"a": nil, "b": nil, "c": nil, "d": nil}, series: series, want: want{"group": "75", sum: "300", "group gpu_count": "2"}},
		"under half":         {pods: pods{"a": nil, "b": nil, "c": nil, "d": nil, "e": nil}, series: series, want: want{"group": "75", sum: "TooFewValues"}},
		"new, loading and GPU-less pods are not": {
			pods: pods{
				"a": nil, "b": nil, "new": with(fixture.Started(2*time.Minute), fixture.Turned(true, time.Minute)), "loading": with(fixture.Turned(false, time.Hour)),
				"cpu": gpus(0), "network": with(fixture.Wants("rdma/hca", 1)),
			},
			series: series, want: want{sum: "150"},
		},
		"no pods": {pods: pods{}, want: want{sum: "NoPods", "group gpu_count": "NoPods"}},
		"the host is the exporter's pod": {
			pods:   pods{"exporter-x": gpus(0)},
			series: "UTIL{UUID=a,Hostname=exporter-x} 10\n\tUTIL{UUID=b,Hostname=exporter-x} 30",
			want:   want{"node": "20", "node gpu_allocated_count": "0"},
		},
		"a free GPU is placed by its neighbour": {series: "UTIL{UUID=a,Hostname=ip-10,@web} 80\n\tUTIL{UUID=b,Hostname=ip-10} 0", want: want{"node": "40"}},
		"but not by a host name that all share": {
			pods:   pods{"web": nil, "far": with(fixture.On("node-2"))},
			series: "UTIL{UUID=a,Hostname=localhost,@web} 80\n\tUTIL{UUID=b,Hostname=localhost,@far} 0\n\tUTIL{UUID=c,Hostname=localhost} 0",
			want:   want{"node": "80"},
		},
	})
}

func TestOwnSignals(t *testing.T) {
	const gateway = "signals: [{name: q, series: depth, object: {kind: Deployment, name_label: backend}}]"
	const latency = "signals: [{name: p90, type: histogram, series: took, quantile: 0.9, scale: 1000}]"
	run(t, map[string]scenario{
		"a gauge with a scale and a range": {
			pods:   pods{"web": gpus(0)},
			config: "signals: [{name: g, series: fill, scale: 100, max: 100}]",
			series: "fill{+web,pool=a} 0.2 7 0.4\n\tfill{+web,pool=b} 0.1\n\tfill{+web,pool=b,job=again} 0.1",
			want:   want{"web g": "40"},
		},
		"a counter's rate, through a reset": {
			config: "signals: [{name: r, type: counter, series: done_total, max: 100}]",
			series: "done_total{+web,code=200} 3000 3150 150 300\n\tdone_total{+web,code=500} 0 15 30 45",
			want:   want{"web r": "11"},
		},
		"a counter has no rate across an outage": {
			config: "signals: [{name: r, type: counter, series: done_total}]", series: "done_total{+web} 0 0" + silent + " 0 1500", want: want{"web r": "100"},
		},
		"a quantile pools the engines": {
			config: latency,
			series: `took_bucket{+web,engine=0,le=1} 1000 1050
				took_bucket{+web,engine=0,le=2} 1000 1050
				took_bucket{+web,engine=0,le=+Inf} 1000 1050
				took_bucket{+web,engine=1,le=1.0} 0 0
				took_bucket{+web,engine=1,le=2.0} 0 50
				took_bucket{+web,engine=1,le=+Inf} 0 50`,
			want: want{"web p90": "1800"},
		},
		"a quantile of nothing": {config: latency, series: "took_bucket{+web,le=1} 5\n\ttook_bucket{+web,le=+Inf} 5", want: want{"web p90": "NoObservations"}},
		"gateway replicas add up, with no pod of the workload": {
			pods: pods{"one": nil, "two": nil, "silent": nil}, config: gateway,
			series: "depth{backend=web,+one} 4\n\tdepth{backend=web,+two} 6\n\tdepth{backend=other,+two} 99\n\tdepth{backend=web,+gone} 50 50 _" +
				"\n\tdepth{backend=web,+silent} 1 1" + silent,
			want: want{"outside q": "15"},
		},
		"gateways known only by address fall silent": {
			config: gateway, series: "depth{backend=web,namespace=team,instance=a}" + strings.Repeat(" 10", 30) + "\n\tdepth{backend=web,namespace=team,instance=b} 10 10" + silent,
			want: want{"outside q": "20"},
		},
		"or are replaced": {
			config: gateway, series: "depth{backend=web,namespace=team,instance=a} 10\n\tdepth{backend=web,namespace=team,instance=b} 10 10" + silent,
			want: want{"outside q": "10"},
		},
		"a proxy calls its backends clusters": {
			config: strings.Replace(gateway, "backend", "cluster_name", 1), series: "depth{cluster_name=web,+g} 5\n\tdepth{cluster_name=api,+g} 9", want: want{"outside q": "5"},
		},
		"a silent gateway is not an empty one": {config: gateway, series: "depth{backend=web,+one} 4 4" + silent, want: want{"outside q": "Stale"}},
		"a dialect's labels are overridden": {
			config: "dialects: {define: [{name: dcgm, pod: {namespace_label: ns, name_label: owner}, signals: [{signal: utilization, series: busy, scale: 100}]}]}",
			series: "busy{UUID=a,ns=team,owner=web} 0.5\n\tUTIL{UUID=a,@web} 1\n\tTEMP{UUID=a,ns=team,owner=web} 60",
			want:   want{"web": "50", "web gpu_temperature": "60"},
		},
	})
}
