package rollup

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// ValidOptions lists the options, for messages.
const ValidOptions = "window, stat, gpus, pods, container, source and, for gpu_demand, capacity, tpot, ttft and percentile"

// The option source=builtin picks the built-in metric, even if a rule or another adapter has the same name.
const (
	SourceOption  = "source"
	BuiltinSource = "builtin"
)

// AsksForBuiltin reports whether the options have source=builtin.
func AsksForBuiltin(options labels.Selector) bool {
	source, _ := options.RequiresExactMatch(SourceOption)
	return source == BuiltinSource
}

// ParseQuery reads the options in an HPA's metric selector. Nothing is ignored:
// an option that had no effect would scale the workload on the wrong number.
func ParseQuery(metric gpu.Metric, options labels.Selector, rules timing.Rules) (Query, error) {
	q := NewQuery(metric, rules)
	requirements, _ := options.Requirements()
	for i, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.DoubleEquals {
			return q, fmt.Errorf("option %q uses the operator %q: the only valid one is =, so use matchLabels; valid options are %s", r.Key(), op, ValidOptions)
		}
		if slices.ContainsFunc(requirements[:i], func(earlier labels.Requirement) bool { return earlier.Key() == r.Key() }) {
			return q, fmt.Errorf("option %q is given twice", r.Key())
		}
		if err := setOption(&q, r.Key(), r.ValuesUnsorted()[0], rules); err != nil {
			return q, err
		}
	}
	if q.Percentile > 0 && q.FirstTokenTime == 0 {
		return q, errors.New("option percentile needs a goal: add ttft, such as ttft=2s")
	}
	return q, nil
}

// demandOptions are valid only where a formula takes a capacity.
var demandOptions = []string{"capacity", "tpot", "ttft", "percentile"}

func setOption(q *Query, name, value string, rules timing.Rules) (err error) {
	formula := FormulaOf(q.Metric)
	if slices.Contains(demandOptions, name) && !formula.TakesCapacity {
		return fmt.Errorf("option %s is not valid for %s: valid options are %s", name, q.Metric.Name, ValidOptions)
	}
	switch name {
	case "window":
		q.Window, err = parseWindow(value, rules.MaxWindow)
	case "stat":
		q.Stat, err = oneOf(name, value, window.Stats(), q.Metric, formula.Stats)
	case "gpus":
		q.GPUs, err = oneOf(name, value, gpu.Combines(), q.Metric, formula.GPUs)
	case "pods":
		q.Pods, err = oneOf(name, value, PodCombines(), q.Metric, formula.Pods)
	case "container":
		q.Container, err = parseContainer(value, q.Metric)
	case SourceOption:
		_, err = oneOf(name, value, []string{BuiltinSource}, q.Metric, []string{BuiltinSource})
	case "capacity":
		q.Capacity, err = parseCapacity(value)
	case "tpot":
		q.TokenTime, err = parseLatency(name, value, "one token should take, such as 50ms")
	case "ttft":
		q.FirstTokenTime, err = parseLatency(name, value, "a request should wait for its first token, such as 2s")
	case "percentile":
		q.Percentile, err = parsePercentile(value)
	default:
		err = fmt.Errorf("unknown option %q: valid options are %s", name, ValidOptions)
	}
	return err
}

func parseWindow(value string, longest time.Duration) (time.Duration, error) {
	width, err := time.ParseDuration(value)
	if err != nil || width <= 0 || width > longest {
		return 0, fmt.Errorf("window=%s is not valid: give a duration such as 30s or 5m, up to %s", value, longest)
	}
	return width, nil
}

func parseContainer(value string, metric gpu.Metric) (string, error) {
	if len(validation.IsDNS1123Label(value)) > 0 || metric.Scope.Outside() {
		return "", fmt.Errorf("container=%s is not valid: give a container's name, on a metric that is read from pods", value)
	}
	return value, nil
}

func parseCapacity(value string) (float64, error) {
	capacity, err := strconv.ParseFloat(value, 64)
	if err != nil || !(gpu.Range{Min: 1, Max: 1e6}).Contains(capacity) {
		return 0, fmt.Errorf("capacity=%s is not valid: give the number of requests that one pod runs at once, from 1 to 1000000", value)
	}
	return capacity, nil
}

func parseLatency(option, value, meaning string) (time.Duration, error) {
	target, err := time.ParseDuration(value)
	if err != nil || target <= 0 {
		return 0, fmt.Errorf("%s=%s is not valid: give the longest time that %s", option, value, meaning)
	}
	return target, nil
}

func parsePercentile(value string) (float64, error) {
	percentile, err := strconv.ParseFloat(strings.TrimPrefix(value, "p"), 64)
	if err != nil || !(gpu.Range{Min: 50, Max: 99.9}).Contains(percentile) {
		return 0, fmt.Errorf("percentile=%s is not valid: give the percent of the requests that should meet ttft, from 50 to 99.9", value)
	}
	return percentile, nil
}

// oneOf reads a word from all that an option knows. The metric may take only some of them.
func oneOf[Word ~string](option, value string, all []Word, metric gpu.Metric, forMetric []Word) (Word, error) {
	switch word := Word(value); {
	case slices.Contains(forMetric, word):
		return word, nil
	case slices.Contains(all, word):
		return "", fmt.Errorf("%s=%s is not valid for %s: it takes only %s", option, value, metric.Name, joinWords(forMetric))
	default:
		return "", fmt.Errorf("%s=%s is not valid: valid values are %s", option, value, joinWords(forMetric))
	}
}

func joinWords[Word ~string](words []Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}

// OptionsWithoutEffect words a warning for each valid option that changes nothing for this kind of object.
// They are no errors, because released HPAs have them.
func OptionsWithoutEffect(q Query, options labels.Selector, kind cluster.Kind) []string {
	metric := q.Metric
	var warnings []string
	warnOf := func(option string, applies bool, why string) {
		if _, given := options.RequiresExactMatch(option); given && applies {
			warnings = append(warnings, fmt.Sprintf("the option %s has no effect on %s, because %s", option, metric.Name, why))
		}
	}
	warnOf("pods", kind == cluster.PodKind, "each pod is served by itself")
	warnOf("pods", metric.Scope.Outside(), "it is not read from pods")
	warnOf("gpus", metric.Kind == gpu.Histogram, "the observations of all engines are pooled")
	warnOf("gpus", q.Capacity > 0 || q.TokenTime > 0 || q.FirstTokenTime > 0, "an LLM server's engines always add up")
	warnOf("window", metric.Kind.Counts(), "it counts the devices that report now")
	warnOf("stat", metric.Kind.Counts(), "it counts the devices that report now")
	warnOf("window", q.Stat == window.Last && metric.Kind == gpu.Plain, "stat=last reads only the newest sample")
	onNode := kind == cluster.Node && CombinesDevicesOnNode(metric)
	warnOf("pods", onNode && CombineOnNode(q) != q.Pods, "the option gpus combines a node's devices")
	return warnings
}
