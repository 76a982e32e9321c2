package promrules

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"k8s.io/metrics/pkg/apis/external_metrics"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"
)

// Provider serves the rules' names, and hands all others to the core.
type Provider struct {
	Engine *Engine
	Core   cmprovider.CustomMetricsProvider
	// Left are names that the core forwards to another adapter, even if a rule gives them.
	Left []string
}

var _ cmprovider.MetricsProvider = (*Provider)(nil)

// takes goes by the name alone. A rule wins over a built-in metric, because the HPA's target is on the rule's scale.
func (p *Provider) takes(metric string) bool {
	if slices.Contains(p.Left, metric) {
		return false
	}
	// In this order, a listing that ends between the two questions is seen by the second.
	mustWait := p.Engine.options.IsBuiltin(metric) && p.Engine.mayYetDefine(metric) != nil
	return mustWait || p.Engine.Defines(metric)
}

// ListAllMetrics lists each name under the one that answers for it.
func (p *Provider) ListAllMetrics() []cmprovider.CustomMetricInfo {
	t := p.Engine.table.Load()
	isRules := func(info cmprovider.CustomMetricInfo) bool {
		return t.owners[info.Metric] != nil && !slices.Contains(p.Left, info.Metric)
	}
	all := slices.DeleteFunc(p.Core.ListAllMetrics(), isRules)
	for _, info := range t.customList {
		if isRules(info) {
			all = append(all, info)
		}
	}
	return all
}

// GetMetricByName serves one object.
func (p *Provider) GetMetricByName(ctx context.Context, name types.NamespacedName, info cmprovider.CustomMetricInfo, series labels.Selector) (*custom_metrics.MetricValue, error) {
	if !p.takes(info.Metric) {
		return p.Core.GetMetricByName(ctx, name, info, series)
	}
	r, failed := p.Engine.read(ctx, Request{Namespace: name.Namespace, Metric: info.Metric, Resource: info.GroupResource, Name: name.Name, Series: series})
	if failed == nil && len(r.values) == 0 {
		failed = r.whyEmpty()
	}
	if failed != nil {
		return nil, failed.status(info.Metric)
	}
	return &customValues(r, info.Metric, series)[0], nil
}

// GetMetricBySelector serves the matching objects that have a value. Objects that all lack one give an empty list.
func (p *Provider) GetMetricBySelector(ctx context.Context, namespace string, objects labels.Selector, info cmprovider.CustomMetricInfo, series labels.Selector) (*custom_metrics.MetricValueList, error) {
	if !p.takes(info.Metric) {
		return p.Core.GetMetricBySelector(ctx, namespace, objects, info, series)
	}
	r, failed := p.Engine.read(ctx, Request{Namespace: namespace, Metric: info.Metric, Resource: info.GroupResource, Objects: objects, Series: series})
	if failed != nil {
		return nil, failed.status(info.Metric)
	}
	return &custom_metrics.MetricValueList{Items: customValues(r, info.Metric, series)}, nil
}

func customValues(r *reading, metric string, series labels.Selector) []custom_metrics.MetricValue {
	id := custom_metrics.MetricIdentifier{Name: metric}
	if !series.Empty() {
		id.Selector, _ = metav1.ParseToLabelSelector(series.String()) // "!=" has no such form, and an HPA does not read it
	}
	items := make([]custom_metrics.MetricValue, len(r.values))
	for i, v := range r.values {
		items[i] = custom_metrics.MetricValue{
			DescribedObject: custom_metrics.ObjectReference{
				APIVersion: r.binding.resource.GroupVersion().String(),
				Kind:       r.binding.resource.Kind,
				Namespace:  v.object.Namespace,
				Name:       v.object.Name,
			},
			Metric:    id,
			Timestamp: metav1.NewTime(r.time()),
			Value:     v.quantity(),
		}
	}
	return items
}

// quantity cuts off after three decimals, as prometheus-adapter does.
func (v value) quantity() resource.Quantity {
	return *resource.NewMilliQuantity(int64(v.Value*1000), resource.DecimalSI)
}

// ListAllExternalMetrics lists the names that the external rules give.
func (p *Provider) ListAllExternalMetrics() []cmprovider.ExternalMetricInfo {
	var all []cmprovider.ExternalMetricInfo
	for _, name := range slices.Sorted(maps.Keys(p.Engine.table.Load().external)) {
		all = append(all, cmprovider.ExternalMetricInfo{Metric: name})
	}
	return all
}

// GetExternalMetric serves one item for each series of the result.
func (p *Provider) GetExternalMetric(ctx context.Context, namespace string, series labels.Selector, info cmprovider.ExternalMetricInfo) (*external_metrics.ExternalMetricValueList, error) {
	r, failed := p.Engine.read(ctx, Request{Namespace: namespace, Metric: info.Metric, Series: series})
	if failed != nil {
		return nil, failed.status(info.Metric)
	}
	items := make([]external_metrics.ExternalMetricValue, len(r.values))
	for i, v := range r.values {
		items[i] = external_metrics.ExternalMetricValue{
			MetricName:   info.Metric,
			MetricLabels: v.Labels,
			Timestamp:    metav1.NewTime(r.time()),
			Value:        v.quantity(),
		}
	}
	return &external_metrics.ExternalMetricValueList{Items: items}, nil
}
