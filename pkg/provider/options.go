package provider

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

const validOptions = "window, stat, gpus, pods, container and, for gpu_demand, capacity"

// ParseQuery reads the options in an HPA's metric selector. Nothing is ignored:
// an option that had no effect would scale the workload on the wrong number.
func ParseQuery(metric gpu.Metric, options labels.Selector, rules aggregator.Rules) (aggregator.Query, error) {
	q := aggregator.NewQuery(metric, rules)
	requirements, _ := options.Requirements()
	for i, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.DoubleEquals {
			return q, fmt.Errorf("option %q uses the operator %q: the only valid one is =, so use matchLabels; valid options are %s", r.Key(), op, validOptions)
		}
		if slices.ContainsFunc(requirements[:i], func(earlier labels.Requirement) bool { return earlier.Key() == r.Key() }) {
			return q, fmt.Errorf("option %q is given twice", r.Key())
		}
		if err := setOption(&q, r.Key(), r.ValuesUnsorted()[0], rules); err != nil {
			return q, err
		}
	}
	return q, nil
}

func setOption(q *aggregator.Query, name, value string, rules aggregator.Rules) (err error) {
	switch name {
	case "window":
		if q.Window, err = time.ParseDuration(value); err != nil || q.Window <= 0 || q.Window > rules.MaxWindow {
			return fmt.Errorf("window=%s is not valid: give a duration such as 30s or 5m, up to %s", value, rules.MaxWindow)
		}
	case "stat":
		if q.Stat, err = oneOf(name, value, window.Stats()); err == nil && q.Metric.Kind == gpu.Histogram && q.Stat != window.Mean {
			return fmt.Errorf("stat=%s is not valid: %s is already a quantile of the whole window", value, q.Metric.Name)
		}
	case "gpus":
		q.GPUs, err = oneOf(name, value, gpu.Combines())
	case "pods":
		q.Pods, err = oneOf(name, value, gpu.Combines())
	case "container":
		if q.Container = value; len(validation.IsDNS1123Label(value)) > 0 || q.Metric.Scope.Outside() {
			return fmt.Errorf("container=%s is not valid: give a container's name, on a metric that is read from pods", value)
		}
	case "capacity":
		if q.Metric.Kind != gpu.Demand {
			return fmt.Errorf("option capacity is not valid for %s: valid options are %s", q.Metric.Name, validOptions)
		}
		if q.Capacity, err = strconv.ParseFloat(value, 64); err != nil || !(q.Capacity >= 1 && q.Capacity <= 1e6) {
			return fmt.Errorf("capacity=%s is not valid: give the number of requests that one pod runs at once, from 1 to 1000000", value)
		}
	default:
		return fmt.Errorf("unknown option %q: valid options are %s", name, validOptions)
	}
	if err == nil && q.Metric.Kind.Counts() && (q.GPUs != gpu.Sum || q.Pods != gpu.Sum) {
		return fmt.Errorf("%s=%s is not valid for %s: the only valid value is sum", name, value, q.Metric.Name)
	}
	return err
}

func oneOf[T ~string](name, value string, valid []T) (T, error) {
	if slices.Contains(valid, T(value)) {
		return T(value), nil
	}
	words := make([]string, len(valid))
	for i, word := range valid {
		words[i] = string(word)
	}
	return "", fmt.Errorf("%s=%s is not valid: valid values are %s", name, value, strings.Join(words, ", "))
}
