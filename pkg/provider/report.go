package provider

import (
	"context"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Report explains values with the same code that serves them. A request with a
// namespace reveals nothing from outside it.
func (p *Provider) Report(ctx context.Context, r report.Request) (*report.Report, error) {
	queries, err := p.reportQueries(r)
	if err != nil {
		return nil, err
	}
	subjects, err := p.reportSubjects(r)
	if err != nil {
		return nil, err
	}
	var signals []gpu.Signal
	for _, q := range queries {
		signals = append(signals, q.Metric.Signals...)
		if r.Detail && q.Metric.Scope.Hardware() {
			signals = append(signals, gpu.MemoryUsed) // nearly every exporter has it, which sharpens a diagnosis
		}
	}
	slices.Sort(signals)
	signals = slices.Compact(signals)
	e := p.evaluate(ctx, subjects, signals...)

	result := &report.Report{Version: report.Version, Time: e.view.Now.Wall(), Adapter: p.describe(), Items: []report.Item{}}
	all := gpu.Metric{Signals: signals}
	if result.Adapter.Problem = e.blocked(all); result.Adapter.Problem == nil {
		result.Adapter.Problem = e.fault(all)
	}
	if r.Namespace == "" {
		result.Adapter.Sources = sources(e.view.Snapshot, signals)
	}
	for i := range subjects {
		item := newItem(&subjects[i])
		for _, q := range queries {
			if item.Values[q.Metric.Name] = (report.Value{Problem: e.blocked(q.Metric)}); e.blocked(q.Metric) == nil {
				item.Values[q.Metric.Name] = e.value(&subjects[i], q.Metric, e.read(&subjects[i], q), r.Detail)
			}
		}
		result.Items = append(result.Items, item)
	}
	return result, nil
}

func (p *Provider) reportQueries(r report.Request) ([]aggregator.Query, error) {
	options, err := labels.Parse(r.Options)
	if err != nil {
		return nil, status(http.StatusBadRequest, "metricLabelSelector: %v", err)
	}
	var queries []aggregator.Query
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Metrics))) {
		metric, ours := p.Samples.Catalog().Metric(name)
		if !ours {
			return nil, p.unknownMetric(name)
		}
		if r.Kind != "" && !slices.Contains(kindsOf(metric), cluster.Kind(r.Kind)) {
			return nil, status(http.StatusBadRequest, "%s is not served for kind %.64q: ask for it on %v", name, r.Kind, kindsOf(metric))
		}
		q, err := ParseQuery(metric, options, p.Rules)
		if err != nil {
			return nil, status(http.StatusBadRequest, "%v", err)
		}
		queries = append(queries, q)
	}
	return queries, nil
}

func (p *Provider) reportSubjects(r report.Request) ([]subject, error) {
	selector, err := labels.Parse(r.LabelSelector)
	t := target{kind: cluster.Kind(r.Kind), namespace: r.Namespace, name: r.Name, selector: selector}
	switch {
	case err != nil:
		return nil, status(http.StatusBadRequest, "labelSelector: %v", err)
	case r.Kind == "":
		return nil, nil
	case !slices.Contains(cluster.Kinds(), t.kind):
		return nil, status(http.StatusBadRequest, "unknown kind %.64q: valid kinds are %v", r.Kind, cluster.Kinds())
	case r.Namespace != "" && t.kind == cluster.Node:
		return nil, status(http.StatusBadRequest, "nodes are not inside a namespace: leave /namespaces/NAME out of the path")
	case r.Namespace != "" && t.kind == cluster.Namespace:
		t.name = r.Namespace
	case r.Namespace == "" && t.kind.Namespaced():
		var all []subject
		for _, namespace := range p.Cluster.Objects(cluster.Namespace, "", labels.Everything()) {
			t.namespace = namespace.Name
			all = append(all, p.find(t)...)
		}
		return all, nil
	}
	return p.find(t), nil
}

func (p *Provider) describe() report.Adapter {
	adapter := report.Adapter{
		Window: metav1.Duration{Duration: p.Rules.Window}, MaxWindow: metav1.Duration{Duration: p.Rules.MaxWindow},
		MaxSampleAge: metav1.Duration{Duration: p.Rules.MaxSampleAge}, Warmup: metav1.Duration{Duration: p.Rules.Warmup},
		Forwarding: p.Forwarder != nil,
	}
	for _, metric := range p.Samples.Catalog().Metrics() {
		m := report.Metric{Name: metric.Name, Unit: metric.Unit, Combine: metric.Combine, Left: p.Forwarder.leaves(metric.Name)}
		if metric.Scope.Outside() {
			m.Object = string(kindsOf(metric)[0])
		}
		adapter.Metrics = append(adapter.Metrics, m)
	}
	return adapter
}

func sources(snapshot aggregator.Snapshot, signals []gpu.Signal) []report.Source {
	var found []report.Source
	for _, signal := range signals {
		for _, h := range snapshot[signal] {
			if h.Len() > 0 {
				found = append(found, report.Source{
					Signal: signal, Dialect: h.Source().Dialect, Name: h.Source().Name, Series: h.Len(), Newest: h.Newest().Wall(),
					ScrapeInterval: metav1.Duration{Duration: h.ScrapeInterval().Round(100 * time.Millisecond)},
				})
			}
		}
	}
	return found
}

func newItem(s *subject) report.Item {
	item := report.Item{Kind: string(s.kind), Namespace: s.Namespace, Name: s.Name, Values: map[string]report.Value{}}
	item.WantsGPU = slices.ContainsFunc(s.pods, func(pod *cluster.Pod) bool { return pod.WantsGPU })
	if s.kind == cluster.PodKind {
		item.Node = s.pods[0].Node
	}
	return item
}

func (e *evaluation) value(s *subject, metric gpu.Metric, reading aggregator.Reading, detail bool) report.Value {
	value := report.Value{Filled: reading.Filled, Terms: terms(reading.Terms), Problem: e.decaying(metric, &reading)}
	if value.Problem == nil && reading.Omitted != "" {
		_, value.Problem = e.mostTelling(metric, []subject{*s}, []aggregator.Reading{reading})
	}
	if value.Problem == nil {
		windows := windowsOf(&reading)
		value.Value, value.Time, value.GPUs = &reading.Value, reading.At.Wall(), len(windows)
		if !metric.Kind.Counts() {
			value.History = history(windows)
		}
	}
	if !detail {
		return value
	}
	for _, d := range reading.Devices {
		device := report.Device{Name: d.Device.String(), Dialect: d.Source.Dialect, Series: d.Source.Name, Samples: len(d.Window)}
		if d.Omitted != "" {
			device.Problem = problemOf(d.Omitted)
		} else {
			device.Raw, device.Smoothed = new(window.Newest(d.Window).Value), &d.Value
		}
		value.Devices = append(value.Devices, device)
	}
	members := podSubjects(s.pods)
	for i, member := range reading.Members {
		pod := newItem(&members[i])
		pod.Values[metric.Name] = e.value(&members[i], metric, member, true)
		value.Pods = append(value.Pods, pod)
	}
	return value
}

func terms(t *aggregator.Terms) *report.Terms {
	if t == nil {
		return nil
	}
	basis := "utilization"
	if t.FromRequests {
		basis = "requests"
	}
	return &report.Terms{Basis: basis, Queue: t.Queue, Busy: t.Busy, Growth: t.Growth, Backlog: t.Backlog}
}

func windowsOf(reading *aggregator.Reading) [][]gpu.Sample {
	var windows [][]gpu.Sample
	for _, d := range reading.Devices {
		if reading.Omitted == "" && d.Omitted == "" {
			windows = append(windows, d.Window)
		}
	}
	for i := range reading.Members {
		windows = append(windows, windowsOf(&reading.Members[i])...)
	}
	return windows
}

// history lines the windows up at their ends, since devices are scraped at
// different instants, and averages them down to a length that suits a sparkline.
func history(windows [][]gpu.Sample) []float64 {
	const maxPoints = 20
	longest := 0
	for _, w := range windows {
		longest = max(longest, len(w))
	}
	points := min(longest, maxPoints)
	sums, counts := make([]float64, points), make([]float64, points)
	for _, w := range windows {
		for i, sample := range w {
			point := (longest - len(w) + i) * points / longest
			sums[point] += sample.Value
			counts[point]++
		}
	}
	for i := range sums {
		sums[i] /= counts[i]
	}
	return sums
}
