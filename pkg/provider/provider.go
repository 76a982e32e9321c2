// Package provider serves the custom metrics API from memory, explains its
// answers, and forwards other adapters' names.
//
// This is the released face of internal/core/serving, fitted to custom-metrics-apiserver.
package provider

import (
	"context"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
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
	// Workloads finds the pods of kinds that Cluster does not hold. If it is nil, those have no metrics.
	Workloads *lookup.Finder
	// Learning keeps what gpu_demand has learned. If it is nil, that is known only from the samples in memory.
	Learning *serving.Learning
	// Gateways finds the gateways in front of workloads. If it is nil, none is seen.
	Gateways *serving.Gateways

	reports  reportGate
	prepared sync.Once
}

var _ cmprovider.CustomMetricsProvider = (*Provider)(nil)

func (p *Provider) server() *serving.Server {
	p.prepared.Do(func() {
		if p.Cluster != nil {
			p.Cluster.KeepDeparturesFor(p.Rules.Retention() + p.Rules.Warmup)
		}
	})
	return &serving.Server{
		Directory:      lookup.Directory{Cluster: p.Cluster, Workloads: p.Workloads},
		ClusterCurrent: p.ClusterCurrent,
		Samples:        p.Samples,
		Rules:          p.Rules,
		Learning:       p.Learning,
		Gateways:       p.Gateways,
		Forwarding:     p.Forwarder != nil,
		Left:           p.Forwarder.leftNames(),
	}
}

// ParseQuery reads the options in an HPA's metric selector. Nothing is ignored:
// an option that had no effect would scale the workload on the wrong number.
func ParseQuery(metric gpu.Metric, options labels.Selector, rules aggregator.Rules) (aggregator.Query, error) {
	return rollup.ParseQuery(metric, options, rules)
}

// Report explains values with the same decision that serves them. A request with a
// namespace reveals nothing from outside it.
func (p *Provider) Report(ctx context.Context, r report.Request) (*report.Report, error) {
	return p.server().Report(ctx, r, &p.reports.turn)
}

// ListAllMetrics never depends on the backend: an empty list upsets discovery clients.
func (p *Provider) ListAllMetrics() []cmprovider.CustomMetricInfo {
	var all []cmprovider.CustomMetricInfo
	for _, metric := range p.Samples.Catalog().Metrics() {
		for _, kind := range lookup.KindsOf(metric) {
			all = append(all, cmprovider.CustomMetricInfo{GroupResource: kind.Resource().GroupResource(), Namespaced: kind.Namespaced(), Metric: metric.Name})
		}
		if p.server().ServesAnyWorkload(metric) {
			all = append(all, cmprovider.CustomMetricInfo{GroupResource: kinds.DaemonSet.Resource.GroupResource(), Namespaced: true, Metric: metric.Name})
		}
	}
	return p.Forwarder.merge(all)
}

// GetMetricByName serves one object.
func (p *Provider) GetMetricByName(ctx context.Context, name types.NamespacedName, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValue, error) {
	list, err := p.get(ctx, info, lookup.Target{Namespace: name.Namespace, Name: name.Name, Selector: labels.Everything()}, options)
	if err != nil {
		return nil, err
	}
	if len(list.Items) != 1 {
		return nil, wire.Error(http.StatusNotFound, "the other adapter has %d values of %s for %s, not one", len(list.Items), info.Metric, name.Name)
	}
	return &list.Items[0], nil
}

// GetMetricBySelector serves the matching objects that have a value.
func (p *Provider) GetMetricBySelector(ctx context.Context, namespace string, selector labels.Selector, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValueList, error) {
	return p.get(ctx, info, lookup.Target{Namespace: namespace, Selector: selector}, options)
}

func (p *Provider) get(ctx context.Context, info cmprovider.CustomMetricInfo, t lookup.Target, options labels.Selector) (*custom_metrics.MetricValueList, error) {
	metric, ours := p.Samples.Catalog().Metric(info.Metric)
	switch p.Forwarder.ownerOf(ctx, info.Metric, ours, options) {
	case serving.OtherAdapter:
		return p.Forwarder.get(ctx, info, t, options)
	case serving.InDoubt:
		return nil, wire.Error(http.StatusServiceUnavailable, "no %.128s: the name is left to the other adapter, so it is not served on v1beta1", info.Metric)
	case serving.Nobody:
		return nil, serving.UnknownMetric(info.Metric)
	}
	q, err := ParseQuery(metric, options, p.Rules)
	if err != nil {
		return nil, wire.Error(http.StatusBadRequest, "%v", err)
	}
	server := p.server()
	if err := server.Resolve(ctx, &t, info.GroupResource, metric); err != nil {
		return nil, err
	}
	for _, text := range rollup.OptionsWithoutEffect(q, options, t.Kind) {
		warning.AddWarning(ctx, "", text)
	}
	return server.Values(ctx, t, q)
}
