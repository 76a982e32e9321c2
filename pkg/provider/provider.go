// Package provider serves the custom metrics API from memory, explains its
// answers, and forwards other adapters' names.
package provider

import (
	"context"
	"math"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Samples is where the provider gets its data.
type Samples interface {
	Catalog() *dialect.Catalog
	Demand(ctx context.Context, signals ...gpu.Signal) *poller.State
}

// Provider implements custom-metrics-apiserver's CustomMetricsProvider.
type Provider struct {
	Cluster *cluster.Mirror
	// ClusterCurrent reports whether Cluster is up to date.
	ClusterCurrent func() bool
	Samples        Samples
	Rules          aggregator.Rules
	// Forwarder is nil unless another adapter's names are forwarded.
	Forwarder *Forwarder
}

var _ cmprovider.CustomMetricsProvider = (*Provider)(nil)

// ListAllMetrics never depends on the backend: an empty list upsets discovery clients.
func (p *Provider) ListAllMetrics() []cmprovider.CustomMetricInfo {
	var all []cmprovider.CustomMetricInfo
	for _, metric := range p.Samples.Catalog().Metrics() {
		for _, kind := range kindsOf(metric) {
			all = append(all, cmprovider.CustomMetricInfo{GroupResource: kind.Resource().GroupResource(), Namespaced: kind.Namespaced(), Metric: metric.Name})
		}
	}
	return p.Forwarder.merge(all)
}

// GetMetricByName serves one object.
func (p *Provider) GetMetricByName(ctx context.Context, name types.NamespacedName, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValue, error) {
	list, err := p.get(ctx, info, target{namespace: name.Namespace, name: name.Name, selector: labels.Everything()}, options)
	if err != nil {
		return nil, err
	}
	if len(list.Items) != 1 {
		return nil, status(http.StatusNotFound, "the other adapter has %d values of %s for %s, not one", len(list.Items), info.Metric, name.Name)
	}
	return &list.Items[0], nil
}

// GetMetricBySelector serves the matching objects that have a value.
func (p *Provider) GetMetricBySelector(ctx context.Context, namespace string, selector labels.Selector, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValueList, error) {
	return p.get(ctx, info, target{namespace: namespace, selector: selector}, options)
}

func (p *Provider) get(ctx context.Context, info cmprovider.CustomMetricInfo, t target, options labels.Selector) (*custom_metrics.MetricValueList, error) {
	metric, ours := p.Samples.Catalog().Metric(info.Metric)
	// The name alone decides. Falling back when we lack data would switch scales under an HPA.
	if p.Forwarder.takes(ctx, info.Metric, ours) {
		return p.Forwarder.get(ctx, info, t, options)
	}
	if !ours {
		return nil, p.unknownMetric(info.Metric)
	}
	q, err := ParseQuery(metric, options, p.Rules)
	if err != nil {
		return nil, status(http.StatusBadRequest, "%v", err)
	}
	if t.kind, err = kindFor(info, metric, t); err != nil {
		return nil, err
	}
	subjects := p.find(t)
	e := p.evaluate(ctx, subjects, metric.Signals...)
	if problem := e.blocked(metric); problem != nil {
		return nil, explain(metric, "", problem)
	}
	if len(subjects) == 0 {
		return nil, t.notFound()
	}
	list := &custom_metrics.MetricValueList{Items: make([]custom_metrics.MetricValue, 0, len(subjects))}
	readings := make([]aggregator.Reading, len(subjects))
	for i := range subjects {
		readings[i] = e.read(&subjects[i], q)
		if problem := e.decaying(metric, &readings[i]); problem != nil {
			return nil, explain(metric, "", problem)
		}
		if readings[i].Omitted == "" {
			list.Items = append(list.Items, metricValue(&subjects[i], q, &readings[i]))
		}
	}
	if len(list.Items) == 0 {
		who, problem := e.mostTelling(metric, subjects, readings)
		return nil, explain(metric, who, problem)
	}
	return list, nil
}

func (p *Provider) unknownMetric(name string) error {
	var names []string
	for _, metric := range p.Samples.Catalog().Metrics() {
		if metric.Unit != "" { // the operator's own names may tell of other tenants
			names = append(names, metric.Name)
		}
	}
	return status(http.StatusNotFound, report.UnknownMetric+" %.128q: use one of %s, define it in --config, or get it from another adapter with --forward-unknown-metrics",
		name, strings.Join(names, ", "))
}

func metricValue(s *subject, q aggregator.Query, reading *aggregator.Reading) custom_metrics.MetricValue {
	value := reading.Value
	if q.Metric.Unit == gpu.Bytes {
		value = math.Round(value)
	}
	return custom_metrics.MetricValue{
		DescribedObject: custom_metrics.ObjectReference{
			APIVersion: s.kind.Resource().GroupVersion().String(), Kind: string(s.kind), Namespace: s.Namespace, Name: s.Name,
		},
		Metric:        custom_metrics.MetricIdentifier{Name: q.Metric.Name},
		Timestamp:     metav1.NewTime(reading.At.Wall()),
		WindowSeconds: new(int64(math.Ceil(q.Window.Seconds()))),
		Value:         *resource.NewMilliQuantity(int64(math.Round(value*1000)), resource.DecimalSI),
	}
}
