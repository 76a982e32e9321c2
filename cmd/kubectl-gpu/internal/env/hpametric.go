package env

import (
	"errors"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// HPAMetric is one custom or external metric of an HPA, and what the HPA asks the adapter for it.
type HPAMetric struct {
	Name     string
	Selector labels.Selector
	Target   autoscalingv2.MetricTarget
	// Object is nil for a metric of type External. For one of type Pods it has no name, and Pods selects them.
	Object *Target
	Pods   labels.Selector

	namespace string
}

// ErrResourceMetric is for CPU and memory, which come from metrics-server.
var ErrResourceMetric = errors.New("not a custom or external metric")

// MetricOf reads one entry of an HPA's metrics. The selector is that of its target's scale.
func (e *Env) MetricOf(namespace string, spec autoscalingv2.MetricSpec, podSelector string) (HPAMetric, error) {
	m := HPAMetric{namespace: namespace, Selector: labels.Everything()}
	var id autoscalingv2.MetricIdentifier
	var err error
	switch {
	case spec.Pods != nil:
		id, m.Target = spec.Pods.Metric, spec.Pods.Target
		m.Object = &Target{Kind: cluster.PodKind, Namespace: namespace}
		m.Pods, err = labels.Parse(podSelector)
	case spec.Object != nil:
		id, m.Target = spec.Object.Metric, spec.Object.Target
		m.Object = &Target{}
		*m.Object, err = e.TargetOf(namespace, spec.Object.DescribedObject)
	case spec.External != nil:
		id, m.Target = spec.External.Metric, spec.External.Target
	default:
		return m, ErrResourceMetric
	}
	m.Name = id.Name
	if err == nil && id.Selector != nil {
		m.Selector, err = metav1.LabelSelectorAsSelector(id.Selector)
	}
	return m, err
}

// IsPerPod reports whether the metric is of type Pods.
func (m HPAMetric) IsPerPod() bool { return m.Pods != nil }

// IsAveraged reports whether the target is of type AverageValue.
func (m HPAMetric) IsAveraged() bool { return m.Target.Type == autoscalingv2.AverageValueMetricType }

// TargetValue is the target as the HPA holds it, in whole thousandths.
func (m HPAMetric) TargetValue() float64 { return hpa.TargetValue(m.Target) }

// Request asks for the metric as a built-in one. It must not be of type External.
func (m HPAMetric) Request() report.Request {
	request := m.Object.Request()
	if m.IsPerPod() {
		request.LabelSelector = m.Pods.String()
	}
	return request
}

// RuleRequest asks for the metric as a rule's.
func (m HPAMetric) RuleRequest() promrules.Request {
	request := promrules.Request{Namespace: m.namespace, Metric: m.Name, Objects: m.Pods, Series: m.Selector}
	if m.Object != nil {
		request.Resource, request.Name = m.Object.Resource().GroupResource(), m.Object.Name
	}
	return request
}
