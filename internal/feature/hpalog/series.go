// Package hpalog keeps a log of what each HPA was served. It writes that among the adapter's own
// metrics (collector.go), Prometheus stores it, and timeline.go reads it back for explain --since.
package hpalog

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const prefix = "gpu_metrics_adapter_"

// The names of the series.
const (
	Replicas      = prefix + "hpa_replicas"
	LastChange    = prefix + "hpa_last_change_timestamp_seconds"
	Limited       = prefix + "hpa_limited"
	Value         = prefix + "hpa_value"
	ValueAtChange = prefix + "hpa_value_at_last_change"
	Target        = prefix + "hpa_target"
	PodsCounted   = prefix + "hpa_pods_counted"
	PodsOmitted   = prefix + "hpa_pods_omitted"
	Misconfigured = prefix + "hpa_misconfigured"
	Load          = prefix + "hpa_load"
)

// The labels. A scrape would rename one that is called namespace, because it sets that to the adapter's own.
const (
	NamespaceLabel = "hpa_namespace"
	HPALabel       = "hpa"
	MetricLabel    = "metric"
	// PositionLabel is the place in the HPA's list of metrics, which may have one name twice.
	PositionLabel = "position"
	SizeLabel     = "size"
	ReasonLabel   = "reason"
	// WorkloadLabel is the HPA's target, such as Deployment/web.
	WorkloadLabel = "workload"
)

// The values of SizeLabel.
const (
	Current = "current"
	Desired = "desired"
	Min     = "min"
	Max     = "max"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{NamespaceLabel, HPALabel}, labels...), nil)
}

var descriptions = map[string]*prometheus.Desc{
	Replicas:      describe(Replicas, "An HPA's current, desired, min and max size.", SizeLabel),
	LastChange:    describe(LastChange, "When the HPA last resized its workload."),
	Limited:       describe(Limited, "1 for each condition that keeps the HPA from following its metrics.", ReasonLabel),
	Value:         describe(Value, "The value that the HPA compares with its target. It is missing while the HPA gets none.", MetricLabel, PositionLabel),
	ValueAtChange: describe(ValueAtChange, "That value when the HPA last resized its workload.", MetricLabel, PositionLabel),
	Target:        describe(Target, "The target of one of the HPA's metrics.", MetricLabel, PositionLabel),
	PodsCounted:   describe(PodsCounted, "Pods that have a value for that metric.", MetricLabel, PositionLabel),
	PodsOmitted:   describe(PodsOmitted, "Pods that are left out of that metric.", MetricLabel, PositionLabel, ReasonLabel),
	Misconfigured: describe(Misconfigured, "1 if the metric or its target is known to scale the workload wrongly.", MetricLabel, PositionLabel, ReasonLabel),
	Load:          describe(Load, "The workload's total load, from which its forecast is made.", MetricLabel, WorkloadLabel),
}

// WorkloadOf is the value of WorkloadLabel.
func WorkloadOf(a *hpa.Autoscaler) string { return a.Target.Kind + "/" + a.Target.Name }

// LoadMetricOf returns the position of the HPA's metric whose total is its workload's load, or -1.
func LoadMetricOf(a *hpa.Autoscaler) int {
	for _, name := range []string{gpu.DemandMetric, gpu.UtilizationMetric} {
		position := slices.IndexFunc(a.Metrics, func(m hpa.Metric) bool {
			isOfWorkload := m.Object.Kind == a.Target.Kind && m.Object.Name == a.Target.Name
			return m.Name == name && (m.Type == autoscalingv2.PodsMetricSourceType || isOfWorkload)
		})
		if position >= 0 {
			return position
		}
	}
	return -1
}
