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
	SizeAtChange  = prefix + "hpa_replicas_at_last_change"
	Limited       = prefix + "hpa_limited"
	Value         = prefix + "hpa_value"
	ValueAtChange = prefix + "hpa_value_at_last_change"
	Target        = prefix + "hpa_target"
	PodsCounted   = prefix + "hpa_pods_counted"
	PodsOmitted   = prefix + "hpa_pods_omitted"
	Misconfigured = prefix + "hpa_misconfigured"
	Load          = prefix + "hpa_load"
	GatewayRate   = prefix + "hpa_gateway_requests_per_second"
	GatewayHeld   = prefix + "hpa_gateway_requests_held"
	GatewayPods   = prefix + "hpa_gateway_pods"
	RolePods      = prefix + "hpa_role_pods"
	RoleRequests  = prefix + "hpa_role_requests"
	GoalOutcomes  = prefix + "hpa_goal_outcomes_per_second"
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
	// GatewayLabel names the pool or the graph that the workload is in.
	GatewayLabel = "gateway"
	StageLabel   = "stage"
	RoleLabel    = "role"
	StateLabel   = "state"
	// GoalLabel is an option with its value, such as ttft=2s. SourceLabel is gateway or pods.
	GoalLabel    = "goal"
	SourceLabel  = "source"
	OutcomeLabel = "outcome"
)

// The values of SizeLabel.
const (
	Current = "current"
	Desired = "desired"
	Min     = "min"
	Max     = "max"
	// Left, Found and Set are those of SizeAtChange. See hpa.Resize.
	Left  = "left"
	Found = "found"
	Set   = "set"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{NamespaceLabel, HPALabel}, labels...), nil)
}

var descriptions = map[string]*prometheus.Desc{
	Replicas:      describe(Replicas, "An HPA's current, desired, min and max size.", SizeLabel),
	LastChange:    describe(LastChange, "When the HPA last resized its workload."),
	SizeAtChange:  describe(SizeAtChange, "The size that the HPA had left before that change, the one that it found, and the one that it set. If the first two differ, something else had resized the workload.", SizeLabel),
	Limited:       describe(Limited, "1 for each condition that keeps the HPA from following its metrics.", ReasonLabel),
	Value:         describe(Value, "The value that the HPA compares with its target. It is missing while the HPA gets none.", MetricLabel, PositionLabel),
	ValueAtChange: describe(ValueAtChange, "That value when the HPA last resized its workload.", MetricLabel, PositionLabel),
	Target:        describe(Target, "The target of one of the HPA's metrics.", MetricLabel, PositionLabel),
	PodsCounted:   describe(PodsCounted, "Pods that have a value for that metric.", MetricLabel, PositionLabel),
	PodsOmitted:   describe(PodsOmitted, "Pods that are left out of that metric.", MetricLabel, PositionLabel, ReasonLabel),
	Misconfigured: describe(Misconfigured, "1 if the metric or its target is known to scale the workload wrongly.", MetricLabel, PositionLabel, ReasonLabel),
	Load:          describe(Load, "The workload's total load, from which its forecast is made.", MetricLabel, WorkloadLabel),
	GatewayRate:   describe(GatewayRate, "Requests of the workload's whole pool that arrived at its gateway, were shed, or were served.", GatewayLabel, StageLabel),
	GatewayHeld:   describe(GatewayHeld, "Requests of that pool that wait in the gateway.", GatewayLabel),
	GatewayPods:   describe(GatewayPods, "The gateway's own pods that are ready, and those that are scraped.", GatewayLabel, StateLabel),
	RolePods:      describe(RolePods, "The pool's pods of one role, prefill or decode.", GatewayLabel, RoleLabel),
	RoleRequests:  describe(RoleRequests, "Requests that are running or waiting in the pods of that role.", GatewayLabel, RoleLabel, StateLabel),
	GoalOutcomes:  describe(GoalOutcomes, "Requests that were within a latency goal, missed it, were shed, or are unsure because the goal cuts their bucket. For tpot with no gateway, it counts token times.", PositionLabel, GoalLabel, SourceLabel, OutcomeLabel),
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
