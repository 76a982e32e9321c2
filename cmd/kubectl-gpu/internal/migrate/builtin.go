package migrate

import (
	"cmp"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/autoscale"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Better is an HPA on a built-in metric that does what one on a rule's metric does.
type Better struct {
	Note string           `json:"note"`
	HPA  autoscale.Object `json:"hpa"`
}

// builtinFor finds the metric that reads a series as it is, and the factor from the series' unit to the metric's.
func builtinFor(series string) (metric gpu.Metric, scale float64, found bool) {
	catalog, _ := dialect.NewCatalog(dialect.Choices{}) // only a choice can be wrong
	for _, metric := range catalog.Metrics() {
		for _, source := range dialect.WithRenamed(catalog.Sources(metric.Signals[0]), []string{series}) {
			// On a whole card, a series that is read only for slices measures something else.
			isSameReading := source.Role == dialect.Standalone && source.Only != dialect.SlicesOnly && !source.OfWholeCard
			if metric.Kind == gpu.Plain && source.Name == series && isSameReading {
				return metric, cmp.Or(source.Scale, 1), true
			}
		}
	}
	return gpu.Metric{}, 0, false
}

// options returns those that make the built-in metric do what the query does.
func (q simpleQuery) options(metric gpu.Metric) map[string]string {
	options := map[string]string{}
	if combine := gpu.Combine(strings.Replace(q.combine, "avg", "mean", 1)); combine != "" && combine != metric.Combine {
		options["gpus"] = string(combine)
	}
	if q.stat != "" && q.stat != "avg" {
		options["stat"] = q.stat
	}
	if q.window > 0 {
		options["window"] = autoscale.ShortDuration(min(q.window, timing.Default().MaxWindow))
	}
	return options
}

// suggest returns nil unless a built-in metric is sure to be on a known scale to the rule's.
// It changes the autoscaler, so that the suggestion for its next metric includes this one.
func suggest(autoscaler *autoscalingv2.HorizontalPodAutoscaler, position int, asked env.HPAMetric, rule *promrules.Rule, series string) *Better {
	query, isSimple := parseSimpleQuery(rule, series)
	metric, scale, isKnown := builtinFor(query.series)
	if !isSimple || !isKnown {
		return nil
	}
	note := "It leaves out pods that are loading, and counts each GPU once."
	if asked.IsPerPod() && !asked.Selector.Empty() {
		return nil // it picks some of a pod's series
	}
	if !asked.IsPerPod() {
		// A mean with a Value target, or a sum that the HPA divides, is a value per pod.
		isPerPod := query.combine == "avg" && !asked.IsAveraged() || query.combine == "sum" && asked.IsAveraged()
		if !isPerPod {
			return nil
		}
		note += " It reads the workload's own pods, so use it only if those are the ones that the rule reads."
	}
	if metric.Name == asked.Name {
		note += " Remove the rule at the same time, because a rule wins over the built-in name."
	}

	autoscaler.Spec.Metrics[position] = autoscale.PodsMetric(metric.Name, query.options(metric), asked.TargetValue()/query.factor*scale)
	spec := *autoscaler.Spec.DeepCopy()
	return &Better{Note: note, HPA: autoscale.NewHPA(gpu.Ref{Namespace: autoscaler.Namespace, Name: autoscaler.Name}, spec)}
}
