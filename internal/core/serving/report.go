package serving

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Report explains values with the same decision that serves them. A request with a
// namespace reveals nothing from outside it.
func (s *Server) Report(ctx context.Context, r report.Request, turn sync.Locker) (*report.Report, error) {
	result, pages, err := s.PagedReport(ctx, r, turn)
	if err != nil {
		return nil, err
	}
	for items := range pages {
		result.Items = append(result.Items, items...)
	}
	return result, ctx.Err()
}

// PagedReport returns a report without its items, and those a page at a time. All pages are of one moment.
// It holds turn while it works out a page, so that reports that share one use one core.
func (s *Server) PagedReport(ctx context.Context, r report.Request, turn sync.Locker) (*report.Report, iter.Seq[[]report.Item], error) {
	options, err := labels.Parse(r.Options)
	if err != nil {
		return nil, nil, wire.Error(http.StatusBadRequest, "metricLabelSelector: %v", err)
	}
	queries, err := s.reportQueries(r, options)
	if err != nil {
		return nil, nil, err
	}
	find, err := s.reportFinder(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	signals := reportSignals(queries, r.Detail)
	moment, state, subjects := s.look(ctx, signals, find)

	head := &report.Report{Version: report.Version, Time: moment.Time(), Adapter: s.describe(queries), Items: []report.Item{}}
	head.Adapter.Problem = moment.Trouble(signals)
	if r.Namespace == "" {
		head.Adapter.Sources = sources(state.Snapshot, signals)
		head.Adapter.Scrapes = scrapes(state.Snapshot, signals)
	}
	for _, q := range queries {
		head.Warnings = append(head.Warnings, rollup.OptionsWithoutEffect(q, options, cluster.Kind(r.Kind))...)
		if r.Detail && r.Namespace != "" {
			head.Attainment = append(head.Attainment, s.reportAttainments(ctx, moment, subjects, q, turn)...)
		}
	}
	pages := func(yield func([]report.Item) bool) {
		for page := range inPages(subjects) {
			turn.Lock()
			items := reportItems(moment, page, queries, r.Detail)
			turn.Unlock()
			if ctx.Err() != nil || !yield(items) {
				return
			}
		}
	}
	return head, pages, nil
}

// pagePods bounds the memory of a report, which can be about every pod in the cluster.
const pagePods = 200

// inPages groups subjects so that a page has about pagePods pods. A larger subject gets a page of its own.
func inPages(subjects []lookup.Subject) iter.Seq[[]lookup.Subject] {
	return func(yield func([]lookup.Subject) bool) {
		first, pods := 0, 0
		for i := range subjects {
			pods += max(1, len(subjects[i].Pods))
			if pods < pagePods && i < len(subjects)-1 {
				continue
			}
			if !yield(subjects[first : i+1]) {
				return
			}
			first, pods = i+1, 0
		}
	}
}

func reportItems(moment *Moment, subjects []lookup.Subject, queries []rollup.Query, detail bool) []report.Item {
	items := make([]report.Item, len(subjects))
	for i := range subjects {
		items[i] = newItem(&subjects[i])
	}
	for _, q := range queries {
		writer := valueWriter{moment: moment, metric: q.Metric, detail: detail}
		for i, value := range writer.values(subjects, moment.Decide(subjects, q)) {
			items[i].Values[q.Metric.Name] = value
		}
	}
	return items
}

func (s *Server) reportQueries(r report.Request, options labels.Selector) ([]rollup.Query, error) {
	names := slices.Compact(slices.Sorted(slices.Values(r.Metrics)))
	var queries []rollup.Query
	for _, name := range names {
		metric, ours := s.Samples.Catalog().Metric(name)
		if !ours {
			return nil, UnknownMetric(name)
		}
		isServed := slices.Contains(lookup.KindsOf(metric), cluster.Kind(r.Kind)) || isUnwatched(r.Kind) && s.ServesAnyWorkload(metric)
		if r.Kind != "" && !isServed {
			return nil, wire.Error(http.StatusBadRequest, "%s is not served for kind %.64q: ask for it on %v", name, r.Kind, lookup.KindsOf(metric))
		}
		q, err := rollup.ParseQuery(metric, options, s.Rules)
		if err != nil {
			return nil, wire.Error(http.StatusBadRequest, "%v", err)
		}
		queries = append(queries, q)
	}
	return queries, nil
}

// isUnwatched reports whether a request's kind must be read as a resource, such as rollouts.argoproj.io.
func isUnwatched(kind string) bool { return !slices.Contains(cluster.Kinds(), cluster.Kind(kind)) }

// reportFinder checks what a request is about, and returns the way to find it.
func (s *Server) reportFinder(ctx context.Context, r report.Request) (func() []lookup.Subject, error) {
	selector, err := labels.Parse(r.LabelSelector)
	if err != nil {
		return nil, wire.Error(http.StatusBadRequest, "labelSelector: %v", err)
	}
	t := lookup.Target{Kind: cluster.Kind(r.Kind), Namespace: r.Namespace, Name: r.Name, Selector: selector}
	switch {
	case r.Kind == "":
		return func() []lookup.Subject { return nil }, nil
	case isUnwatched(r.Kind) && s.Workloads != nil:
		err := s.ResolveUnwatched(ctx, &t, schema.ParseGroupResource(r.Kind))
		return func() []lookup.Subject { return s.Find(t) }, err
	case isUnwatched(r.Kind):
		return nil, wire.Error(http.StatusBadRequest, "unknown kind %.64q: valid kinds are %v", r.Kind, cluster.Kinds())
	case r.Namespace != "" && t.Kind == cluster.Node:
		return nil, wire.Error(http.StatusBadRequest, "nodes are not inside a namespace: leave /namespaces/NAME out of the path")
	case r.Namespace != "" && t.Kind == cluster.Namespace:
		t.Name = r.Namespace
	case r.Namespace == "" && t.Kind.Namespaced():
		return func() []lookup.Subject { return s.FindInAllNamespaces(t) }, nil
	}
	return func() []lookup.Subject { return s.Find(t) }, nil
}

func reportSignals(queries []rollup.Query, detail bool) []gpu.Signal {
	var signals []gpu.Signal
	for _, q := range queries {
		signals = append(signals, q.Metric.Signals...)
		if detail && q.Metric.Scope.Hardware() {
			signals = append(signals, gpu.MemoryUsed) // nearly every exporter has it, which sharpens a diagnosis
		}
	}
	slices.Sort(signals)
	return slices.Compact(signals)
}
