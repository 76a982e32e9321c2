// Package provider serves the custom metrics API from memory, explains its
// answers, and forwards other adapters' names.
package provider

import (
	"context"
	"math"
	"net/http"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/aggregate"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/apistatus"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/workloads"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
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
	// Workloads finds the pods of kinds that Cluster does not hold. If it is nil, those have no metrics.
	Workloads *workloads.Finder

	reports reportGate
}

var _ cmprovider.CustomMetricsProvider = (*Provider)(nil)

// ListAllMetrics never depends on the backend: an empty list upsets discovery clients.
func (p *Provider) ListAllMetrics() []cmprovider.CustomMetricInfo {
	var all []cmprovider.CustomMetricInfo
	for _, metric := range p.Samples.Catalog().Metrics() {
		for _, kind := range kindsOf(metric) {
			all = append(all, cmprovider.CustomMetricInfo{GroupResource: kind.Resource().GroupResource(), Namespaced: kind.Namespaced(), Metric: metric.Name})
		}
		if p.servesAnyWorkload(metric) {
			all = append(all, cmprovider.CustomMetricInfo{GroupResource: kinds.DaemonSet.Resource.GroupResource(), Namespaced: true, Metric: metric.Name})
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
		return nil, apistatus.New(http.StatusNotFound, "the other adapter has %d values of %s for %s, not one", len(list.Items), info.Metric, name.Name)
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
		return nil, unknownMetric(info.Metric)
	}
	q, err := ParseQuery(metric, options, p.Rules)
	if err != nil {
		return nil, apistatus.New(http.StatusBadRequest, "%v", err)
	}
	if err := p.resolve(ctx, &t, info.GroupResource, metric); err != nil {
		return nil, err
	}
	for _, text := range optionsWithoutEffect(q, options, t.kind) {
		warning.AddWarning(ctx, "", text)
	}
	return p.serve(ctx, t, q)
}

func (p *Provider) serve(ctx context.Context, t target, q aggregate.Query) (*custom_metrics.MetricValueList, error) {
	moment, _, subjects := p.look(ctx, q.Metric.Signals, func() []serving.Subject { return p.find(t) })
	decision := moment.Decide(subjects, q)
	if decision.Outage != nil {
		return nil, noValue(q.Metric, "", decision.Outage)
	}
	if len(subjects) == 0 {
		return nil, t.notFound()
	}
	list := &custom_metrics.MetricValueList{Items: make([]custom_metrics.MetricValue, 0, len(subjects))}
	for i := range subjects {
		if reading := &decision.Readings[i]; reading.Omitted == "" {
			list.Items = append(list.Items, metricValue(&subjects[i], q, reading))
		}
	}
	if len(list.Items) == 0 {
		who, problem := moment.Explain(q.Metric, subjects, decision.Readings)
		return nil, noValue(q.Metric, who, problem)
	}
	return list, nil
}

// look gathers what a request needs. The wait for samples can take seconds, so it
// comes first. The cluster is asked whether it is current just before the subjects are
// found: asked afterwards, it could vouch for a newer list than the one that was read.
func (p *Provider) look(ctx context.Context, signals []gpu.Signal, find func() []serving.Subject) (*serving.Moment, *poller.State, []serving.Subject) {
	state := p.Samples.Demand(ctx, signals...)
	current := p.ClusterCurrent()
	subjects := find()
	if needed := serving.SignalsFor(subjects, signals); len(needed) > len(signals) {
		return p.look(ctx, needed, find)
	}
	return serving.Now(ctx, state, p.Cluster, current, p.Rules), state, subjects
}

func metricValue(s *serving.Subject, q aggregate.Query, reading *aggregate.Reading) custom_metrics.MetricValue {
	value := reading.Value
	if q.Metric.Unit == gpu.Bytes {
		value = math.Round(value)
	}
	return custom_metrics.MetricValue{
		DescribedObject: custom_metrics.ObjectReference{
			APIVersion: s.Row().Resource.GroupVersion().String(),
			Kind:       string(s.Kind),
			Namespace:  s.Namespace,
			Name:       s.Name,
		},
		Metric:        custom_metrics.MetricIdentifier{Name: q.Metric.Name},
		Timestamp:     metav1.NewTime(reading.At.Wall()),
		WindowSeconds: new(int64(math.Ceil(q.Window.Seconds()))),
		Value:         *resource.NewMilliQuantity(int64(math.Round(value*1000)), resource.DecimalSI),
	}
}
