// Package history is the JSON of the route that tells an HPA's past.
package history

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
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
	Goals    []Goal     `json:"goals,omitempty"`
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

// Goal is how the requests of the whole time fared against a goal, such as "ttft=2s".
type Goal struct {
	Goal string `json:"goal"`
	// Sources has report.AtGateway, report.AtPods or both.
	Sources []string `json:"sources,omitempty"`
	// Share is nil if no request was timed.
	Share *report.Share `json:"share,omitempty"`
	// NotWithin is a chart of the percent that missed the goal, or may have.
	NotWithin []*float64 `json:"notWithin"`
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

// AdapterNotScraped is the reason of a timeline that is empty because Prometheus does not scrape the adapter.
const AdapterNotScraped = "AdapterNotScraped"
