package hpa

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// The mistakes that make an HPA look healthy and scale wrongly. The plugin and the adapter's own metrics both know them.
const (
	// MeanWithAverageValue divides a mean by the replicas once more, so the workload stays too small.
	MeanWithAverageValue = "MeanWithAverageValue"
	// SumWithValue never falls as replicas are added, so the workload runs to a limit.
	SumWithValue = "SumWithValue"
	// PinnedUtilization and QueueAlone do not follow the load of an LLM server.
	PinnedUtilization = "PinnedUtilization"
	QueueAlone        = "QueueAlone"
	// RawLatency does not fall in proportion as replicas are added, so the workload swings.
	RawLatency = "RawLatency"
)

// ObjectMetric is a metric of type Object with its target.
type ObjectMetric struct {
	Unit gpu.Unit
	// AddsUp is set if the value grows with the number of its parts. FromPods is set if those are pods.
	AddsUp   bool
	FromPods bool
	Averaged bool
}

// Mistake is empty if the type of the target suits the value.
func (m ObjectMetric) Mistake() string {
	ignoresReplicas := m.AddsUp && m.Unit == gpu.Percent && m.FromPods
	switch {
	case m.Averaged && !m.AddsUp:
		return MeanWithAverageValue
	case !m.Averaged && ignoresReplicas:
		return SumWithValue
	default:
		return ""
	}
}

// Misleading says why a signal does not suit an LLM server.
type Misleading struct{ Reason, Why string }

// OnLLMServer has the signals that do not follow the load of an LLM server.
var OnLLMServer = map[gpu.Signal]Misleading{
	gpu.Utilization: {PinnedUtilization, "Its GPU reads 100% with a single request, so utilization does not show its load."},
	gpu.Waiting:     {QueueAlone, "Its queue is empty until it is overloaded, so a queue alone shrinks it until requests wait."},
}

// MisleadsOnLLMServer is for a whole metric. gpu_demand reads those signals too, and is not misled.
func MisleadsOnLLMServer(metric gpu.Metric) (Misleading, bool) {
	if metric.Kind != gpu.Plain || len(metric.Signals) == 0 {
		return Misleading{}, false
	}
	misleading, found := OnLLMServer[metric.Signals[0]]
	return misleading, found
}

// WhyRawLatencySwings is the reason behind RawLatency.
const WhyRawLatencySwings = "A latency stays flat until the pods are full, and then soars. An HPA on it shrinks the workload until requests wait, overshoots, and starts again."

// GoalOptionFor returns the option of gpu_demand that replaces an HPA on a signal. isRawLatency is false for any other signal.
func GoalOptionFor(signal gpu.Signal) (option string, isRawLatency bool) {
	switch signal {
	case gpu.TimeToFirstToken, gpu.GatewayFirstToken:
		return "ttft", true
	case gpu.TimePerToken:
		return "tpot", true
	default:
		return "", false
	}
}
