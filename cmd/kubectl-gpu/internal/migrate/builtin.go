package migrate

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/autoscale"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Better is an HPA on a built-in metric that does what one on a rule's metric does.
type Better struct {
	Note string           `json:"note"`
	HPA  autoscale.Object `json:"hpa"`
}

// simpleQuery is a metricsQuery of the form "factor * combine(stat_over_time(series[window])) by (...)".
// Every part but the series may be missing. Any other query may mean something that no built-in metric does.
type simpleQuery struct {
	series, combine, stat, window string
	factor                        float64
}

const (
	number   = `[0-9]+(?:\.[0-9]+)?(?:e[0-9]+)?`
	grouping = `(?:by\([^()]*\))?`
	// Only matchers that ask for a label to be set are allowed, since a built-in metric cannot filter.
	matchers = `(?:\{(?:<<\.LabelMatchers>>|\w+!=""|,)*\})?`
)

var simpleSyntax = regexp.MustCompile(`^(?:(` + number + `)\*)?` +
	`(?:(avg|sum|max|min)` + grouping + `\()?` +
	`(?:(avg|max|min|last)_over_time\()?` +
	`(<<\.Series>>|[a-zA-Z_:][\w:]*)` + matchers +
	`(?:\[(\w+)\]\))?\)?` + grouping +
	`((?:[*/]` + number + `)*)$`)

var scaling = regexp.MustCompile(`([*/])(` + number + `)`)

func parseSimpleQuery(metricsQuery, series string) (simpleQuery, bool) {
	parts := simpleSyntax.FindStringSubmatch(strings.Join(strings.Fields(metricsQuery), ""))
	if parts == nil {
		return simpleQuery{}, false
	}
	q := simpleQuery{combine: parts[2], stat: parts[3], series: parts[4], window: parts[5], factor: 1}
	if q.series == "<<.Series>>" {
		q.series = series
	}
	for _, step := range scaling.FindAllStringSubmatch("*"+cmp.Or(parts[1], "1")+parts[6], -1) {
		value, _ := strconv.ParseFloat(step[2], 64) // one that is too large is infinite, and is refused below
		if step[1] == "/" {
			value = 1 / value
		}
		q.factor *= value
	}
	return q, q.factor > 0 && !math.IsInf(q.factor, 0)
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
	if width, err := time.ParseDuration(q.window); err == nil {
		options["window"] = autoscale.ShortDuration(min(width, timing.Default().MaxWindow))
	}
	return options
}

// suggest returns nil unless a built-in metric is sure to be on a known scale to the rule's.
// It changes the autoscaler, so that the suggestion for its next metric includes this one.
func suggest(autoscaler *autoscalingv2.HorizontalPodAutoscaler, position int, asked env.HPAMetric, metricsQuery, series string) *Better {
	query, isSimple := parseSimpleQuery(metricsQuery, series)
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
