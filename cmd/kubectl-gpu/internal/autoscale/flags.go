package autoscale

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// askedMetric is one --metric, with the --target and the --options that follow it. Its name is empty for the profile's.
type askedMetric struct {
	name    string
	target  *target
	options labels.Set
}

// target is the value of --target.
type target struct {
	show.Target
	isTime bool
}

// askedMetrics collects those flags in their order.
type askedMetrics struct {
	list []askedMetric
	// isOutOfOrder is set if a flag came before its --metric, or a metric got two targets. With one metric that is no mistake.
	isOutOfOrder bool
}

func (a *askedMetrics) last() *askedMetric { return &a.list[len(a.list)-1] }

func (a *askedMetrics) addMetric(name string) error {
	switch last := a.last(); {
	case name == "": // a script's empty variable leaves the choice to the profile
	case last.name != "":
		a.list = append(a.list, askedMetric{name: name})
	default:
		last.name = name
		a.isOutOfOrder = last.target != nil || last.options != nil
	}
	return nil
}

func (a *askedMetrics) setTarget(text string) error {
	var t target
	// A time must end in s, because Kubernetes writes 0.5 as 500m.
	if span, err := time.ParseDuration(text); err == nil && strings.HasSuffix(text, "s") {
		t.Value, t.isTime = span.Seconds(), true
	} else if t.Set(text) != nil {
		return errors.New("give a number or a time, such as 70, 70%, 2s or 500ms")
	}
	a.isOutOfOrder = a.isOutOfOrder || a.last().target != nil
	a.last().target = &t
	return nil
}

func (a *askedMetrics) addOptions(text string) error {
	if text == "" {
		return nil
	}
	for pair := range strings.SplitSeq(text, ",") {
		option, err := labels.ConvertSelectorToLabelsMap(pair)
		if err != nil {
			return fmt.Errorf("give options such as window=5m,stat=max: %w", err)
		}
		if labels.Conflicts(a.last().options, option) {
			return fmt.Errorf("%s is given another value too", pair)
		}
		a.last().options = labels.Merge(a.last().options, option)
	}
	return nil
}

// mergeRepeats leaves one of the metrics that have the same name and options, with the last target that was given.
func (a *askedMetrics) mergeRepeats() {
	var distinct []askedMetric
	for _, m := range a.list {
		i := slices.IndexFunc(distinct, func(other askedMetric) bool { return other.name == m.name && labels.Equals(other.options, m.options) })
		if i < 0 {
			distinct = append(distinct, m)
		} else if m.target != nil {
			distinct[i].target = m.target
		}
	}
	a.list = distinct
}

func (a *askedMetrics) checkOrder() error {
	if len(a.list) > 1 && a.isOutOfOrder {
		return errors.New("with several metrics, write each --metric and then its own --target and --options")
	}
	return nil
}

// optionFlags are the options that have a flag of their own. Each is 0 if it is not given.
type optionFlags struct {
	window, tokenTime, firstTokenTime time.Duration
	capacity                          int
	percentile                        float64
}

// forDemand returns those that only gpu_demand takes. Each has the name of its flag.
func (f optionFlags) forDemand() labels.Set {
	options := labels.Set{}
	if f.capacity != 0 {
		options["capacity"] = strconv.Itoa(f.capacity)
	}
	if f.tokenTime != 0 {
		options["tpot"] = ShortDuration(f.tokenTime)
	}
	if f.firstTokenTime != 0 {
		options["ttft"] = ShortDuration(f.firstTokenTime)
	}
	if f.percentile != 0 {
		options["percentile"] = strconv.FormatFloat(f.percentile, 'f', -1, 64)
	}
	return options
}

// of returns those that go to a metric that is not a rule's.
func (f optionFlags) of(metric string) labels.Set {
	options := labels.Set{}
	if metric == gpu.DemandMetric {
		options = f.forDemand()
	}
	if f.window != 0 {
		options["window"] = ShortDuration(f.window)
	}
	return options
}

func hasGoal(options labels.Set) bool { return options.Has("ttft") || options.Has("tpot") }

// hasLLMOptions reports whether the command line has an option that only an LLM server takes.
func (o *options) hasLLMOptions() bool {
	first := o.asked.list[0].options
	return len(o.optionFlags.forDemand()) > 0 || hasGoal(first) || first.Has("capacity")
}
