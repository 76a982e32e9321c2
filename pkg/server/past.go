package server

import (
	"context"
	"net/http"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/hpalog"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/usage"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// storeOf returns a setup's backend as one that can read the past. The flags always build a *querier.Client, which can.
func storeOf(setup poll.Setup) *promql.Store {
	return &promql.Store{Client: setup.Backend.(promql.Client), Catalog: setup.Catalog}
}

// withPast adds the routes of the reports about the past.
func (a *adapter) withPast(api http.Handler) http.Handler {
	api = serveReport(wire.HistoryRoute, a.answerTimeline, api)
	api = serveReport(wire.LoadRoute, a.answerLoad, api)
	api = serveReport(wire.UsageRoute, a.answerUsage, api)
	api = serveReport(wire.ServerLoadRoute, a.answerServerLoad, api)
	return serveReport(wire.ForecastRoute, a.answerForecast, api)
}

func (a *adapter) answerTimeline(r *http.Request, namespace string) (*history.Timeline, error) {
	autoscaler := gpu.Ref{Namespace: namespace, Name: r.URL.Query().Get("name")}
	if namespace == "" || len(validation.IsDNS1123Subdomain(autoscaler.Name)) > 0 {
		return nil, wire.Error(http.StatusBadRequest, "name an HPA, and begin the path with /namespaces/NAME")
	}
	since, err := time.ParseDuration(r.URL.Query().Get("since"))
	if err != nil || since < time.Second || since > history.MaxSince {
		return nil, wire.Error(http.StatusBadRequest, "since must be a duration such as 12h, from 1 second to 7 days")
	}
	period := hpalog.Last(since)
	if text := r.URL.Query().Get("until"); text != "" {
		until, err := time.Parse(time.RFC3339, text)
		if err != nil || until.Before(time.Unix(0, 0)) {
			return nil, wire.Error(http.StatusBadRequest, "until must be a time such as 2026-03-01T06:00:00Z")
		}
		period = hpalog.Period{From: until.Add(-since), Until: until}
	}
	return promql.InTurn(r.Context(), a.past, namespace, func(ctx context.Context, store *promql.Store) (*history.Timeline, error) {
		return hpalog.ReadTimeline(ctx, store, autoscaler, period)
	})
}

func (a *adapter) answerLoad(r *http.Request, namespace string) (*history.Load, error) {
	workload := r.URL.Query().Get("workload")
	if namespace == "" || workload == "" {
		return nil, wire.Error(http.StatusBadRequest, "name a workload, such as Deployment/chat, and begin the path with /namespaces/NAME")
	}
	return promql.InTurn(r.Context(), a.past, namespace, func(ctx context.Context, store *promql.Store) (*history.Load, error) {
		return hpalog.ReadLastDay(ctx, store, namespace, workload)
	})
}

func (a *adapter) answerUsage(r *http.Request, namespace string) (*usage.Part, error) {
	asked, err := usage.ParseRequest(namespace, r.URL.Query())
	if err != nil {
		return nil, wire.Error(http.StatusBadRequest, "%v", err)
	}
	return promql.InTurn(r.Context(), a.past, namespace, func(ctx context.Context, store *promql.Store) (*usage.Part, error) {
		return usage.Measure(ctx, store, a.watcher.Mirror, asked)
	})
}

func (a *adapter) answerServerLoad(r *http.Request, namespace string) (*usage.ServerLoad, error) {
	asked, err := usage.ParseLoadRequest(namespace, r.URL.Query())
	if err != nil {
		return nil, wire.Error(http.StatusBadRequest, "%v", err)
	}
	return promql.InTurn(r.Context(), a.past, namespace, func(ctx context.Context, store *promql.Store) (*usage.ServerLoad, error) {
		return usage.MeasureLoad(ctx, usage.Bounded(store), a.watcher.Mirror, asked)
	})
}

// answerForecast takes the same parameters as the route of the rules.
func (a *adapter) answerForecast(r *http.Request, namespace string) (*forecast.Explanation, error) {
	asked, err := promrules.ParseRequest(namespace, r.URL.Query())
	if err != nil {
		return nil, wire.Error(http.StatusBadRequest, "%v", err)
	}
	return a.floors.Explain(r.Context(), asked.Resource, gpu.Ref{Namespace: namespace, Name: asked.Name}, asked.Series)
}

func (a *adapter) newHPALog() *hpalog.Collector {
	return &hpalog.Collector{
		Server:    a.observer(),
		State:     a.samples.State,
		Poll:      a.samples.Use,
		IsBuiltin: func(h *hpa.Autoscaler, m hpa.Metric) bool { return a.ownerOfMetric(h, m) == serving.Catalog },
		IsOurs:    a.isOurs,
	}
}

func (a *adapter) isOurs(autoscaler *hpa.Autoscaler, m hpa.Metric) bool {
	if m.Type == autoscalingv2.ExternalMetricSourceType {
		return a.rules.DefinesExternal(m.Name)
	}
	owner := a.ownerOfMetric(autoscaler, m)
	return m.IsCustom() && owner != serving.Nobody && owner != serving.OtherAdapter
}
