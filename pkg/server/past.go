package server

import (
	"context"
	"net/http"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/apistatus"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/archive"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/floors"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/ledger"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/reportroute"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/timeline"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/usage"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
)

// storeOf returns a setup's backend as one that can read the past. The flags always build a *querier.Client, which can.
func storeOf(setup poller.Setup) *archive.Store {
	return &archive.Store{Client: setup.Backend.(archive.Client), Catalog: setup.Catalog}
}

// withPast adds the routes of the reports about the past.
func (a *adapter) withPast(api http.Handler) http.Handler {
	api = reportroute.Serve(timeline.Route, a.answerTimeline, api)
	api = reportroute.Serve(usage.Route, a.answerUsage, api)
	return reportroute.Serve(floors.Route, a.answerForecast, api)
}

func (a *adapter) answerTimeline(r *http.Request, namespace string) (*timeline.Timeline, error) {
	autoscaler := gpu.Ref{Namespace: namespace, Name: r.URL.Query().Get("name")}
	if namespace == "" || len(validation.IsDNS1123Subdomain(autoscaler.Name)) > 0 {
		return nil, apistatus.New(http.StatusBadRequest, "name an HPA, and begin the path with /namespaces/NAME")
	}
	since, err := time.ParseDuration(r.URL.Query().Get("since"))
	if err != nil || since < time.Second || since > timeline.MaxSince {
		return nil, apistatus.New(http.StatusBadRequest, "since must be a duration such as 12h, from 1 second to 7 days")
	}
	return archive.InTurn(r.Context(), a.past, func(ctx context.Context, store *archive.Store) (*timeline.Timeline, error) {
		return timeline.Read(ctx, store, autoscaler, since)
	})
}

func (a *adapter) answerUsage(r *http.Request, namespace string) (*usage.Part, error) {
	asked, err := usage.ParseRequest(namespace, r.URL.Query())
	if err != nil {
		return nil, apistatus.New(http.StatusBadRequest, "%v", err)
	}
	return archive.InTurn(r.Context(), a.past, func(ctx context.Context, store *archive.Store) (*usage.Part, error) {
		return usage.Measure(ctx, store, a.watcher.Mirror, asked)
	})
}

// answerForecast takes the same parameters as the route of the rules.
func (a *adapter) answerForecast(r *http.Request, namespace string) (*floors.Explanation, error) {
	asked, err := promrules.ParseRequest(namespace, r.URL.Query())
	if err != nil {
		return nil, apistatus.New(http.StatusBadRequest, "%v", err)
	}
	return a.floors.Explain(r.Context(), asked.Resource, gpu.Ref{Namespace: namespace, Name: asked.Name}, asked.Series)
}

func (a *adapter) newLedger() *ledger.Collector {
	return &ledger.Collector{
		Cluster:        a.watcher.Mirror,
		ClusterCurrent: a.watcher.Current,
		Workloads:      a.core.Workloads,
		State:          a.samples.State,
		Rules:          a.options.rules,
		IsBuiltin:      func(name string) bool { return !a.isServedElsewhere(name) },
		IsOurs:         a.isOurs,
	}
}

func (a *adapter) isOurs(m hpa.Metric) bool {
	if m.Type == autoscalingv2.ExternalMetricSourceType {
		return a.rules.Engine.DefinesExternal(m.Name)
	}
	isDefined := a.isBuiltin(m.Name) || a.rules.Engine.Defines(m.Name) || m.Name == forecast.Metric
	return m.IsCustom() && isDefined && !slices.Contains(a.options.leftMetrics, m.Name)
}
