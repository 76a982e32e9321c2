//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// With a behavior block, the model must take the controller's steps, and the controller must be no quicker.
func TestModelMatchesTheControllersBehavior(t *testing.T) {
	t.Parallel()
	const period = 5 * time.Second
	for title, behavior := range map[string]hpa.Behavior{
		// The shape of the block that kubectl gpu autoscale writes.
		"pods": {
			Up:   hpa.Rules{Stabilization: period, Policies: []hpa.Policy{{Pods: 2, Period: period}}},
			Down: hpa.Rules{Stabilization: 2 * period, Policies: []hpa.Policy{{Pods: 1, Period: period}}},
		},
		"percent": {
			Up:   hpa.Rules{Policies: []hpa.Policy{{Pods: 2, Period: period}, {Percent: 100, Period: period}}},
			Down: hpa.Rules{Policies: []hpa.Policy{{Percent: 30, Period: period}}},
		},
	} {
		t.Run(title, func(t *testing.T) {
			w := shared(t).deploy("behavior-"+title, "gpu-workload.yaml", lab.Load{})
			// A gateway's requests do not depend on the pods, so the wish is known: one pod for every 10.
			var wish atomic.Int32
			wish.Store(1)
			w.Expose(w.namespace, func() string {
				return fmt.Sprintf("gateway_requests_in_flight{namespace=%q,backend=%q} %d\n", w.namespace, name, 10*wish.Load())
			})
			w.autoscale("zero-hpa.yaml", func(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
				spec.Behavior.ScaleUp = scalingRules(behavior.Up)
				spec.Behavior.ScaleDown = scalingRules(behavior.Down)
				spec.Metrics[0].Object.Metric.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"stat": "last"}}
			})
			w.awaitHPA(corev1.ConditionTrue)
			w.history()

			for _, step := range []struct{ from, to int }{{1, 8}, {8, 4}} {
				sizes, takes := modelSteps(behavior, step.from, step.to)
				began := time.Now()
				wish.Store(int32(step.to))
				w.await(func() error { return w.sized(int32(step.to)) })
				if took := time.Since(began); took < takes-2*lab.HPAPeriod {
					t.Errorf("the controller took %s, and the model %s", took, takes)
				}
				w.wantHistory(sizes...)
				w.awaitScrapes(int(period.Seconds()) + 1) // so that this step's changes do not count against the next
			}
		})
	}
}

// modelSteps returns the sizes through which the model reaches a new wish, and how long that takes.
func modelSteps(behavior hpa.Behavior, size, wish int) (sizes []int32, takes time.Duration) {
	model := hpa.Controller{Min: 1, Max: 10, Behavior: &behavior}
	sizes = []int32{int32(size)}
	for now := time.Duration(0); size != wish; now += lab.HPAPeriod {
		size = model.Decide(now, size, wish)
		sizes = append(sizes, int32(size))
		takes = now
	}
	return slices.Compact(sizes), takes
}

func scalingRules(rules hpa.Rules) *autoscalingv2.HPAScalingRules {
	converted := &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(int32(rules.Stabilization.Seconds()))}
	for _, policy := range rules.Policies {
		limit := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: int32(policy.Pods)}
		if policy.Percent > 0 {
			limit = autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: int32(policy.Percent)}
		}
		limit.PeriodSeconds = int32(policy.Period.Seconds())
		converted.Policies = append(converted.Policies, limit)
	}
	return converted
}
