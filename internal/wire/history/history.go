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
	// Problem is set if the adapter recorded nothing.
	Problem *report.Problem `json:"problem,omitempty"`
	// Replicas and each metric's Values have ChartPoints points, which are the highest of their time. A point is null where there was none.
	Replicas []*float64 `json:"replicas,omitempty"`
	Metrics  []Metric   `json:"metrics,omitempty"`
	Goals    []Goal     `json:"goals,omitempty"`
	Changes  []Change   `json:"changes"`
	Spans    []Span     `json:"spans"`
	// Earlier is set if kube-state-metrics has a time from before the adapter's record. Replicas and Spans include it.
	Earlier *Earlier `json:"earlier,omitempty"`
}

// Earlier is what kube-state-metrics recorded. It has sizes, and no causes.
type Earlier struct {
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Changes []Change  `json:"changes"`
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
	// By is empty in the reply of an older adapter.
	By Actor `json:"by,omitempty"`
	// ByHPA is whether By is HPA.
	ByHPA bool `json:"byHPA"`
	// Cause is the metric that asked for the most pods. It is nil unless the record shows which one that was.
	Cause *Cause `json:"cause,omitempty"`
	// OutOfBounds says that the HPA found a size outside its minimum and maximum.
	OutOfBounds bool `json:"outOfBounds,omitempty"`
	// Limits are the reasons of the HPA's conditions, such as TooManyReplicas.
	Limits []string `json:"limits,omitempty"`
}

// Actor says who made a change.
type Actor string

// The actors.
const (
	HPA Actor = "HPA"
	// Other is anything but the HPA, such as kubectl scale or a GitOps tool.
	Other   Actor = "Other"
	Unknown Actor = "Unknown"
)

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
	// Restored lies between two scrapes with the same size. The HPA has set that size in between, so there was another one.
	Restored SpanKind = "Restored"
)

// AdapterNotScraped is the reason of a timeline that is empty because Prometheus does not scrape the adapter.
const AdapterNotScraped = "AdapterNotScraped"
