package hpalog

import (
	"context"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// MaxSince bounds the samples that one timeline holds in memory.
const MaxSince = 7 * 24 * time.Hour

// Timeline is the reply. Its JSON only ever gains fields.
type Timeline struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Problem is set if nothing was recorded.
	Problem *report.Problem `json:"problem,omitempty"`
	// Replicas and each metric's Values have ChartPoints points, which are the highest of their time. A point is null where there was none.
	Replicas []*float64 `json:"replicas,omitempty"`
	Metrics  []Metric   `json:"metrics,omitempty"`
	Changes  []Change   `json:"changes"`
	Spans    []Span     `json:"spans"`
}

// ChartPoints is the width of the chart.
const ChartPoints = 60

// Metric is one of the HPA's metrics over time.
type Metric struct {
	Name string   `json:"name"`
	Unit gpu.Unit `json:"unit,omitempty"`
	// Target is the last one.
	Target float64    `json:"target"`
	Values []*float64 `json:"values"`
}

// Change is one change of size.
type Change struct {
	Time time.Time `json:"time"`
	From int       `json:"from"`
	To   int       `json:"to"`
	// ByHPA is false if something else has set the size, such as kubectl scale.
	ByHPA bool `json:"byHPA"`
	// Cause is the metric that asked for the most pods. It is nil if none had a value.
	Cause *Cause `json:"cause,omitempty"`
	// Limits are the reasons of the HPA's conditions, such as TooManyReplicas.
	Limits []string `json:"limits,omitempty"`
}

// Cause is a metric at the time of a change.
type Cause struct {
	Metric string   `json:"metric"`
	Unit   gpu.Unit `json:"unit,omitempty"`
	Value  float64  `json:"value"`
	Target float64  `json:"target"`
	// Counted and LeftOut, which is by reason, count the pods just before the change. A rule's metric has neither.
	Counted int            `json:"counted,omitempty"`
	LeftOut map[string]int `json:"leftOut,omitempty"`
}

// Span is a time in which the HPA could not follow the load, or of which nothing is known.
type Span struct {
	Kind SpanKind  `json:"kind"`
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Metric and Reasons are set for NoValue.
	Metric  string   `json:"metric,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
}

// SpanKind says what a span is.
type SpanKind string

// The kinds.
const (
	NoValue     SpanKind = "NoValue"
	AtMaximum   SpanKind = "AtMaximum"
	NotRecorded SpanKind = "NotRecorded"
)

// The reasons why nothing was recorded.
const (
	AdapterNotScraped = "AdapterNotScraped"
	NoRecord          = "NoRecord"
)

// ReadTimeline returns the timeline of one HPA, which need not exist any longer.
func ReadTimeline(ctx context.Context, store *promql.Store, autoscaler gpu.Ref, since time.Duration) (*Timeline, error) {
	now := time.Now()
	t := &Timeline{From: now.Add(-since), To: now, Changes: []Change{}, Spans: []Span{}}
	r, err := readRecord(ctx, store, autoscaler, since)
	if err != nil {
		return nil, err
	}
	if len(r.sizes) == 0 {
		t.Problem, err = whyNoRecord(ctx, store)
		return t, err
	}
	t.Replicas = t.chart(r.sizes)
	for _, m := range r.metrics {
		t.Metrics = append(t.Metrics, Metric{Name: m.name, Unit: m.unit, Target: window.Newest(m.target).Value, Values: t.chart(m.value)})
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

func (t *Timeline) chart(samples []gpu.Sample) []*float64 {
	points := make([]*float64, ChartPoints)
	for _, s := range window.Since(samples, gpu.At(t.From)) {
		i := min(ChartPoints-1, int(ChartPoints*s.At.Sub(gpu.At(t.From))/t.To.Sub(t.From)))
		if points[i] == nil || s.Value > *points[i] {
			points[i] = &s.Value
		}
	}
	return points
}
