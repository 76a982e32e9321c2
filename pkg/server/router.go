package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"k8s.io/metrics/pkg/apis/external_metrics"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/ruled"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/provider"
)

// router hands each request of the metrics APIs to the owner of its name.
type router struct {
	// core answers for the catalog, and forwards to the other adapter.
	core   *provider.Provider
	floors *forecast.Floors
	// rules has no names without a rules file.
	rules *promrules.Engine
	left  []string
}

var _ cmprovider.MetricsProvider = (*router)(nil)

func (r *router) inCatalog(name string) bool {
	_, found := r.core.Samples.Catalog().Metric(name)
	return found
}

func (r *router) ownerOf(name string) serving.Owner {
	return serving.Claims{
		Left:       slices.Contains(r.left, name),
		Rule:       r.rules.Claims(name),
		Catalog:    r.inCatalog(name),
		Forecast:   name == wire.ForecastMetric,
		Forwarding: r.core.Forwarder != nil,
	}.Owner()
}

// ListAllMetrics lists each name under the one that answers for it.
func (r *router) ListAllMetrics() []cmprovider.CustomMetricInfo {
	all := slices.DeleteFunc(r.core.ListAllMetrics(), func(info cmprovider.CustomMetricInfo) bool {
		// A rule that is still being listed has no entries of its own yet, and the list must never be empty.
		return r.ownerOf(info.Metric) == serving.Rule && r.rules.Defines(info.Metric)
	})
	add := func(owner serving.Owner, entries []wire.Listed) {
		for _, entry := range entries {
			if r.ownerOf(entry.Metric) == owner {
				all = append(all, cmprovider.CustomMetricInfo(entry))
			}
		}
	}
	add(serving.Forecast, forecast.Listed())
	add(serving.Rule, r.rules.ListCustom())
	return all
}

func (r *router) GetMetricByName(ctx context.Context, name types.NamespacedName, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValue, error) {
	switch r.ownerOf(info.Metric) {
	case serving.Rule:
		return r.rules.Value(ctx, promrules.Request{Namespace: name.Namespace, Metric: info.Metric, Resource: info.GroupResource, Name: name.Name, Series: options})
	case serving.Forecast:
		return r.floor(ctx, gpu.Ref(name), info, options)
	default:
		return r.core.GetMetricByName(ctx, name, info, options)
	}
}

func (r *router) floor(ctx context.Context, workload gpu.Ref, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValue, error) {
	x, err := r.floors.Explain(ctx, info.GroupResource, workload, options)
	if err != nil {
		return nil, err
	}
	if x.Problem != nil {
		warning.AddWarning(ctx, "", fmt.Sprintf("%s is 0, because %s", wire.ForecastMetric, x.Problem.Cause))
	}
	return x.MetricValue(workload), nil
}

func (r *router) GetMetricBySelector(ctx context.Context, namespace string, objects labels.Selector, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValueList, error) {
	switch r.ownerOf(info.Metric) {
	case serving.Rule:
		return r.rules.Values(ctx, promrules.Request{Namespace: namespace, Metric: info.Metric, Resource: info.GroupResource, Objects: objects, Series: options})
	case serving.Forecast:
		return nil, wire.Error(http.StatusNotFound, "%s is of one workload: use a metric of type Object that names the HPA's target", wire.ForecastMetric)
	default:
		return r.core.GetMetricBySelector(ctx, namespace, objects, info, options)
	}
}

func (r *router) ListAllExternalMetrics() []cmprovider.ExternalMetricInfo {
	var all []cmprovider.ExternalMetricInfo
	for _, name := range r.rules.ListExternal() {
		all = append(all, cmprovider.ExternalMetricInfo{Metric: name})
	}
	return all
}

func (r *router) GetExternalMetric(ctx context.Context, namespace string, series labels.Selector, info cmprovider.ExternalMetricInfo) (*external_metrics.ExternalMetricValueList, error) {
	return r.rules.ExternalValues(ctx, promrules.Request{Namespace: namespace, Metric: info.Metric, Series: series})
}

// explainRules adds to the rules' own account what only the owner of a name decides.
func (r *router) explainRules(ctx context.Context, asked promrules.Request, wholeCluster bool) *ruled.Explanation {
	x := r.rules.Explain(ctx, asked, wholeCluster)
	x.Replaced = slices.DeleteFunc(x.Replaced, func(name string) bool { return r.ownerOf(name) != serving.Rule })
	if x.Metric != nil && !asked.IsExternal() {
		x.Metric.Left = slices.Contains(r.left, asked.Metric)
	}
	return x
}
