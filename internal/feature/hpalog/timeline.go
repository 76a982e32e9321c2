package hpalog

import (
	"context"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// The reasons why nothing was recorded.
const (
	AdapterNotScraped = history.AdapterNotScraped
	NoRecord          = "NoRecord"
)

// ReadTimeline returns the timeline of one HPA, which need not exist any longer.
func ReadTimeline(ctx context.Context, store *promql.Store, autoscaler gpu.Ref, since time.Duration) (*history.Timeline, error) {
	now := time.Now()
	t := &history.Timeline{From: now.Add(-since), To: now, Changes: []history.Change{}, Spans: []history.Span{}}
	r, err := readRecord(ctx, store, autoscaler, since)
	if err != nil {
		return nil, err
	}
	if len(r.sizes) == 0 {
		t.Problem, err = whyNoRecord(ctx, store)
		return t, err
	}
	t.Replicas = chart(t, r.sizes)
	for _, m := range r.metrics {
		t.Metrics = append(t.Metrics, history.Metric{Name: m.name, Unit: m.unit, Target: window.Newest(m.target).Value, Values: chart(t, m.value)})
	}
	for _, g := range r.goals {
		t.Goals = append(t.Goals, r.pastOf(g, t))
	}
	t.Changes = r.changes()
	t.Spans = r.spans(gpu.At(t.From), gpu.At(t.To))
	return t, nil
}

func whyNoRecord(ctx context.Context, store *promql.Store) (*report.Problem, error) {
	isScraped := false
	err := store.Range(ctx, store.Selector("gpu_metrics_adapter_build_info", nil), 10*time.Minute, func(*querier.Series) { isScraped = true })
	if isScraped {
		return &report.Problem{
			Reason:   NoRecord,
			Cause:    "Prometheus scrapes the adapter, and has no record of this HPA in that time",
			NextStep: "check the name and the namespace; only an HPA on one of this adapter's metrics is recorded",
		}, err
	}
	return &report.Problem{
		Reason: AdapterNotScraped,
		Cause:  "the Prometheus that the adapter reads does not scrape the adapter, so nothing is recorded",
		NextStep: "set monitoring.serviceMonitor=true in the chart, with the monitoring.labels that your Prometheus selects; " +
			"docs/install.md has a job for a Prometheus without the operator",
	}, err
}

func chart(t *history.Timeline, samples []gpu.Sample) []*float64 {
	points := make([]*float64, history.ChartPoints)
	for _, s := range window.Since(samples, gpu.At(t.From)) {
		i := min(history.ChartPoints-1, int(history.ChartPoints*s.At.Sub(gpu.At(t.From))/t.To.Sub(t.From)))
		if points[i] == nil || s.Value > *points[i] {
			points[i] = &s.Value
		}
	}
	return points
}
