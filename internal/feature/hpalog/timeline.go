package hpalog

import (
	"context"
	"slices"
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
func ReadTimeline(ctx context.Context, store *promql.Store, autoscaler gpu.Ref, period Period) (*history.Timeline, error) {
	t := &history.Timeline{From: period.From, To: period.Until, Changes: []history.Change{}, Spans: []history.Span{}}
	r, err := readRecord(ctx, store, autoscaler, period)
	if err != nil {
		return nil, err
	}
	unrecorded := period
	if len(r.sizes) > 0 {
		unrecorded.Until = r.sizes[0].At.Wall()
	} else {
		t.Problem, err = whyNoRecord(ctx, store)
		if err != nil {
			return nil, err
		}
	}
	earlier := &record{}
	if len(r.sizes) == 0 || r.isGap(gpu.At(unrecorded.From), gpu.At(unrecorded.Until)) {
		earlier, err = readEarlier(ctx, store, autoscaler, unrecorded)
		if err != nil {
			return nil, err
		}
		t.Earlier = earlier.asEarlier(r.scrapes())
	}
	both := &record{sizes: merged(earlier.sizes, r.sizes), interval: max(earlier.interval, r.interval)}
	if len(both.sizes) == 0 {
		return t, nil
	}

	t.Replicas = chart(t, both.sizes)
	for _, m := range r.metrics {
		t.Metrics = append(t.Metrics, history.Metric{Name: m.name, Unit: m.unit, Target: window.Newest(m.target).Value, Values: chart(t, m.value)})
	}
	for _, g := range r.goals {
		t.Goals = append(t.Goals, r.pastOf(g, t))
	}
	changes, restored := r.changes()
	t.Changes = changes
	gaps := both.gaps(gpu.At(t.From), gpu.At(t.To))
	t.Spans = append(t.Spans, slices.Concat(gaps, earlier.spans(), r.spans(), restored)...)
	slices.SortStableFunc(t.Spans, func(a, b history.Span) int { return a.From.Compare(b.From) })
	return t, nil
}

func whyNoRecord(ctx context.Context, store *promql.Store) (*report.Problem, error) {
	isScraped := false
	err := store.Range(ctx, store.Selector("gpu_metrics_adapter_build_info", nil), 10*time.Minute, func(*querier.Series) { isScraped = true })
	if isScraped {
		return &report.Problem{
			Reason:   NoRecord,
			Cause:    "Prometheus scrapes the adapter, and has no record of this HPA in that time",
			NextStep: "check the name and the namespace; only an HPA on one of this adapter's metrics is recorded, and not one that KEDA has made",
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
