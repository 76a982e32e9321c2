package rollup_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

const (
	sum   = "group gpu_utilization pods=sum"
	total = "group gpu_utilization pods=total"
	// elders are two pods that have served for an hour.
	elders = "UTIL{UUID=a,@a} 90\n\tUTIL{UUID=b,@b} 90"
)

// flapped is the history of a pod that was unready from one time ago to another.
func flapped(from, until time.Duration) [][]fixture.PodOption {
	return [][]fixture.PodOption{scene.With(fixture.Turned(false, from)), scene.With(fixture.Turned(true, until))}
}

func TestAFailedProbeIsNoNewStart(t *testing.T) {
	longUnready := scene.With(fixture.Turned(false, 5*time.Minute))
	loaded := scene.With(fixture.Started(5*time.Minute), fixture.Turned(true, 70*time.Second))
	scene.Run(t, map[string]scene.Scenario{
		"Ready again": {
			Pods: scene.Pods{"a": nil, "b": nil}, Later: scene.Later{"a": flapped(15*time.Second, 5*time.Second)},
			Series: elders, Want: scene.Want{"a": "90", sum: "180"},
		},
		"idle while it was unready": {
			Later:  scene.Later{"web": flapped(40*time.Second, 5*time.Second)},
			Series: "UTIL{UUID=a,@web} 60 60 60 60 60 0 0 0", Want: scene.Want{"web": "60"},
		},
		"a long window stops at the end of its loading": {
			Pods: scene.Pods{"web": loaded}, Later: scene.Later{"web": {append(loaded, fixture.Turned(false, 10*time.Second))}},
			Series: "UTIL{UUID=a,@web}" + strings.Repeat(" 0", 10) + " 100 100 100 100 100", Want: scene.Want{"web gpu_utilization window=5m": "100"},
		},
		"unseen, its earlier readings count": {
			Pods:   scene.Pods{"a": nil, "b": nil, "c": scene.With(fixture.Turned(true, 5*time.Second))},
			Series: elders + "\n\tUTIL{UUID=c,@c} 90", Want: scene.Want{"c": "WarmingUp", sum: "270"},
		},
		"unseen, with no earlier readings": {
			Pods: scene.Pods{"a": nil, "b": nil, "c": scene.With(fixture.Turned(true, 5*time.Second))}, Series: elders, Want: scene.Want{sum: "Settling"},
		},
		"most pods are unready for good": {
			Pods:   scene.Pods{"a": nil, "b": longUnready, "c": longUnready},
			Series: "UTIL{UUID=a,@a} 90\n\tUTIL{UUID=b,@b} 0\n\tUTIL{UUID=c,@c} 0", Want: scene.Want{sum: "90"},
		},
		"its node has died": {Pods: scene.Pods{"a": nil, "b": nil, "c": longUnready}, Series: elders + "\n\tUTIL{UUID=c,@c} 60 60" + scene.Silent, Want: scene.Want{sum: "180"}},
		"it shares its card": {
			Pods: scene.Pods{"a": nil, "b": longUnready}, Series: "UTIL{UUID=x,vgpu=0,@a} 40\n\tUTIL{UUID=x,vgpu=1,@b} 40", Want: scene.Want{sum: "40"},
		},
		"a reading from long before is not used": {
			Later:  scene.Later{"web": flapped(4*time.Minute, 50*time.Second)},
			Series: "UTIL{UUID=a,@web} 95 95 95" + strings.Repeat(" 0", 14) + " 20 20", Want: scene.Want{"web": "20"},
		},
		"the rest are full, and hide its work": {
			Pods: scene.Pods{"a": nil, "b": nil, "c": nil}, Later: scene.Later{"c": {scene.With(fixture.Turned(false, 5*time.Minute))}},
			Series: "UTIL{UUID=a,@a} 100\n\tUTIL{UUID=b,@b} 100\n\tUTIL{UUID=c,@c} 0", Want: scene.Want{"c": "FailingProbe", sum: "300", "group gpu_demand pods=total": "300"},
		},
	})
}

func TestNewPods(t *testing.T) {
	fresh := scene.With(fixture.Started(time.Minute), fixture.Turned(true, 20*time.Second))
	scene.Run(t, map[string]scene.Scenario{
		"one is not filled in": {Pods: scene.Pods{"a": nil, "b": nil, "c": fresh}, Series: elders, Want: scene.Want{sum: "180"}},
		"the others have already handed it work": {
			Pods:   scene.Pods{"a": nil, "b": nil, "c": fresh},
			Series: "UTIL{UUID=a,@a} 90 90 90 90 60 60\n\tUTIL{UUID=b,@b} 90 90 90 90 60 60", Want: scene.Want{sum: "180"},
		},
		"nor do idle pods raise what is filled in": {
			Pods:   scene.Pods{"a": nil, "b": nil, "silent": nil, "c": fresh},
			Series: "UTIL{UUID=a,@a} 20\n\tUTIL{UUID=b,@b} 0", Want: scene.Want{sum: "30"},
		},
		"most pods are new": {Pods: scene.Pods{"a": nil, "b": nil, "c": fresh, "d": fresh, "e": fresh}, Series: elders, Want: scene.Want{sum: "Settling"}},
		"the exporter repeats the reading from before Ready": {
			Pods:   scene.Pods{"web": scene.With(fixture.Turned(true, 47*time.Second))},
			Series: "UTIL{UUID=a,@web} 5 5 5 5 80 80", Want: scene.Want{"web": "80"},
		},
		"for no longer than the warm-up": {
			Pods:   scene.Pods{"web": scene.With(fixture.Turned(true, 47*time.Second))},
			Series: "UTIL{UUID=a,@web} 0", Want: scene.Want{"web": "0"},
		},
	})
}

func TestOnlyPodsThatShouldHaveASignalAreFilledIn(t *testing.T) {
	const waiting, leader = "group inference_requests_waiting", "vllm:num_requests_waiting{+a} 10"
	ownedBy := func(name string) []fixture.PodOption {
		return scene.Edit(func(pod *corev1.Pod) { pod.OwnerReferences = fixture.OwnedBy("StatefulSet", name) })
	}
	scene.Run(t, map[string]scene.Scenario{
		"a sibling":        {Pods: scene.Pods{"a": ownedBy("web"), "b": ownedBy("web")}, Series: leader, Want: scene.Want{waiting: "20"}},
		"one that had it":  {Pods: scene.Pods{"a": nil, "b": scene.GPUs(0)}, Series: leader + "\n\tvllm:num_requests_waiting{+b} 1 1" + scene.Silent, Want: scene.Want{waiting: "20"}},
		"not a worker":     {Pods: scene.Pods{"a": ownedBy("web"), "b": ownedBy("workers")}, Series: leader, Want: scene.Want{waiting: "10"}},
		"not a router":     {Pods: scene.Pods{"a": ownedBy("web"), "b": append(ownedBy("web"), scene.GPUs(0)...)}, Series: leader, Want: scene.Want{waiting: "10"}},
		"not a random pod": {Pods: scene.Pods{"a": nil, "b": nil}, Series: leader, Want: scene.Want{waiting: "10"}},
	})
}

func TestSumsOverASharedCard(t *testing.T) {
	two := scene.Pods{"a": nil, "b": nil}
	scene.Run(t, map[string]scene.Scenario{
		"a total counts it for each pod": {Pods: two, Series: "UTIL{UUID=x,vgpu=0,@a} 100\n\tUTIL{UUID=x,vgpu=1,@b} 100", Want: scene.Want{sum: "100", total: "200"}},
		"its memory fill counts once": {
			Pods:   two,
			Series: "USED{UUID=x,vgpu=0,@a} 30\n\tUSED{UUID=x,vgpu=1,@b} 30\n\tFREE{UUID=x,vgpu=0,@a} 10\n\tFREE{UUID=x,vgpu=1,@b} 10",
			Want:   scene.Want{"group gpu_memory_utilization pods=sum": "75"},
		},
		"shares that are equal by chance": {Pods: two, Series: "UTIL{UUID=x,vgpu=0,@a} 20 30\n\tUTIL{UUID=x,vgpu=1,@b} 40 30", Want: scene.Want{sum: "60", "node": "60"}},
	})
}
