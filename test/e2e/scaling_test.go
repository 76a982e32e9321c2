//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

func TestScalesUpAndDown(t *testing.T) {
	shared(t).deploy("up-down", "gpu-workload.yaml", lab.Load{}).scalesUpAndDown()
}

func TestScalesOnVictoriaMetrics(t *testing.T) {
	c := own(t, lab.Options{VictoriaMetrics: true})
	c.must(c.Install(lab.Chart, "--set", "replicas=1,maxSampleAge=15s"))
	c.deploy("victoria", "gpu-workload.yaml", lab.Load{}).scalesUpAndDown()
}

func TestExampleHPAUnchanged(t *testing.T) {
	w := shared(t).deploy("example", "gpu-workload.yaml", lab.Load{Busy: 1.3})
	w.kubectl("apply", "-f", "deploy/examples/gpu-hpa.yaml")
	w.awaitSteady(2, "gpu_utilization", 65)
	w.wantHistory(1, 2)
}

func TestNoShrinkingWhileNewPodsLoad(t *testing.T) {
	w := shared(t).deploy("loading", "gpu-workload.yaml", lab.Load{Busy: 4})
	w.kubectl("scale", "deployment", name, "--replicas=2")
	w.awaitSteady(2, "gpu_utilization", 100)
	w.SetLoad(w.namespace, lab.Load{Busy: 4, LoadTime: time.Hour})
	w.kubectl("scale", "deployment", name, "--replicas=4")
	// The two new pods report 0. Counted, they would make the mean 50 and the HPA pick 3.
	w.await(func() error {
		idle, err := w.Query(`count_over_time(DCGM_FI_DEV_GPU_UTIL{exported_namespace="loading"}[1m]) > 5 and DCGM_FI_DEV_GPU_UTIL == 0`)
		if len(idle) != 2 {
			return errors.Join(fmt.Errorf("%d pods report 0, want 2", len(idle)), err)
		}
		return nil
	})
	w.history()
	w.autoscale("gpu-hpa.yaml", hairTrigger(10))
	w.awaitHPA(corev1.ConditionTrue)
	hpa, err := w.hpa()
	w.must(err)
	if mean := hpa.Status.CurrentMetrics[0].Pods.Current.AverageValue.Value(); mean != 100 || hpa.Status.DesiredReplicas != 4 {
		t.Errorf("the HPA sees %d and wants %d replicas; want 100 and 4", mean, hpa.Status.DesiredReplicas)
	}
	w.wantHistory(4)
}

func TestRollingUpdateOfAnIdleReplica(t *testing.T) {
	w := shared(t).deploy("rolling", "gpu-workload.yaml", lab.Load{Busy: 0.1, LoadTime: 8 * time.Second})
	w.autoscale("gpu-hpa.yaml")
	w.awaitHPA(corev1.ConditionTrue)
	w.kubectl("rollout", "restart", "deployment", name)
	w.kubectl("rollout", "status", "deployment", name, "--timeout=3m")
	w.awaitSteady(1, "gpu_utilization", 10)
	w.wantHistory(1)
}

func TestScalesOnOtherSignals(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, workload, hpa string
		changes             []func(*autoscalingv2.HorizontalPodAutoscalerSpec)
		nodes               []lab.Node
		load                lab.Load
		metric              string
		want                float64
	}{
		{name: "memory", changes: changes(on("gpu_memory_utilization", "55")), load: lab.Load{Busy: 1.9}, metric: "gpu_memory_utilization", want: 50.7},
		{name: "temperature", changes: changes(on("gpu_temperature", "65")), load: lab.Load{Busy: 1.8}, metric: "gpu_temperature", want: 66},
		{name: "mig", workload: "mig-workload.yaml", nodes: []lab.Node{{GPUs: 2, Slices: 7}}, load: lab.Load{Busy: 1.9}, metric: "gpu_utilization", want: 63.3},
		{name: "sum", hpa: "sum-hpa.yaml", load: lab.Load{Busy: 1.9}, metric: "gpu_utilization", want: 63},
		// 60 requests on servers that run 16 each: three leave 4 waiting per pod.
		{name: "queue", hpa: "queue-hpa.yaml", changes: changes(byOnePod), load: lab.Load{Busy: 3.75, Batch: 16}, metric: "inference_requests_waiting", want: 4},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := shared(t).deploy(test.name, cmp.Or(test.workload, "gpu-workload.yaml"), test.load, test.nodes...)
			w.autoscale(cmp.Or(test.hpa, "gpu-hpa.yaml"), test.changes...)
			w.awaitSteady(3, test.metric, test.want)
			w.SetLoad(w.namespace, lab.Load{Busy: 0.02, Batch: test.load.Batch})
			w.await(func() error { return w.sized(1) })
		})
	}
}

func changes(all ...func(*autoscalingv2.HorizontalPodAutoscalerSpec)) []func(*autoscalingv2.HorizontalPodAutoscalerSpec) {
	return all
}

// byOnePod keeps a queue, which is 0 once there is room, from overshooting.
func byOnePod(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
	spec.Behavior.ScaleUp = &autoscalingv2.HPAScalingRules{Policies: []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 1, PeriodSeconds: 30}}}
}

func TestScalesToZeroAndBack(t *testing.T) {
	w := shared(t).deploy("zero", "gpu-workload.yaml", lab.Load{})
	var requests atomic.Int32
	w.Expose("gateway", func() string {
		return fmt.Sprintf("gateway_requests_in_flight{namespace=\"zero\",backend=%q} %d\n", name, requests.Load())
	})
	w.autoscale("zero-hpa.yaml")
	w.await(func() error { return w.sized(0) })
	requests.Store(25)
	w.await(func() error { return w.sized(3) })
	requests.Store(0)
	w.await(func() error { return w.sized(0) })
}
