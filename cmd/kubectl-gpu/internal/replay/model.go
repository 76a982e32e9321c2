package replay

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// simulated are the metrics that the simulated pods have. A metric of one signal stands for any series of that signal too.
var simulated = append(slices.Clip(metrics), "inference_requests_running")

// plainQuery matches a sum or a mean of one series, such as sum(vllm:num_requests_waiting{app="chat"}).
var plainQuery = regexp.MustCompile(`^\s*(sum|avg)\s*\(\s*([\w:]+)\s*(?:\{[^}]*\})?\s*\)\s*$`)

// presentPolicy returns the present autoscaler as the simulation plays it. The error says why it cannot.
func (o *options) presentPolicy(catalog *dialect.Catalog) (replay.Policy, error) {
	if o.present.hpa == nil {
		return replay.Policy{}, errors.New("it has no HPA now")
	}
	specs := o.MetricsBehind(o.present.hpa, o.present.scaled)
	if len(specs) != 1 {
		return replay.Policy{}, fmt.Errorf("it has %d metrics, and the model has one", len(specs))
	}
	policy, err := o.policyOf(specs[0], catalog)
	if err != nil {
		return policy, err
	}
	policy.Behavior, policy.Tolerance, err = behaviorOf(o.present.hpa.Spec.Behavior)
	return policy, err
}

// policyOf models each way to hold the pods' mean at a target.
func (o *options) policyOf(spec autoscalingv2.MetricSpec, catalog *dialect.Catalog) (replay.Policy, error) {
	switch {
	case spec.Pods != nil:
		policy, _, err := policyOn(spec.Pods.Metric, spec.Pods.Target, catalog)
		return policy, err
	case spec.Object != nil:
		policy, query, err := policyOn(spec.Object.Metric, spec.Object.Target, catalog)
		if err == nil && !holdsTheMean(measure.AddsUp(query.Pods), spec.Object.Target) {
			err = errors.New("its target is not one for the mean of the pods")
		}
		return policy, err
	case spec.External != nil && o.present.scaled != nil && len(o.present.scaled.Spec.Triggers) == 1:
		parts := plainQuery.FindStringSubmatch(o.present.scaled.Spec.Triggers[0].Metadata["query"])
		if parts == nil || !holdsTheMean(parts[1] == "sum", spec.External.Target) {
			return replay.Policy{}, errors.New("its trigger is not a plain query for the mean of the pods")
		}
		policy, _, err := policyOn(autoscalingv2.MetricIdentifier{Name: parts[2]}, spec.External.Target, catalog)
		return policy, err
	default:
		return replay.Policy{}, fmt.Errorf("the simulated pods have no metric of type %s", spec.Type)
	}
}

// holdsTheMean is true of a sum that the HPA divides by the replicas, and of a mean that it does not.
func holdsTheMean(isSum bool, target autoscalingv2.MetricTarget) bool {
	return isSum == (target.Type == autoscalingv2.AverageValueMetricType)
}

func policyOn(id autoscalingv2.MetricIdentifier, target autoscalingv2.MetricTarget, catalog *dialect.Catalog) (replay.Policy, rollup.Query, error) {
	policy := replay.Policy{Target: hpa.TargetValue(target)}
	if metric, scale, isSeries := metricOfSeries(id.Name, catalog); isSeries {
		policy.Metric, policy.Window = metric.Name, replay.Period*time.Second // the latest scrape
		policy.Target *= scale
		return policy, rollup.NewQuery(metric, timing.Default()), nil
	}
	metric, _ := catalog.Metric(id.Name)
	if !slices.Contains(simulated, id.Name) {
		return policy, rollup.Query{}, fmt.Errorf("the simulated pods do not have its metric, %q", id.Name)
	}
	options := labels.Everything()
	if id.Selector != nil {
		options = labels.SelectorFromSet(id.Selector.MatchLabels)
	}
	query, err := rollup.ParseQuery(metric, options, timing.Default())
	policy.Metric, policy.Window = metric.Name, query.Window
	policy.FirstTokenTime, policy.TokenTime = query.FirstTokenTime, query.TokenTime
	return policy, query, err
}

// metricOfSeries knows an exporter's own name, as another adapter or KEDA serves it. scale converts its values to the metric's unit.
func metricOfSeries(name string, catalog *dialect.Catalog) (metric gpu.Metric, scale float64, isKnown bool) {
	withoutColons := strings.NewReplacer(":", "_").Replace
	for _, candidate := range simulated {
		metric, _ = catalog.Metric(candidate)
		if metric.Kind != gpu.Plain {
			continue
		}
		for _, source := range catalog.Sources(metric.Signals[0]) {
			if strings.EqualFold(withoutColons(source.Name), withoutColons(name)) {
				return metric, cmp.Or(source.Scale, 1), true
			}
		}
	}
	return metric, 0, false
}

// behaviorOf fills in the defaults, as the API server does. Both results are nil for an HPA with no behavior.
func behaviorOf(written *autoscalingv2.HorizontalPodAutoscalerBehavior) (*hpa.Behavior, *hpa.Tolerance, error) {
	if written == nil {
		return nil, nil, nil
	}
	behavior, tolerance := hpa.WithScaleDownWindow(5*time.Minute), hpa.Stock()
	upErr := applyRules(written.ScaleUp, &behavior.Up, &tolerance.Up)
	downErr := applyRules(written.ScaleDown, &behavior.Down, &tolerance.Down)
	return behavior, &tolerance, cmp.Or(upErr, downErr)
}

func applyRules(written *autoscalingv2.HPAScalingRules, rules *hpa.Rules, tolerance *float64) error {
	if written == nil {
		return nil
	}
	if choice := written.SelectPolicy; choice != nil && *choice != autoscalingv2.MaxChangePolicySelect {
		return fmt.Errorf("the model has no selectPolicy %s", *choice)
	}
	if written.StabilizationWindowSeconds != nil {
		rules.Stabilization = time.Duration(*written.StabilizationWindowSeconds) * time.Second
	}
	if written.Tolerance != nil {
		*tolerance = written.Tolerance.AsApproximateFloat64()
	}
	if len(written.Policies) > 0 {
		rules.Policies = nil
	}
	for _, p := range written.Policies {
		policy := hpa.Policy{Pods: int(p.Value), Period: time.Duration(p.PeriodSeconds) * time.Second}
		if p.Type == autoscalingv2.PercentScalingPolicy {
			policy.Pods, policy.Percent = 0, int(p.Value)
		}
		rules.Policies = append(rules.Policies, policy)
	}
	return nil
}

// goalOptions returns the latency goals that the present autoscaler gives gpu_demand, so that ours keeps them.
func (o *options) goalOptions() map[string]string {
	goals := map[string]string{}
	if o.present.hpa == nil {
		return goals
	}
	for _, spec := range o.MetricsBehind(o.present.hpa, o.present.scaled) {
		var id autoscalingv2.MetricIdentifier
		switch {
		case spec.Pods != nil:
			id = spec.Pods.Metric
		case spec.Object != nil:
			id = spec.Object.Metric
		}
		options := cmp.Or(id.Selector, &metav1.LabelSelector{}).MatchLabels
		for _, name := range []string{"ttft", "tpot", "percentile"} {
			if id.Name == gpu.DemandMetric && options[name] != "" {
				goals[name] = options[name]
			}
		}
	}
	return goals
}
