package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// lowestPercentTarget is the lowest target that must be a percentage. A rule from 0 to 1 reaches 8 if it sums a pod's 8 GPUs.
const lowestPercentTarget = 10

// idlePercent is the highest built-in value that agrees with a rule's 0.
const idlePercent = 5

func (r *router) isPercent(name string) bool {
	metric, _ := r.core.Samples.Catalog().Metric(name)
	return metric.Unit == gpu.Percent
}

// wantsShare reports whether an HPA's target, such as 0.7, is for a scale from 0 to 1, where the built-in metric has 0 to 100.
func (r *router) wantsShare(a asker) bool { return a.target <= 1 && r.isPercent(a.metric) }

// wantsPercent reports whether an HPA's target, such as 70, is for a scale from 0 to 100.
func (r *router) wantsPercent(a asker) bool {
	return a.target >= lowestPercentTarget && r.isPercent(a.metric)
}

const chooseBuiltin = "to get the built-in metric, add the option source: builtin to the HPA, with a target on its scale"

func (r *router) whyInDoubt(decided decision) *report.Problem {
	problem := &report.Problem{Reason: promrules.OwnerInDoubt, NextStep: chooseBuiltin}
	switch {
	case decided.claims.Left:
		problem.Cause = "the name is left to the other adapter, but this one has taken its place"
		problem.NextStep = "finish the move, or bring the other adapter back"
	case decided.claims.MayBeRule:
		problem.Reason = report.Loading
		problem.Cause = "a rule may give this name, and its series are not listed yet"
		problem.NextStep = "try again in a few seconds, then run kubectl gpu doctor"
	case decided.claims.Rule:
		problem.Cause = "one HPA has this name from a rule and another has it built in, and their requests look the same"
	case slices.ContainsFunc(decided.askers, r.wantsShare):
		problem.Cause = "the HPA's target is at most 1, as for a rule from 0 to 1, but no rule gives the name here, and the built-in metric is from 0 to 100"
	default:
		problem.Cause = "the HPA has had this name from a rule, which is gone"
	}
	return problem
}

// doubtOfScale finds a rule from 0 to 1 under an HPA that was written for the built-in percentage.
// That happens if the rule or its series came after the HPA, and this pod of the adapter started after both.
func (r *router) doubtOfScale(ctx context.Context, asked promrules.Request, decided decision, values []float64) *report.Problem {
	i := slices.IndexFunc(decided.askers, r.wantsPercent)
	if i < 0 || len(values) == 0 {
		return nil
	}
	highest := slices.Max(values)
	if highest > 1 {
		return nil
	}
	if highest <= 0 {
		return r.doubtOfZero(ctx, asked)
	}
	cause := fmt.Sprintf("a rule gives this name values of at most 1, but the HPA's target of %g is for a percentage", decided.askers[i].target)
	return &report.Problem{Reason: promrules.OwnerInDoubt, Cause: cause, NextStep: chooseBuiltin}
}

// doubtOfZero finds a rule that is stuck at 0 while the objects are busy. A 0 fits both scales, so only the built-in value can tell.
func (r *router) doubtOfZero(ctx context.Context, asked promrules.Request) *report.Problem {
	builtin, err := r.builtinValues(ctx, asked)
	problem := &report.Problem{Reason: promrules.OwnerInDoubt, NextStep: chooseBuiltin}
	switch {
	case apierrors.IsServiceUnavailable(err):
		problem.Cause = "a rule gives this name 0, and the built-in metric cannot be read now to confirm that"
	case len(builtin) > 0 && slices.Max(builtin) > idlePercent:
		problem.Cause = fmt.Sprintf("a rule gives this name 0, but the built-in metric reads %.0f", slices.Max(builtin))
	default: // the objects are idle, or have no built-in value
		return nil
	}
	return problem
}

// builtinValues reads the built-in metric of the objects that a request names.
func (r *router) builtinValues(ctx context.Context, asked promrules.Request) ([]float64, error) {
	info := cmprovider.CustomMetricInfo{GroupResource: asked.Resource, Namespaced: asked.Namespace != "", Metric: asked.Metric}
	options := labels.SelectorFromSet(labels.Set{rollup.SourceOption: rollup.BuiltinSource})
	if asked.Name != "" {
		value, err := r.core.GetMetricByName(ctx, types.NamespacedName{Namespace: asked.Namespace, Name: asked.Name}, info, options)
		if err != nil {
			return nil, err
		}
		return numbersOf(*value), nil
	}
	list, err := r.core.GetMetricBySelector(ctx, asked.Namespace, asked.Objects, info, options)
	if err != nil {
		return nil, err
	}
	return numbersOf(list.Items...), nil
}

func (r *router) checkScale(ctx context.Context, asked promrules.Request, decided decision, items ...custom_metrics.MetricValue) error {
	if decided.askers == nil {
		return nil
	}
	if problem := r.doubtOfScale(ctx, asked, decided, numbersOf(items...)); problem != nil {
		return noValue(asked.Metric, problem)
	}
	return nil
}

func numbersOf(items ...custom_metrics.MetricValue) []float64 {
	numbers := make([]float64, len(items))
	for i := range items {
		numbers[i] = items[i].Value.AsApproximateFloat64()
	}
	return numbers
}

func noValue(metric string, problem *report.Problem) error {
	return wire.Error(http.StatusServiceUnavailable, "no %.128s: %s; %s", metric, problem.Cause, problem.NextStep)
}
