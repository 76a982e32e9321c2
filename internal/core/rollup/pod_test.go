package rollup_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestPodLife(t *testing.T) {
	const stepUp = "UTIL{UUID=a,@web} 0 0 0 0 70 70"
	scene.Run(t, map[string]scene.Scenario{
		"loading its model":    {Pods: scene.Pods{"web": scene.With(fixture.Turned(false, time.Hour))}, Series: stepUp, Want: scene.Want{"web": "NotReady"}},
		"just Ready":           {Pods: scene.Pods{"web": scene.With(fixture.Turned(true, 20*time.Second))}, Series: stepUp, Want: scene.Want{"web": "70"}},
		"Ready for one scrape": {Pods: scene.Pods{"web": scene.With(fixture.Turned(true, 10*time.Second))}, Series: stepUp, Want: scene.Want{"web": "WarmingUp"}},
		"a reused name, after the warm-up": {
			Pods:   scene.Pods{"web": scene.With(fixture.Started(50*time.Second), fixture.Turned(true, 50*time.Second))},
			Series: "UTIL{UUID=a,@web} 90 90 90 90 10 10\n\tUTIL{UUID=old,@web} 90 90 _ _ _ _",
			Want:   scene.Want{"web": "10", "web gpu_utilization gpus=sum": "10"},
		},
		"overloaded": {
			Pods:   scene.Pods{"web": scene.With(fixture.Turned(false, 20*time.Second))},
			Series: "UTIL{UUID=a,@web} 30 50\n\tTEMP{UUID=a,@web} 80",
			Want:   scene.Want{"web": "40", "web gpu_temperature": "80"},
		},
		"unready and idle": {Pods: scene.Pods{"web": scene.With(fixture.Turned(false, 20*time.Second))}, Series: "UTIL{UUID=a,@web} 100 100 49", Want: scene.Want{"web": "FailingProbe"}},
		"restarted and loading again": {
			Pods:   scene.Pods{"web": scene.With(fixture.Turned(false, 10*time.Minute), fixture.Started(9*time.Minute))},
			Series: stepUp, Want: scene.Want{"web": "NotReady"},
		},
		"terminating": {Pods: scene.Pods{"web": scene.Edit(func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} })}, Series: stepUp, Want: scene.Want{"web": "Terminating"}},
		"finished": {
			Pods:   scene.Pods{"web": scene.Edit(func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })},
			Series: stepUp, Want: scene.Want{"web": "NotRunning", "node gpu_allocated_count": "0"},
		},
		"crashed": {Pods: scene.Pods{"web": scene.Edit(func(p *corev1.Pod) { p.Status.ContainerStatuses[0].State.Running = nil })}, Series: stepUp, Want: scene.Want{"web": "NotRunning"}},
	})
}
