package provider

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/aggregate"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/apistatus"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/buildinfo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Report explains values with the same decision that serves them. A request with a
// namespace reveals nothing from outside it.
func (p *Provider) Report(ctx context.Context, r report.Request) (*report.Report, error) {
	result, pages, err := p.pagedReport(ctx, r)
	if err != nil {
		return nil, err
	}
	for items := range pages {
		result.Items = append(result.Items, items...)
	}
	return result, ctx.Err()
}

// pagedReport returns a report without its items, and those a page at a time. All pages are of one moment.
func (p *Provider) pagedReport(ctx context.Context, r report.Request) (*report.Report, iter.Seq[[]report.Item], error) {
	options, err := labels.Parse(r.Options)
	if err != nil {
		return nil, nil, apistatus.New(http.StatusBadRequest, "metricLabelSelector: %v", err)
	}
	queries, err := p.reportQueries(r, options)
	if err != nil {
		return nil, nil, err
	}
	find, err := p.reportFinder(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	signals := reportSignals(queries, r.Detail)
	moment, state, subjects := p.look(ctx, signals, find)

	head := &report.Report{Version: report.Version, Time: moment.Time(), Adapter: p.describe(queries), Items: []report.Item{}}
	head.Adapter.Problem = moment.Trouble(signals)
	if r.Namespace == "" {
		head.Adapter.Sources = sources(state.Snapshot, signals)
		head.Adapter.Scrapes = scrapes(state.Snapshot, signals)
	}
	for _, q := range queries {
		head.Warnings = append(head.Warnings, optionsWithoutEffect(q, options, cluster.Kind(r.Kind))...)
	}
	pages := func(yield func([]report.Item) bool) {
		for page := range inPages(subjects) {
			items := p.reportItems(moment, page, queries, r.Detail)
			if ctx.Err() != nil || !yield(items) {
				return
			}
		}
	}
	return head, pages, nil
}

func (p *Provider) reportItems(moment *serving.Moment, subjects []serving.Subject, queries []aggregate.Query, detail bool) []report.Item {
	p.reports.turn.Lock()
	defer p.reports.turn.Unlock()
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

func (p *Provider) reportQueries(r report.Request, options labels.Selector) ([]aggregate.Query, error) {
	names := slices.Compact(slices.Sorted(slices.Values(r.Metrics)))
	var queries []aggregate.Query
	for _, name := range names {
		metric, ours := p.Samples.Catalog().Metric(name)
		if !ours {
			return nil, unknownMetric(name)
		}
		isServed := slices.Contains(kindsOf(metric), cluster.Kind(r.Kind)) || isUnwatched(r.Kind) && p.servesAnyWorkload(metric)
		if r.Kind != "" && !isServed {
			return nil, apistatus.New(http.StatusBadRequest, "%s is not served for kind %.64q: ask for it on %v", name, r.Kind, kindsOf(metric))
		}
		q, err := ParseQuery(metric, options, p.Rules)
		if err != nil {
			return nil, apistatus.New(http.StatusBadRequest, "%v", err)
		}
		queries = append(queries, q)
	}
	return queries, nil
}

// isUnwatched reports whether a request's kind must be read as a resource, such as rollouts.argoproj.io.
func isUnwatched(kind string) bool { return !slices.Contains(cluster.Kinds(), cluster.Kind(kind)) }

// reportFinder checks what a request is about, and returns the way to find it.
func (p *Provider) reportFinder(ctx context.Context, r report.Request) (func() []serving.Subject, error) {
	selector, err := labels.Parse(r.LabelSelector)
	if err != nil {
		return nil, apistatus.New(http.StatusBadRequest, "labelSelector: %v", err)
	}
	t := target{kind: cluster.Kind(r.Kind), namespace: r.Namespace, name: r.Name, selector: selector}
	switch {
	case r.Kind == "":
		return func() []serving.Subject { return nil }, nil
	case isUnwatched(r.Kind) && p.Workloads != nil:
		err := p.resolveUnwatched(ctx, &t, schema.ParseGroupResource(r.Kind))
		return func() []serving.Subject { return p.find(t) }, err
	case isUnwatched(r.Kind):
		return nil, apistatus.New(http.StatusBadRequest, "unknown kind %.64q: valid kinds are %v", r.Kind, cluster.Kinds())
	case r.Namespace != "" && t.kind == cluster.Node:
		return nil, apistatus.New(http.StatusBadRequest, "nodes are not inside a namespace: leave /namespaces/NAME out of the path")
	case r.Namespace != "" && t.kind == cluster.Namespace:
		t.name = r.Namespace
	case r.Namespace == "" && t.kind.Namespaced():
		return func() []serving.Subject { return p.findInAllNamespaces(t) }, nil
	}
	return func() []serving.Subject { return p.find(t) }, nil
}

func (p *Provider) findInAllNamespaces(t target) []serving.Subject {
	var all []serving.Subject
	for _, namespace := range p.Cluster.Objects(cluster.Namespace, "", labels.Everything()) {
		t.namespace = namespace.Name
		all = append(all, p.find(t)...)
	}
	return all
}

func reportSignals(queries []aggregate.Query, detail bool) []gpu.Signal {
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

func (p *Provider) describe(asked []aggregate.Query) report.Adapter {
	adapter := report.Adapter{
		Version:      buildinfo.Version(),
		Window:       metav1.Duration{Duration: p.Rules.Window},
		MaxWindow:    metav1.Duration{Duration: p.Rules.MaxWindow},
		MaxSampleAge: metav1.Duration{Duration: p.Rules.MaxSampleAge},
		Warmup:       metav1.Duration{Duration: p.Rules.Warmup},
		PodCombines:  aggregate.PodCombines(),
		Forwarding:   p.Forwarder != nil,
	}
	for _, metric := range p.Samples.Catalog().Metrics() {
		q := aggregate.NewQuery(metric, p.Rules)
		if i := slices.IndexFunc(asked, func(q aggregate.Query) bool { return q.Metric.Name == metric.Name }); i >= 0 {
			q = asked[i]
		}
		adapter.Metrics = append(adapter.Metrics, p.describeMetric(q))
	}
	return adapter
}

func (p *Provider) describeMetric(q aggregate.Query) report.Metric {
	described := report.Metric{
		Name:    q.Metric.Name,
		Unit:    q.Metric.Unit,
		Combine: q.Metric.Combine,
		Left:    p.Forwarder.leaves(q.Metric.Name),
		Signal:  q.Metric.Signals[0],
		Ceiling: aggregate.Ceiling(q),
	}
	if q.Metric.Scope.Outside() {
		described.Object = string(kindsOf(q.Metric)[0])
	}
	return described
}

func sources(snapshot history.Snapshot, signals []gpu.Signal) []report.Source {
	var found []report.Source
	for _, signal := range signals {
		for _, h := range snapshot[signal] {
			if h.Len() == 0 {
				continue
			}
			found = append(found, report.Source{
				Signal:         signal,
				Dialect:        h.Source().Dialect,
				Name:           h.Source().Name,
				Series:         h.Len(),
				Newest:         h.Newest().Wall(),
				ScrapeInterval: metav1.Duration{Duration: h.ScrapeInterval().Round(100 * time.Millisecond)},
			})
		}
	}
	return found
}

func scrapes(snapshot history.Snapshot, signals []gpu.Signal) []report.Scrape {
	var found []report.Scrape
	for _, signal := range signals {
		for _, h := range snapshot[signal] {
			for _, s := range history.Scrapes(h) {
				interval := metav1.Duration{Duration: s.Interval}
				found = append(found, report.Scrape{Name: h.Source().Name, Job: s.Job, Interval: interval, LacksLabels: s.LacksLabels})
			}
		}
	}
	return found
}
