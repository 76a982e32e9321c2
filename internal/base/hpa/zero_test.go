package hpa

import (
	"math"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestTheAverageOverNoPodsIsNoValue(t *testing.T) {
	valueOf := func(milli int64, desired int32) *float64 {
		h := &autoscalingv2.HorizontalPodAutoscaler{}
		h.Spec.Metrics = []autoscalingv2.MetricSpec{{Object: &autoscalingv2.ObjectMetricSource{}}}
		current := autoscalingv2.MetricValueStatus{AverageValue: resource.NewMilliQuantity(milli, resource.DecimalSI)}
		h.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{Type: autoscalingv2.ObjectMetricSourceType, Object: &autoscalingv2.ObjectMetricStatus{Current: current}}}
		h.Status.DesiredReplicas = desired
		return Trim(h).Metrics[0].Value
	}
	for _, milli := range []int64{math.MinInt64, math.MaxInt64} {
		if asleep := valueOf(milli, 0); asleep == nil || *asleep != 0 {
			t.Errorf("%d: a sleeping workload does not read 0", milli)
		}
		if waking := valueOf(milli, 1); waking != nil {
			t.Errorf("%d: a waking workload reads %g", milli, *waking)
		}
	}
	if got := *valueOf(70_000, 1); got != 70 {
		t.Errorf("got %g, want 70", got)
	}
}
