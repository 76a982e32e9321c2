package aggregator_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

const (
	sum   = "group gpu_utilization pods=sum"
	total = "group gpu_utilization pods=total"
	// elders are two pods that have served for an hour.
	elders = "UTIL{UUID=a,@a} 90\n\tUTIL{UUID=b,@b} 90"
)

// flapped is the history of a pod that was unready from one time ago to another.
func flapped(from, until time.Duration) [][]fixture.PodOption {
	return [][]fixture.PodOption{with(fixture.Turned(false, from)), with(fixture.Turned(true, until))}
}

func TestAFailedProbeIsNoNewStart(t *testing.T) {
	longUnready := with(fixture.Turned(false, 5*time.Minute))
	loaded := with(fixture.Started(5*time.Minute), fixture.Turned(true, 70*time.Second))
	run(t, map[string]scenario{
		"Ready again": {
			pods: pods{"a": nil, "b": nil}, later: later{"a": flapped(15*time.Second, 5*time.Second)},
			series: elders, want: want{"a": "90", sum: "180"},
		},
		"idle while it was unready": {
			later:  later{"web": flapped(40*time.Second, 5*time.Second)},
			series: "UTIL{UUID=a,@web} 60 60 60 60 60 0 0 0", want: want{"web": "60"},
		},
		"a long window stops at the end of its loading": {
			pods: pods{"web": loaded}, later: later{"web": {append(loaded, fixture.Turned(false, 10*time.Second))}},
			series: "UTIL{UUID=a,@web}" + strings.Repeat(" 0", 10) + " 100 100 100 100 100", want: want{"web gpu_utilization window=5m": "100"},
		},
		"unseen, its earlier readings count": {
			pods:   pods{"a": nil, "b": nil, "c": with(fixture.Turned(true, 5*time.Second))},
			series: elders + "\n\tUTIL{UUID=c,@c} 90", want: want{"c": "WarmingUp", sum: "270"},
		},
		"unseen, with no earlier readings": {
			pods: pods{"a": nil, "b": nil, "c": with(fixture.Turned(true, 5*time.Second))}, series: elders, want: want{sum: "Settling"},
		},
		"most pods are unready for good": {
			pods:   pods{"a": nil, "b": longUnready, "c": longUnready},
			series: "UTIL{UUID=a,@a} 90\n\tUTIL{UUID=b,@b} 0\n\tUTIL{UUID=c,@c} 0", want: want{sum: "90"},
		},
		"its node has died": {pods: pods{"a": nil, "b": nil, "c": longUnready}, series: elders + "\n\tUTIL{UUID=c,@c} 60 60" + silent, want: want{sum: "180"}},
		"it shares its card": {
			pods: pods{"a": nil, "b": longUnready}, series: "UTIL{UUID=x,vgpu=0,@a} 40\n\tUTIL{UUID=x,vgpu=1,@b} 40", want: want{sum: "40"},
		},
		"a reading from long before is not used": {
			later:  later{"web": flapped(4*time.Minute, 50*time.Second)},
			series: "UTIL{UUID=a,@web} 95 95 95" + strings.Repeat(" 0", 14) + " 20 20", want: want{"web": "20"},
		},
		"the rest are full, and hide its work": {
			pods: pods{"a": nil, "b": nil, "c": nil}, later: later{"c": {with(fixture.Turned(false, 5*time.Minute))}},
			series: "UTIL{UUID=a,@a} 100\n\tUTIL{UUID=b,@b} 100\n\tUTIL{UUID=c,@c} 0", want: want{"c": "FailingProbe", sum: "300", "group gpu_demand pods=total": "300"},
		},
	})
}

func TestNewPods(t *testing.T) {
	fresh := with(fixture.Started(time.Minute), fixture.Turned(true, 20*time.Second))
	run(t, map[string]scenario{
		"one is not filled in": {pods: pods{"a": nil, "b": nil, "c": fresh}, series: elders, want: want{sum: "180"}},
		"the others have already handed it work": {
			pods:   pods{"a": nil, "b": nil, "c": fresh},
			series: "UTIL{UUID=a,@a} 90 90 90 90 60 60\n\tUTIL{UUID=b,@b} 90 90 90 90 60 60", want: want{sum: "180"},
		},
		"nor do idle pods raise what is filled in": {
			pods:   pods{"a": nil, "b": nil, "silent": nil, "c": fresh},
			series: "UTIL{UUID=a,@a} 20\n\tUTIL{UUID=b,@b} 0", want: want{sum: "30"},
		},
		"most pods are new": {pods: pods{"a": nil, "b": nil, "c": fresh, "d": fresh, "e": fresh}, series: elders, want: want{sum: "Settling"}},
		"the exporter repeats the reading from before Ready": {
			pods:   pods{"web": with(fixture.Turned(true, 47*time.Second))},
			series: "UTIL{UUID=a,@web} 5 5 5 5 80 80", want: want{"web": "80"},
		},
		"for no longer than the warm-up": {
			pods:   pods{"web": with(fixture.Turned(true, 47*time.Second))},
			series: "UTIL{UUID=a,@web} 0", want: want{"web": "0"},
		},
	})
}

func TestOnlyPodsThatShouldHaveASignalAreFilledIn(t *testing.T) {
	const waiting, leader = "group inference_requests_waiting", "vllm:num_requests_waiting{+a} 10"
	ownedBy := func(name string) []fixture.PodOption {
		return edit(func(pod *corev1.Pod) { pod.OwnerReferences = fixture.OwnedBy("StatefulSet", name) })
	}
	run(t, map[string]scenario{
		"a sibling":        {pods: pods{"a": ownedBy("web"), "b": ownedBy("web")}, series: leader, want: want{waiting: "20"}},
		"one that had it":  {pods: pods{"a": nil, "b": gpus(0)}, series: leader + "\n\tvllm:num_requests_waiting{+b} 1 1" + silent, want: want{waiting: "20"}},
		"not a worker":     {pods: pods{"a": ownedBy("web"), "b": ownedBy("workers")}, series: leader, want: want{waiting: "10"}},
		"not a router":     {pods: pods{"a": ownedBy("web"), "b": append(ownedBy("web"), gpus(0)...)}, series: leader, want: want{waiting: "10"}},
		"not a random pod": {pods: pods{"a": nil, "b": nil}, series: leader, want: want{waiting: "10"}},
	})
}

func TestSeriesThatEndOrBegin(t *testing.T) {
	const gauge, counter = "signals: [{name: g, series: jobs}]", "signals: [{name: c, series: done_total, type: counter}]"
	const waiting, vllm = "web inference_requests_waiting", "\n\tvllm:num_requests_waiting"
	run(t, map[string]scenario{
		"relabelled a scrape ago":    {config: gauge, series: "jobs{+web,v=1} 10 10 _\n\tjobs{+web,v=2} _ 10", want: want{"web g": "10"}},
		"relabelled two scrapes ago": {config: gauge, series: "jobs{+web,v=1} 10 10 _ _\n\tjobs{+web,v=2} 10 10", want: want{"web g": "10"}},
		"a new gauge counts at once": {config: gauge, series: "jobs{+web,v=1} 10\n\tjobs{+web,v=2} _ 3", want: want{"web g": "13"}},
		"a counter's first error":    {config: counter, series: "done_total{+web,code=200} 0 1500 3000\n\tdone_total{+web,code=500} _ 1", want: want{"web c": "100"}},
		"a replaced model":           {series: vllm + "{model_name=a,+web} 7 7 _ _" + vllm + "{model_name=b,+web} 7 7", want: want{waiting: "7"}},
		"its work moves to another":  {config: gauge, series: "jobs{+web,v=1} 8 8 _ _\n\tjobs{+web,v=2} 2 2 10 10", want: want{"web g": "10"}},
	})
}

func TestAValueDependsOnlyOnItsOwn(t *testing.T) {
	const waiting, vllm = "web inference_requests_waiting", "\n\tvllm:num_requests_waiting"
	run(t, map[string]scenario{
		"not on another signal's clusters": {series: "UTIL{UUID=a,cluster=x,@web} 1\n\tUTIL{UUID=b,cluster=y,@b} 1" + vllm + "{cluster=x,+web} 3", want: want{waiting: "3"}},
		"not on another tenant's":          {series: vllm + "{cluster=x,+web} 3" + vllm + "{cluster=y,namespace=other,pod=web} 0", want: want{waiting: "3"}},
		"a renamed cluster is one":         {series: vllm + "{cluster=x,+web} 3 3 _ _" + vllm + "{cluster=y,+web} 3 3", want: want{waiting: "3"}},
		"a pod that has just moved": {
			pods:   pods{"web": with(fixture.Started(40*time.Second), fixture.Turned(true, 40*time.Second))},
			series: "POWER{UUID=old,@web} 300 300 300 _ _\n\tPOWER{UUID=new,@web} 200 200", want: want{"node gpu_power_watts": "200"},
		},
	})
}

func TestSumsOverASharedCard(t *testing.T) {
	two := pods{"a": nil, "b": nil}
	run(t, map[string]scenario{
		"a total counts it for each pod": {pods: two, series: "UTIL{UUID=x,vgpu=0,@a} 100\n\tUTIL{UUID=x,vgpu=1,@b} 100", want: want{sum: "100", total: "200"}},
		"its memory fill counts once": {
			pods:   two,
			series: "USED{UUID=x,vgpu=0,@a} 30\n\tUSED{UUID=x,vgpu=1,@b} 30\n\tFREE{UUID=x,vgpu=0,@a} 10\n\tFREE{UUID=x,vgpu=1,@b} 10",
			want:   want{"group gpu_memory_utilization pods=sum": "75"},
		},
		"shares that are equal by chance": {pods: two, series: "UTIL{UUID=x,vgpu=0,@a} 20 30\n\tUTIL{UUID=x,vgpu=1,@b} 40 30", want: want{sum: "60", "node": "60"}},
	})
}
