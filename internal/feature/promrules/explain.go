package promrules

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/ruled"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Explain answers as the API would. Unless the caller may read the whole cluster, it reveals nothing from outside the request's namespace.
func (e *Engine) Explain(ctx context.Context, request Request, wholeCluster bool) *ruled.Explanation {
	t := e.table.Load()
	x := &ruled.Explanation{}
	for _, name := range slices.Sorted(maps.Keys(t.owners)) {
		if e.options.IsBuiltin(name) {
			x.Replaced = append(x.Replaced, name)
		}
	}
	if wholeCluster {
		x.Problems = t.problems
		x.Names = slices.Concat(slices.Sorted(maps.Keys(t.owners)), slices.Sorted(maps.Keys(t.external)))
	}
	if request.Metric != "" {
		x.Metric = e.explainMetric(ctx, request)
	}
	return x
}

func (e *Engine) explainMetric(ctx context.Context, request Request) *ruled.MetricExplanation {
	r, failed := e.read(ctx, request)
	x := &ruled.MetricExplanation{Defined: r.binding != nil, Query: r.query, Values: map[string]float64{}}
	if !request.IsExternal() {
		x.Defined = e.Defines(request.Metric)
	}
	if r.binding != nil {
		x.Rule, x.Series = r.binding.rule.place(), r.binding.series
	}
	if failed != nil {
		x.Problem = &failed.Problem
		return x
	}

	for _, v := range r.values {
		name := v.object.Name
		if request.IsExternal() {
			name = seriesName(v.Labels)
		}
		quantity := v.quantity()
		x.Values[name] = float64(quantity.MilliValue()) / 1000
	}
	for _, object := range r.objects {
		if _, served := x.Values[object.Name]; !served {
			x.Missing = append(x.Missing, object.Name)
		}
		if len(r.result.byObject[object.Name]) > 1 {
			x.Ambiguous = append(x.Ambiguous, object.Name)
		}
	}
	if len(x.Values) == 0 || x.Missing != nil {
		x.Problem = &e.diagnose(ctx, r, x.Missing).Problem
	}
	return x
}

func seriesName(labels gpu.Labels) string {
	var pairs []matcher
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, equals(label, labels[label]))
	}
	return "{" + joinMatchers(pairs) + "}"
}

// whyEmpty says what the result alone shows.
func (r *reading) whyEmpty() *failure {
	if failed := r.faultInResult(namesOfObjects(r.objects)); failed != nil {
		return failed
	}
	return noMatch("the query of "+r.binding.rule.place()+" gives nothing for this object", "kubectl gpu explain shows the query and the cause")
}

func (r *reading) faultInResult(missing []string) *failure {
	label := r.binding.objectLabel
	switch {
	case len(missing) == 0:
		return nil
	case r.result.byObject[missing[0]] != nil:
		return notANumber()
	case r.result.byObject[""] != nil && !r.binding.rule.groupsByObject():
		return noMatch("the query's result lacks the label "+label+", so it names no object", "add by (<<.GroupBy>>) to the rule's metricsQuery")
	default:
		return nil
	}
}

// diagnose finds the first matcher that no series passes, from the namespace's to the caller's own.
func (e *Engine) diagnose(ctx context.Context, r *reading, missing []string) *failure {
	b := r.binding
	if failed := r.faultInResult(missing); failed != nil {
		return failed
	}
	var passed []matcher
	for _, m := range r.matchersByReach(missing) {
		found, err := e.hasSeries(ctx, b.series+"{"+joinMatchers(append(passed, m))+"}")
		if err != nil {
			return queryFailed(err)
		}
		if !found {
			cause := fmt.Sprintf("no series %s{%s} has %.200s", b.series, joinMatchers(passed), m)
			return noMatch(cause, "check that the workload is scraped, and that this label holds what the rule or the selector expects")
		}
		passed = append(passed, m)
	}
	return noMatch("Prometheus has had such series in the last minutes, but the query gives nothing for them",
		"check that they are still scraped, that each [range] covers two scrapes, and that the query's other series and matchers fit")
}

// matchersByReach puts the caller's own matchers last, so that no question is about another namespace.
func (r *reading) matchersByReach(missing []string) []matcher {
	scope := slices.Clone(r.scope)
	if missing != nil {
		scope[len(scope)-1] = equals(r.binding.objectLabel, missing...)
	}
	return append(scope, r.selected...)
}

var errFound = errors.New("found a series")

func (e *Engine) hasSeries(ctx context.Context, selector string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	err := promql.Series(ctx, e.fetcher.Load().backend, selector, 5*time.Minute, func(gpu.Labels) error { return errFound })
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}
