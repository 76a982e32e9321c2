package autoscale

import (
	"math"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Plan is an autoscaler, before it takes the form of an HPA or a ScaledObject.
type Plan struct {
	Workload env.Target
	Metric   string
	Target   float64
	Min, Max int32
	// Window, TokenTime and Capacity are options of the metric, if not 0.
	Window, TokenTime time.Duration
	Capacity          int
	// Lead adds the forecast, if it is not 0. Zone is its time zone, or empty for UTC.
	Lead time.Duration
	Zone string
	// Behavior is nil for the HPA's own defaults.
	Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior
	// Outside is the object of a signal from outside the pods.
	Outside *env.Target
	// Undivided is set if that signal is no total to divide among the replicas, as a latency is not.
	Undivided bool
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

func (p *Plan) hasLLMOptions() bool { return p.Capacity > 0 || p.TokenTime > 0 }

func (p *Plan) options() map[string]string {
	options := map[string]string{}
	if p.Window != 0 {
		options["window"] = ShortDuration(p.Window)
	}
	if p.Capacity != 0 {
		options["capacity"] = strconv.Itoa(p.Capacity)
	}
	if p.sleepsBehindGateway() {
		options["pods"] = string(gpu.Total)
	}
	if p.TokenTime != 0 {
		options["tpot"] = ShortDuration(p.TokenTime)
	}
	return options
}

// ShortDuration writes 5m for 5m0s.
func ShortDuration(d time.Duration) string { return model.Duration(d).String() }

// PodsMetric returns a metric of type Pods.
func PodsMetric(name string, options map[string]string, target float64) autoscalingv2.MetricSpec {
	source := &autoscalingv2.PodsMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: name}}
	if len(options) > 0 {
		source.Metric.Selector = &metav1.LabelSelector{MatchLabels: options}
	}
	quantity := resource.NewMilliQuantity(int64(math.Round(target*1000)), resource.DecimalSI)
	source.Target = autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: quantity}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: source}
}

// onObject turns a metric of type Pods into one of an object.
func onObject(metric autoscalingv2.MetricSpec, object env.Target) autoscalingv2.MetricSpec {
	source := &autoscalingv2.ObjectMetricSource{DescribedObject: object.Reference(), Metric: metric.Pods.Metric, Target: metric.Pods.Target}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ObjectMetricSourceType, Object: source}
}

func (p *Plan) spec() autoscalingv2.HorizontalPodAutoscalerSpec {
	metric := PodsMetric(p.Metric, p.options(), p.Target)
	if p.Undivided {
		metric.Pods.Target = autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: metric.Pods.Target.AverageValue}
	}
	switch {
	case p.Outside != nil:
		metric = onObject(metric, *p.Outside)
	case p.sleepsBehindGateway():
		metric = onObject(metric, p.Workload)
	}
	metrics := []autoscalingv2.MetricSpec{metric}
	if p.Lead > 0 {
		metrics = append(metrics, onObject(PodsMetric(wire.ForecastMetric, p.forecastOptions(), p.Target), p.Workload))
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
