package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"k8s.io/metrics/pkg/apis/external_metrics"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/apiversion"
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
	rules    *promrules.Engine
	claimant *promrules.Claimant
	hasRules bool
	left     []string
	held     atomic.Pointer[holdings]
}

var _ cmprovider.MetricsProvider = (*router)(nil)

// ListAllMetrics lists each name under those that answer for it.
func (r *router) ListAllMetrics() []cmprovider.CustomMetricInfo {
	fromCore := r.core.ListAllMetrics()
	all := slices.Clone(fromCore)
	for _, entry := range forecast.Listed() {
		all = append(all, cmprovider.CustomMetricInfo(entry))
	}
	all = slices.DeleteFunc(all, func(info cmprovider.CustomMetricInfo) bool {
		return r.isReplaced(info.Metric) && !slices.Contains(r.left, info.Metric)
	})
	listed := sets.New(all...)
	for _, entry := range r.rules.ListCustom() {
		if info := cmprovider.CustomMetricInfo(entry); !listed.Has(info) && !slices.Contains(r.left, info.Metric) {
			all = append(all, info)
		}
	}
	if len(all) == 0 { // an empty list upsets discovery clients
		return fromCore
	}
	return all
}

// isReplaced reports whether a rule has a name in every namespace.
func (r *router) isReplaced(name string) bool {
	return r.rules.Defines(name) && (!r.isBuiltin(name) || r.claimant.ClaimsEverywhere(name))
}

func (r *router) GetMetricByName(ctx context.Context, name types.NamespacedName, info cmprovider.CustomMetricInfo, options labels.Selector) (*custom_metrics.MetricValue, error) {
	asked := promrules.Request{Namespace: name.Namespace, Metric: info.Metric, Resource: info.GroupResource, Name: name.Name, Series: options}
	switch decided := r.decideOwner(asked, apiversion.MayBeV1beta1(ctx)); decided.owner {
	case serving.Rule:
		value, err := r.rules.Value(ctx, asked)
		if err != nil {
			return nil, err
		}
		return value, r.checkScale(ctx, asked, decided, *value)
	case serving.Forecast:
		return r.floor(ctx, gpu.Ref(name), info, options)
	case serving.InDoubt:
		return nil, noValue(info.Metric, r.whyInDoubt(decided))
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
	asked := promrules.Request{Namespace: namespace, Metric: info.Metric, Resource: info.GroupResource, Objects: objects, Series: options}
	switch decided := r.decideOwner(asked, apiversion.MayBeV1beta1(ctx)); decided.owner {
	case serving.Rule:
		list, err := r.rules.Values(ctx, asked)
		if err != nil {
			return nil, err
		}
		return list, r.checkScale(ctx, asked, decided, list.Items...)
	case serving.InDoubt:
		return nil, noValue(info.Metric, r.whyInDoubt(decided))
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
// For a left name, it tells what this adapter would serve, so that the two can be compared.
func (r *router) explainRules(ctx context.Context, asked promrules.Request, wholeCluster bool) *ruled.Explanation {
	x := r.rules.Explain(ctx, asked, wholeCluster)
	x.Replaced = slices.DeleteFunc(x.Replaced, func(name string) bool {
		appliesToCaller := wholeCluster || r.claimsOn(namespaceOf(asked), name).Rule
		return slices.Contains(r.left, name) || !appliesToCaller
	})
	if x.Metric != nil && !asked.IsExternal() {
		x.Metric = r.explainOwner(ctx, asked, x.Metric)
	}
	return x
}

func (r *router) explainOwner(ctx context.Context, asked promrules.Request, x *ruled.MetricExplanation) *ruled.MetricExplanation {
	decided := r.decideOwner(asked, false)
	isLeft := decided.claims.Left && decided.owner == serving.OtherAdapter
	decided.claims.Left = false
	switch r.commonOwner(decided.claims, decided.askers) {
	case serving.Rule:
		x.Defined = true
		if problem := r.doubtOfScale(ctx, asked, decided, slices.Collect(maps.Values(x.Values))); problem != nil {
			x.Values, x.Missing, x.Problem = nil, nil, problem
		}
	case serving.Catalog:
		x = &ruled.MetricExplanation{}
	case serving.Forecast:
		x = &ruled.MetricExplanation{Forecast: true}
	case serving.InDoubt:
		x = &ruled.MetricExplanation{Defined: true, Problem: r.whyInDoubt(decided)}
	}
	x.Left = isLeft
	return x
}
