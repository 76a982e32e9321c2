package promrules

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"k8s.io/metrics/pkg/apis/external_metrics"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
)

// ListCustom lists the names that the custom rules give. The caller must not change the list.
func (e *Engine) ListCustom() []wire.Listed { return e.table.Load().customList }

// ListExternal lists the names that the external rules give.
func (e *Engine) ListExternal() []string { return slices.Sorted(maps.Keys(e.table.Load().external)) }

// Value serves the one object that a request names.
func (e *Engine) Value(ctx context.Context, request Request) (*custom_metrics.MetricValue, error) {
	r, failed := e.read(ctx, request)
	if failed == nil && len(r.values) == 0 {
		failed = r.whyEmpty()
	}
	if failed != nil {
		return nil, failed.status(request.Metric)
	}
	return &customValues(r, request.Metric, request.Series)[0], nil
}

// Values serves the matching objects that have a value. Objects that all lack one give an empty list.
func (e *Engine) Values(ctx context.Context, request Request) (*custom_metrics.MetricValueList, error) {
	r, failed := e.read(ctx, request)
	if failed != nil {
		return nil, failed.status(request.Metric)
	}
	return &custom_metrics.MetricValueList{Items: customValues(r, request.Metric, request.Series)}, nil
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

// ExternalValues serves one item for each series of the result.
func (e *Engine) ExternalValues(ctx context.Context, request Request) (*external_metrics.ExternalMetricValueList, error) {
	r, failed := e.read(ctx, request)
	if failed != nil {
		return nil, failed.status(request.Metric)
	}
	items := make([]external_metrics.ExternalMetricValue, len(r.values))
	for i, v := range r.values {
		items[i] = external_metrics.ExternalMetricValue{
			MetricName:   request.Metric,
			MetricLabels: v.Labels,
			Timestamp:    metav1.NewTime(r.time()),
			Value:        v.quantity(),
		}
	}
	return &external_metrics.ExternalMetricValueList{Items: items}, nil
}
