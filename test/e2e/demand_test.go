//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

func stock(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
	spec.Behavior, spec.MaxReplicas = nil, 24
}

// stepUp raises the load from 1.4 pods' worth to 5. No new pod ever becomes Ready, so the test does not depend on timing.
func (w *workload) stepUp(batch float64, metric, example string) {
	w.SetLoad(w.namespace, lab.Load{Busy: 1.4, Batch: batch, Open: true})
	w.kubectl("scale", "deployment", name, "--replicas=2")
	w.awaitValues(2, metric)
	w.autoscale(example, stock)
	w.awaitHPA(corev1.ConditionTrue)
	w.SetLoad(w.namespace, lab.Load{Busy: 5, Batch: batch, Open: true, LoadTime: time.Hour})
}

// awaitValues waits for so many pods with a value, whatever it is.
func (w *workload) awaitValues(pods int, metric string) {
	w.t.Helper()
	w.await(func() error {
		values, err := w.Values(w.pods(metric))
		if len(values) != pods {
			return errors.Join(fmt.Errorf("got %v, want %d values", values, pods), err)
		}
		return nil
	})
}

// The traffic is 3.9 pods' worth, so 6 are right at a target of 70. The HPA sets no option, and waits a lab's 5 minutes to scale down.
func steadyLLMTrafficHoldsStill(t *testing.T) {
	w := shared(t).deploy("steady-llm", "gpu-workload.yaml", lab.Load{Batch: 64, Open: true}, lab.Node{GPUs: 24})
	w.kubectl("scale", "deployment", name, "--replicas=6")
	w.awaitSteady(6, "gpu_demand", 0)
	w.SetLoad(w.namespace, lab.Load{Busy: 3.9, Batch: 64, Open: true, LoadTime: 8 * time.Second})
	w.awaitScrapes(15)
	w.history()
	w.autoscale("demand-hpa.yaml", func(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
		spec.MaxReplicas = 24
		spec.Behavior.ScaleDown.StabilizationWindowSeconds = new(int32(20))
	})
	w.awaitHPA(corev1.ConditionTrue)
	w.awaitScrapes(45)
	if sizes := w.history(); slices.Min(sizes) < 5 || slices.Max(sizes) > 8 {
		t.Errorf("replicas went %v, want them from 5 to 8", sizes)
	}
	w.awaitHPA(corev1.ConditionTrue)
	w.pluginSays("explain hpa/gpu-hpa -n "+w.namespace, "can sustain", "Learned from")
	w.await(func() error {
		times, err := w.Values(w.pods("inference_time_per_token_seconds"))
		if len(times) == 0 || slices.Min(slices.Collect(maps.Values(times))) <= 0 {
			return errors.Join(fmt.Errorf("got %v, want times above 0", times), err)
		}
		return nil
	})
}

func TestDemandAnswersAStepInOneRound(t *testing.T) {
	w := shared(t).deploy("step-demand", "gpu-workload.yaml", lab.Load{}, lab.Node{GPUs: 24})
	w.stepUp(16, "gpu_demand", "demand-hpa.yaml")
	w.await(func() error {
		if sizes := w.history(); slices.Max(sizes) < 7 {
			return fmt.Errorf("replicas went %v, want 7 or more", sizes)
		}
		return nil
	})
}

func TestUtilizationAnswersAStepWithOnePod(t *testing.T) {
	w := shared(t).deploy("step-utilization", "gpu-workload.yaml", lab.Load{}, lab.Node{GPUs: 24})
	w.stepUp(0, "gpu_utilization", "gpu-hpa.yaml")
	w.await(func() error {
		values, err := w.Values(w.pods("gpu_utilization"))
		return errors.Join(err, allNear(values, 2, 100), w.sized(3))
	})
}

// modelMatchesTheController checks that the replay's model picks the sizes that the real controller does.
func modelMatchesTheController(t *testing.T) {
	for i, test := range []struct {
		serving, loading int
		busy             float64
		target           int
		// down lets the controller scale down at once, which takes a behavior.
		down bool
	}{
		{serving: 2, busy: 1.5, target: 70},
		{serving: 3, busy: 3, target: 70},
		{serving: 1, busy: 1, target: 5},
		{serving: 2, loading: 2, busy: 2, target: 70},
		{serving: 2, loading: 1, busy: 2, target: 30},
		{serving: 3, loading: 2, busy: 0.6, target: 70, down: true},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			w := shared(t).deploy(fmt.Sprint("model-", i), "gpu-workload.yaml", lab.Load{Busy: test.busy}, lab.Node{GPUs: 24})
			value := 100 * test.busy / float64(test.serving)
			w.kubectl("scale", "deployment", name, fmt.Sprint("--replicas=", test.serving))
			w.awaitSteady(int32(test.serving), "gpu_utilization?metricLabelSelector=stat%3Dmax", value)
			w.awaitSteady(int32(test.serving), "gpu_utilization?metricLabelSelector=stat%3Dmin", value)
			// No further pod ever becomes Ready, so the values stay as they are.
			w.SetLoad(w.namespace, lab.Load{Busy: test.busy, LoadTime: time.Hour})
			size := test.serving + test.loading
			w.kubectl("scale", "deployment", name, fmt.Sprint("--replicas=", size))
			w.awaitCondition(fmt.Sprint("jsonpath={.status.replicas}=", size), "deployment", name)
			w.awaitCondition("jsonpath={.status.phase}=Running", "pods", "--all")
			w.history()

			want, model := []int32{int32(size)}, hpa.Controller{Min: 1, Max: 24}
			for round := range 10 {
				seen := hpa.Pods{Replicas: size, Values: slices.Repeat([]float64{value}, test.serving), Missing: max(0, size-test.serving)}
				size = model.Decide(time.Duration(round)*time.Hour, size, seen.Propose(float64(test.target), hpa.Stock()).Replicas)
				want = slices.Compact(append(want, int32(size)))
			}
			changes := changes(on("gpu_utilization", fmt.Sprint(test.target)), stock)
			if test.down {
				changes[1] = hairTrigger(24)
				want = want[:2] // further steps remove serving pods, which changes the values
			}
			w.autoscale("gpu-hpa.yaml", changes...)
			w.awaitHPA(corev1.ConditionTrue)
			var got []int32
			w.await(func() error {
				if got = slices.Compact(append(got, w.history()...)); len(got) < len(want) {
					return fmt.Errorf("the controller went %v, the model %v", got, want)
				}
				return nil
			})
			autoscaler, err := w.hpa()
			if w.must(err); !slices.Equal(got[:len(want)], want) || len(want) == 1 && autoscaler.Status.DesiredReplicas != want[0] {
				t.Errorf("the controller went %v, the model %v", got, want)
			}
		})
	}
}

func TestReplayReadsPrometheus(t *testing.T) {
	c := shared(t)
	flags := " --prometheus-ca-file=" + c.Path("ca.crt") + " --prometheus-url="
	// The backend understands the queries, though its history is too short. The command's own tests have a longer one.
	c.deploy("history", "gpu-workload.yaml", lab.Load{Busy: 0.5})
	c.pluginSays("replay deploy/gpu-workload -n history"+flags+c.PrometheusURL, "a replay needs 5m0s")
}
