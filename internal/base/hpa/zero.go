package hpa

import (
	"math"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// HasScaledToZero reports whether the HPA says that it has put its workload to sleep. It says so only from Kubernetes 1.36.
func HasScaledToZero(h *autoscalingv2.HorizontalPodAutoscaler) bool {
	return slices.ContainsFunc(h.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == autoscalingv2.ScaledToZero && c.Status == corev1.ConditionTrue
	})
}

// IsDividedByZero recognises what the controller writes as the average over no pods: the lowest or the highest number of thousandths.
func IsDividedByZero(value float64) bool { return math.Abs(value) >= math.MaxInt64/1000 }

// dropDivisionByZero leaves a value of 0 if the HPA asks for no pod. If it asks for some, the value is unknown.
func (a *Autoscaler) dropDivisionByZero(m *Metric) {
	if m.Value == nil || !IsDividedByZero(*m.Value) {
		return
	}
	m.Value = nil
	if a.Desired == 0 && len(a.Limits) == 0 {
		m.Value = new(0.0)
	}
}
