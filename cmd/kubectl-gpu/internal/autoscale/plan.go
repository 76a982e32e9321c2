package autoscale

import (
	"math"
	"time"

	"github.com/prometheus/common/model"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Plan is an autoscaler, before it takes the form of an HPA or a ScaledObject.
type Plan struct {
	Workload env.Target
	// Metrics has at least one. The HPA follows the one that asks for the most pods.
	Metrics  []Metric
	Min, Max int32
	// Lead adds the forecast, if it is not 0. Zone is its time zone, or empty for UTC.
	Lead time.Duration
	Zone string
	// Behavior is nil for the HPA's own defaults.
	Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior
}

// Metric is one of the values that an autoscaler holds at a target.
type Metric struct {
	Name   string
	Target float64
	// Options are the labels of its selector.
	Options map[string]string
	// Outside is the object of a signal from outside the pods.
	Outside *env.Target
	// Undivided is set if that signal is no total to divide among the replicas, as a latency is not.
	Undivided bool
	// External is set for the metric of an external rule.
	External bool
}

// needsNoPod reports whether the metric is a signal of the user's that has a value while the workload has no pods.
func (m Metric) needsNoPod() bool { return m.Outside != nil || m.External }

// metric returns the first of that name, or nil.
func (p *Plan) metric(name string) *Metric {
	for i := range p.Metrics {
		if p.Metrics[i].Name == name {
			return &p.Metrics[i]
		}
	}
	return nil
}

// cooldowns are the example HPA's.
func cooldowns() *autoscalingv2.HorizontalPodAutoscalerBehavior {
	rules := func(window, podsPerMinute int32) *autoscalingv2.HPAScalingRules {
		return &autoscalingv2.HPAScalingRules{
			StabilizationWindowSeconds: &window,
			Policies:                   []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: podsPerMinute, PeriodSeconds: 60}},
		}
	}
	return &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: rules(60, 2), ScaleDown: rules(300, 1)}
}

// mixedTarget leaves more headroom the higher the priority: 5 points for each power of ten, up to a million.
func mixedTarget(priority int32) float64 {
	return math.Round(80 - 5*min(6, math.Log10(max(1, float64(priority)))))
}

// withPods returns the options, with the way to combine the pods.
func (m Metric) withPods(pods gpu.Combine) map[string]string {
	return labels.Merge(m.Options, labels.Set{"pods": string(pods)})
}

// ShortDuration writes 5m for 5m0s.
func ShortDuration(d time.Duration) string { return model.Duration(d).String() }

// PodsMetric returns a metric of type Pods.
func PodsMetric(name string, options map[string]string, target float64) autoscalingv2.MetricSpec {
	source := &autoscalingv2.PodsMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: name}}
	if len(options) > 0 {
		source.Metric.Selector = &metav1.LabelSelector{MatchLabels: options}
	}
	source.Target = autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: quantityOf(target)}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: source}
}

// onObject turns a metric of type Pods into one of an object.
func onObject(metric autoscalingv2.MetricSpec, object env.Target) autoscalingv2.MetricSpec {
	source := &autoscalingv2.ObjectMetricSource{DescribedObject: object.Reference(), Metric: metric.Pods.Metric, Target: metric.Pods.Target}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ObjectMetricSourceType, Object: source}
}

func (p *Plan) specOf(m Metric) autoscalingv2.MetricSpec {
	metric := PodsMetric(m.Name, m.Options, m.Target)
	if m.Undivided {
		metric.Pods.Target = autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: metric.Pods.Target.AverageValue}
	}
	switch {
	case m.External:
		source := &autoscalingv2.ExternalMetricSource{Metric: metric.Pods.Metric, Target: metric.Pods.Target}
		return autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType, External: source}
	case m.Outside != nil:
		return onObject(metric, *m.Outside)
	case p.Min == 0 && m.Name == gpu.DemandMetric:
		return onObject(PodsMetric(m.Name, m.withPods(gpu.Total), m.Target), p.Workload)
	default:
		return metric
	}
}

func (p *Plan) spec() autoscalingv2.HorizontalPodAutoscalerSpec {
	var metrics []autoscalingv2.MetricSpec
	for _, m := range p.Metrics {
		metrics = append(metrics, p.specOf(m))
	}
	if p.Lead > 0 {
		metrics = append(metrics, onObject(PodsMetric(wire.ForecastMetric, p.forecastOptions(), p.forecastMetric().Target), p.Workload))
	}
	return autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: p.Workload.Reference(),
		MinReplicas:    &p.Min,
		MaxReplicas:    p.Max,
		Metrics:        metrics,
		Behavior:       p.Behavior,
	}
}

// HPA returns the plan as a stock autoscaler.
func (p *Plan) HPA() Object { return NewHPA(p.Workload.Ref(), p.spec()) }

// NewHPA returns an HPA that prints without a status.
func NewHPA(name gpu.Ref, spec autoscalingv2.HorizontalPodAutoscalerSpec) Object {
	return withSpec(name, "autoscaling/v2", "HorizontalPodAutoscaler", spec)
}

// Object is anything that can be created.
type Object interface {
	metav1.Object
	GetObjectKind() schema.ObjectKind
}

// specOnly prints without the empty status that the API's own types have.
type specOnly[Spec any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

func withSpec[Spec any](name gpu.Ref, apiVersion, kind string, spec Spec) Object {
	return &specOnly[Spec]{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Name: name.Name, Namespace: name.Namespace},
		Spec:       spec,
	}
}
