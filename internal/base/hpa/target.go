package hpa

import (
	"cmp"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

// Targets, in percent of what a pod can do.
const (
	// UsualTarget leaves room for the load to rise by 40% while new pods start.
	UsualTarget = 70
	// UtilizationTarget is lower, because utilization stops at 100: an HPA at 55 can ask for 1.8 times its pods, and one at 70 for only 1.4.
	UtilizationTarget = 55
	// HighestTarget is the highest that lets a metric that stops at 100 pass the HPA's tolerance.
	HighestTarget = 90
	// LowestSaneTarget already runs ten times the pods that the load needs.
	LowestSaneTarget = 10
)

// UsualLoad is UsualTarget as a fraction, where 1 is a fully busy pod.
const UsualLoad = UsualTarget / 100.0

// HighestTargetUnder is HighestTarget for a metric that stops at the given ceiling.
func HighestTargetUnder(ceiling float64) float64 { return ceiling * HighestTarget / 100 }

// TargetValue is a metric's target as the HPA holds it, in whole thousandths.
func TargetValue(target autoscalingv2.MetricTarget) float64 {
	if target.AverageUtilization != nil && target.Type != autoscalingv2.AverageValueMetricType {
		return float64(*target.AverageUtilization)
	}
	quantity := cmp.Or(target.Value, target.AverageValue)
	if target.Type == autoscalingv2.AverageValueMetricType {
		quantity = cmp.Or(target.AverageValue, target.Value)
	}
	if quantity == nil {
		return 0
	}
	return float64(quantity.MilliValue()) / 1000
}
