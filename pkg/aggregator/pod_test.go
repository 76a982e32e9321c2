package aggregator_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestAttribution(t *testing.T) {
	run(t, map[string]scenario{
		"a free GPU carries the exporter's name": {
			pods: pods{"web": nil, "exporter": gpus(0)},
			series: `UTIL{UUID=a,+exporter,@web} 80
				UTIL{UUID=b,+exporter} 0`,
			want: want{"web": "80", "exporter": "NoGPU", "node": "40", "node gpu_allocated_count": "1"},
		},
		"the layout is decided per series": {
			pods: pods{"a": nil, "b": nil, "c": nil, "d": nil},
			series: `UTIL{UUID=a,namespace=mon,pod=x,@a} 10
				UTIL{UUID=b,+b} 20
				UTIL{uuid=c,namespace=mon,pod=x,pod_namespace=team,pod_name=c} 30
				UTIL{UUID=d,kubernetes_namespace=mon,kubernetes_pod_name=x,+d} 40`,
			want: want{"a": "10", "b": "20", "c": "30", "d": "40"},
		},
		"pod and namespace come from one family": {
			series: "UTIL{UUID=a,Hostname=node-1,exported_pod=web,namespace=team,pod=exporter} 80",
			want:   want{"web": "Unattributed"},
		},
		"OpenTelemetry's labels may name either side": {
			pods: pods{"a": nil, "b": nil, "collector": gpus(0)},
			series: `UTIL{UUID=a,k8s_namespace_name=team,k8s_pod_name=a,+collector} 10
				UTIL{UUID=b,k8s_namespace_name=team,k8s_pod_name=collector,+b} 20`,
			want: want{"a": "10", "b": "20"},
		},
		"label names and values in any case": {
			series: "UTIL{Uuid=A,HOSTNAME=Node-1,Exported_Namespace=Team,EXPORTED_POD=Web} 80",
			want:   want{"web": "80", "node": "80"},
		},
		"a workload's own uuid label does not merge its GPUs": {
			pods: pods{"web": gpus(2)},
			series: `UTIL{UUID=a,uuid=job-7,@web} 80
				UTIL{UUID=b,uuid=job-7,@web} 40`,
			want: want{"web": "60"},
		},
		"a resource claim holds a GPU": {
			pods:   pods{"web": append(gpus(0), edit(func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} })...)},
			series: "UTIL{UUID=a,dra_claim_name=c,+web} 64",
			want:   want{"web": "64"},
		},
		"a series from another node":     {series: "UTIL{UUID=a,Hostname=node-2,@web} 5", want: want{"web": "OtherNode"}},
		"a series from an unknown host":  {series: "UTIL{UUID=a,Hostname=ip-10,@web} 5", want: want{"web": "5", "node": "5"}},
		"a series of an earlier pod UID": {series: "UTIL{UUID=a,pod_uid=old,@web} 5", want: want{"web": "OtherNode"}},
		"a container is picked": {
			pods: pods{"web": gpus(2)},
			series: `UTIL{UUID=a,@web,exported_container=main,container=exporter} 80
				UTIL{UUID=b,@web,exported_container=side,container=exporter} 20`,
			want: want{"web gpu_utilization container=side": "20", "web gpu_utilization container=exporter": "NoContainer"},
		},
		"two clusters have the same pod": {
			series: `UTIL{UUID=a,cluster=ours,Hostname=node-1,@web} 90
				UTIL{UUID=b,cluster=theirs,Hostname=node-1,@web} 0`,
			want: want{"web": "MixedClusters", "node": "MixedClusters"},
		},
		"only the other cluster reports the pod": {
			series: `UTIL{UUID=a,cluster=ours,Hostname=node-1,@other} 90
				UTIL{UUID=b,cluster=theirs,Hostname=far,@web} 0`,
			want: want{"web": "MixedClusters"},
		},
		"our node's name tells the clusters apart": {
			series: `UTIL{UUID=a,cluster=ours,Hostname=node-1,@web} 90
				UTIL{UUID=b,cluster=theirs,Hostname=far,@web} 0`,
			want: want{"web": "90"},
		},
		"two clusters and no cluster label": {
			series: `UTIL{UUID=a,Hostname=node-1,@web} 90
				UTIL{UUID=b,Hostname=far,@web} 0`,
			want: want{"web": "MixedClusters"},
		},
		"matchers select a cluster and the trusted job": {
			config: "prometheus: {match: [cluster=ours], exporter_match: [job=dcgm]}",
			series: `UTIL{UUID=a,cluster=ours,job=dcgm,@web} 90
				UTIL{UUID=b,cluster=theirs,job=dcgm,@web} 0
				UTIL{UUID=c,cluster=ours,job=tenant,@web} 0
				vllm:num_requests_waiting{cluster=ours,job=tenant,+web} 3`,
			want: want{"web": "90", "web inference_requests_waiting": "3"},
		},
	})
}

func TestPodLife(t *testing.T) {
	const stepUp = "UTIL{UUID=a,@web} 0 0 0 0 70 70"
	run(t, map[string]scenario{
		"loading its model":    {pods: pods{"web": with(fixture.Turned(false, time.Hour))}, series: stepUp, want: want{"web": "NotReady"}},
		"just Ready":           {pods: pods{"web": with(fixture.Turned(true, 20*time.Second))}, series: stepUp, want: want{"web": "70"}},
		"Ready for one scrape": {pods: pods{"web": with(fixture.Turned(true, 10*time.Second))}, series: stepUp, want: want{"web": "WarmingUp"}},
		"a reused name, after the warm-up": {
			pods:   pods{"web": with(fixture.Started(50*time.Second), fixture.Turned(true, 50*time.Second))},
			series: "UTIL{UUID=a,@web} 90 90 90 90 10 10\n\tUTIL{UUID=old,@web} 90 90 _ _ _ _",
			want:   want{"web": "10", "web gpu_utilization gpus=sum": "10"},
		},
		"overloaded": {
			pods:   pods{"web": with(fixture.Turned(false, 20*time.Second))},
			series: "UTIL{UUID=a,@web} 30 50\n\tTEMP{UUID=a,@web} 80",
			want:   want{"web": "40", "web gpu_temperature": "80"},
		},
		"unready and idle": {pods: pods{"web": with(fixture.Turned(false, 20*time.Second))}, series: "UTIL{UUID=a,@web} 100 100 49", want: want{"web": "FailingProbe"}},
		"restarted and loading again": {
			pods:   pods{"web": with(fixture.Turned(false, 10*time.Minute), fixture.Started(9*time.Minute))},
			series: stepUp, want: want{"web": "NotReady"},
		},
		"terminating": {pods: pods{"web": edit(func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} })}, series: stepUp, want: want{"web": "Terminating"}},
		"finished": {
			pods:   pods{"web": edit(func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })},
			series: stepUp, want: want{"web": "NotRunning", "node gpu_allocated_count": "0"},
		},
		"crashed": {pods: pods{"web": edit(func(p *corev1.Pod) { p.Status.ContainerStatuses[0].State.Running = nil })}, series: stepUp, want: want{"web": "NotRunning"}},
	})
}

func TestSamples(t *testing.T) {
	run(t, map[string]scenario{
		"garbage is dropped, not clamped": {series: "UTIL{UUID=a,@web} 40 4294967295 -1 40\n\tTEMP{UUID=a,@web} 60 345 60", want: want{"web": "40", "web gpu_temperature stat=max": "60"}},
		"not a number":                    {series: "UTIL{UUID=a,@web} NaN +Inf", want: want{"web": "Impossible"}},
		"the exporter died":               {series: "UTIL{UUID=a,@web} 5 5" + silent, want: want{"web": "Stale"}},
		"the window ends at the newest":   {series: "UTIL{UUID=a,@web} 100 10 20 30 40 _ _ _ _ _", want: want{"web": "25"}},
		"one sample after a gap":          {series: "UTIL{UUID=a,@web} 90 90" + silent + " 1", want: want{"web": "TooFewSamples"}},
		"two samples after a gap":         {series: "UTIL{UUID=a,@web} 90 90" + silent + " 1 3", want: want{"web": "2"}},
		"two scrapes of one reading":      {series: "UTIL{UUID=a,replica=0,@web} _ 1\n\tUTIL{UUID=a,replica=1,@web} 1 _", want: want{"web": "TooFewSamples"}},
		"scraped twice":                   {series: "USED{UUID=a,replica=0,@web} 1\n\tUSED{uuid=GPU-A,replica=1,@web} 1", want: want{"web gpu_memory_used_bytes": "1048576"}},
		"relabelled on the way":           {series: "UTIL{UUID=a,driver=1,@web} 10 20 _\n\tUTIL{UUID=a,driver=2,@web} _ _ 60", want: want{"web": "30"}},
		"stat comes before gpus": {
			pods:   pods{"web": gpus(2)},
			series: "UTIL{UUID=a,@web} 0 0 100 0\n\tUTIL{UUID=b,@web} 60 60 0 20",
			want: want{
				"web": "30", "web gpu_utilization stat=max": "80", "web gpu_utilization stat=max,gpus=sum": "160",
				"web gpu_utilization window=15s,gpus=max": "20", "web gpu_utilization gpus=min": "25",
			},
		},
		"a sum fills in a silent GPU": {
			pods:   pods{"web": gpus(2)},
			series: "POWER{UUID=a,@web} 300\n\tPOWER{UUID=b,@web} 100 100" + silent,
			want:   want{"web gpu_power_watts": "600", "web gpu_power_watts gpus=max": "300"},
		},
		"a sum over mostly silent GPUs": {
			pods:   pods{"web": gpus(3)},
			series: "POWER{UUID=a,@web} 300\n\tPOWER{UUID=b,@web} NaN\n\tPOWER{UUID=c,@web} 1 1" + silent,
			want:   want{"web gpu_power_watts": "TooFewValues"},
		},
	})
}

func TestTimestampIsTheOldestNewestSample(t *testing.T) {
	w := scenario{pods: pods{"web": gpus(2)}, series: "UTIL{UUID=a,@web} 1\n\tUTIL{UUID=b,@web} 1 1 _ _"}.build(t)
	if got, want := w.read(t, "web").At, gpu.At(now.Add(-2*fixture.Step)); got != want {
		t.Errorf("got %v, want %v", got.Wall(), want.Wall())
	}
}

func TestMemoryShare(t *testing.T) {
	const share = "web gpu_memory_utilization"
	run(t, map[string]scenario{
		"of used and free":          {series: "USED{UUID=a,@web} 30\n\tFREE{UUID=a,@web} 10", want: want{share: "75"}},
		"with reserved memory":      {series: "USED{UUID=a,@web} 200\n\tFREE{UUID=a,@web} 195\n\tDCGM_FI_DEV_FB_RESERVED{UUID=a,@web} 5", want: want{share: "50"}},
		"the total comes first":     {series: "USED{UUID=a,@web} 30\n\tFREE{UUID=a,@web} 10\n\tDCGM_FI_DEV_FB_TOTAL{UUID=a,@web} 50", want: want{share: "60"}},
		"with nothing to divide by": {series: "USED{UUID=a,@web} 30", want: want{share: "NoMemoryTotal"}},
		"all zero":                  {series: "USED{UUID=a,@web} 0\n\tFREE{UUID=a,@web} 0", want: want{share: "Impossible"}},
		"free is a scrape behind":   {series: "USED{UUID=a,@web} 10 10 90\n\tFREE{UUID=a,@web} 90 90 _", want: want{share + " stat=last": "90"}},
		"a pod's own share of a card": {
			series: "USED{UUID=a,vgpu=0,@web} 20\n\tUSED{UUID=a} 60\n\tFREE{UUID=a,vgpu=0,@web} 40",
			want:   want{share: "20"},
		},
	})
}

func TestDiagnosis(t *testing.T) {
	run(t, map[string]scenario{
		"nothing is scraped":       {want: want{"web": "NoSeries", "web inference_requests_waiting": "NotScraped"}},
		"no exporter on the node":  {series: "UTIL{UUID=a,Hostname=node-2} 5", want: want{"web": "NoExporter"}},
		"no pod labels":            {series: "UTIL{UUID=a,Hostname=node-1} 91", want: want{"web": "Unattributed", "node": "91", "node gpu_allocated_count": "Unattributed"}},
		"the field is off":         {series: "UTIL{UUID=a,@web} 91", want: want{"web gpu_sm_activity": "NotExported"}},
		"MIG without profiling":    {series: "USED{UUID=a,GPU_I_ID=1,@web} 5\n\tUTIL{UUID=a,GPU_I_ID=1,@web} 0", want: want{"web": "NoProfiling"}},
		"one sharer gets the card": {pods: pods{"web": nil, "other": nil}, series: "UTIL{UUID=a,@other} 91", want: want{"web": "SharedCard"}},
	})
}
