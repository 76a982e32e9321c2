package promrules

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Explanation tells what the rules do. Its JSON only ever gains fields.
type Explanation struct {
	// Replaced are the built-in names that a rule defines.
	Replaced []string `json:"replaced,omitempty"`
	// Names are those that the rules give, custom and external. Only a cluster-wide explanation has them.
	Names []string `json:"names,omitempty"`
	// Problems are the parts of the file that do not work. Only a cluster-wide explanation has them.
	Problems []string `json:"problems,omitempty"`
	// Metric is set if one was asked for.
	Metric *MetricExplanation `json:"metric,omitempty"`
}

// MetricExplanation tells how one request is answered.
type MetricExplanation struct {
	// Defined is set if a rule gives the name. Otherwise Problem says why none does.
	Defined bool `json:"defined"`
	// Left is set if HPAs get the name from another adapter all the same.
	Left bool `json:"left,omitempty"`
	// Rule is the rule's place in the file, and Series the name that it reads.
	Rule   string `json:"rule,omitempty"`
	Series string `json:"series,omitempty"`
	// Query is the PromQL that was sent.
	Query string `json:"query,omitempty"`
	// Values are by the object's name. An external metric's are by the labels of the series.
	Values map[string]float64 `json:"values,omitempty"`
	// Missing names the objects that have no value.
	Missing []string `json:"missing,omitempty"`
	// Ambiguous names those for which the query gives several series.
	Ambiguous []string `json:"ambiguous,omitempty"`
	// Problem says why there is no value at all, or why the Missing have none.
	Problem *report.Problem `json:"problem,omitempty"`
}

// Explain answers as the API would. Unless the caller may read the whole cluster, it reveals nothing from outside the request's namespace.
func (e *Engine) Explain(ctx context.Context, request Request, wholeCluster bool) *Explanation {
	t := e.table.Load()
	x := &Explanation{}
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

func (e *Engine) explainMetric(ctx context.Context, request Request) *MetricExplanation {
	r, failed := e.read(ctx, request)
	x := &MetricExplanation{Defined: r.binding != nil, Query: r.query, Values: map[string]float64{}}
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
