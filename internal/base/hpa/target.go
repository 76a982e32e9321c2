package hpa

import (
	"cmp"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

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
