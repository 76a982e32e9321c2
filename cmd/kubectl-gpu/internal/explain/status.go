package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// checkLimits finds what keeps an HPA from following its metrics.
func checkLimits(findings *show.Findings, metrics []*Metric, autoscaler *autoscalingv2.HorizontalPodAutoscaler, state State) {
	const raiseMaximum = "raise maxReplicas, if there are GPUs for more"
	highest, most := highestProposal(metrics), int(autoscaler.Spec.MaxReplicas)
	if highest > most && !findings.Has(ratioTarget) {
		findings.Add(show.Warning, "AtMaximum", fmt.Sprintf("The load asks for %d replicas, and maxReplicas is %d.", highest, most), raiseMaximum)
	}
	hasOtherMetrics := len(metrics) < len(autoscaler.Spec.Metrics)
	conditions := autoscaler.Status.Conditions
	if stopped := hpa.Stopped(autoscaler); stopped != nil { // the others are from before
		conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{*stopped}
	}
	for _, c := range conditions {
		switch c.Reason {
		case "TooManyReplicas":
			if hasOtherMetrics && highest <= most {
				findings.Add(show.Warning, "AtMaximum", fmt.Sprintf("Another of its metrics asks for more than the %d of maxReplicas.", most), raiseMaximum)
			}
		case "ScaleDownStabilized", "ScaleUpStabilized", "ScaleUpLimit", "ScaleDownLimit":
			wait := fmt.Sprintf("wait for up to %s, or change spec.behavior", model.Duration(longestWait(c.Reason, autoscaler.Spec.Behavior)))
			findings.Add(show.Note, c.Reason, "The HPA's behavior slows it: "+c.Message+".", wait)
		case ambiguousSelector:
			findings.Add(show.Problem, c.Reason, "The HPA is stopped: "+c.Message+".", "delete one of the HPAs")
		}
	}
	if state == paused {
		findings.Add(show.Warning, scalingDisabled, "The workload was scaled to zero by hand, which pauses the HPA. No request wakes it.", "scale it to 1")
	}
}

// Two reasons of the controller's for not scaling. The first is a pause that someone has asked for, and so no problem.
const (
	scalingDisabled   = "ScalingDisabled"
	ambiguousSelector = "AmbiguousSelector"
)

// allIsWell is the verdict on an HPA with no finding. To rest at its minimum is no fault, but the arithmetic does not show it.
func allIsWell(metrics []*Metric, autoscaler *autoscalingv2.HorizontalPodAutoscaler, fewest int) string {
	if highest := highestProposal(metrics); highest < fewest && allAreOurs(metrics, autoscaler) {
		return fmt.Sprintf("The HPA has its values. They ask for %s, and minReplicas keeps it from going below %d.", show.Count(highest, "replica"), fewest)
	}
	return "The HPA has its values, and nothing holds it back."
}

func highestProposal(metrics []*Metric) int {
	highest := 0
	for _, m := range metrics {
		if m.Proposed != nil {
			highest = max(highest, *m.Proposed)
		}
	}
	return highest
}

// longestWait is the time until the next step, for an HPA that is slowed for the given reason.
func longestWait(reason string, behavior *autoscalingv2.HorizontalPodAutoscalerBehavior) time.Duration {
	behavior = cmp.Or(behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
	rules := behavior.ScaleUp
	if strings.HasPrefix(reason, "ScaleDown") {
		rules = behavior.ScaleDown
	}
	rules = cmp.Or(rules, &autoscalingv2.HPAScalingRules{})
	if strings.HasSuffix(reason, "Stabilized") {
		if rules.StabilizationWindowSeconds == nil {
			return 5 * time.Minute // the controller's default
		}
		return time.Duration(*rules.StabilizationWindowSeconds) * time.Second
	}
	longest := 15 * time.Second // the controller looks that often
	for _, policy := range rules.Policies {
		longest = max(longest, time.Duration(policy.PeriodSeconds)*time.Second)
	}
	return longest
}

// checkStatus makes the explanation agree with the controller, whatever the type of the metrics.
func checkStatus(findings *show.Findings, metrics []*Metric, autoscaler *autoscalingv2.HorizontalPodAutoscaler, replicas int) {
	stopped := hpa.Stopped(autoscaler)
	if stopped != nil && isSaidByLimits(stopped) {
		return
	}
	hasProposal := func(m *Metric) bool { return m.Proposed != nil }
	switch {
	case allAreOurs(metrics, autoscaler) && replicas > 0 && !slices.ContainsFunc(metrics, hasProposal):
		// Each missing value has its finding already, but that of a new pod is no problem by itself.
		if findings.Err() == nil {
			findings.Add(show.Problem, "NoValues", "None of its metrics has a value, so the HPA holds its size.", "follow the advice above")
		}
	case stopped != nil:
		reportStopped(findings, metrics, autoscaler)
	default:
		checkEachHasStatus(findings, autoscaler)
	}
}

// isSaidByLimits reports whether checkLimits deals with the reason why an HPA has stopped.
func isSaidByLimits(stopped *autoscalingv2.HorizontalPodAutoscalerCondition) bool {
	return stopped.Reason == scalingDisabled || stopped.Reason == ambiguousSelector
}

func allAreOurs(metrics []*Metric, autoscaler *autoscalingv2.HorizontalPodAutoscaler) bool {
	return len(metrics) > 0 && len(metrics) == len(autoscaler.Spec.Metrics)
}

func reportStopped(findings *show.Findings, metrics []*Metric, autoscaler *autoscalingv2.HorizontalPodAutoscaler) {
	stopped := hpa.Stopped(autoscaler)
	message := fmt.Sprintf("The HPA reports %s: %s.", stopped.Reason, stopped.Message)
	findings.Add(show.Problem, "HPAStopped", message, adviceFor(stopped, autoscaler, allAreOurs(metrics, autoscaler)))
}

// adviceFor knows the usual first mistakes, which the controller's own words do not explain.
func adviceFor(stopped *autoscalingv2.HorizontalPodAutoscalerCondition, autoscaler *autoscalingv2.HorizontalPodAutoscaler, allAreOurs bool) string {
	for _, m := range hpa.Trim(autoscaler).Metrics {
		_, isBuiltin := gpu.LookupMetric(m.Name)
		isExternal := m.Type == autoscalingv2.ExternalMetricSourceType
		isResource := !isExternal && !m.IsCustom()
		switch {
		case isResource && strings.Contains(m.Name, "gpu"):
			return "a metric of type Resource is only for CPU and memory: use one of type Pods, named gpu_utilization"
		case isExternal && isBuiltin:
			return m.Name + " is not an external metric here: change its type to Pods"
		}
	}
	switch {
	case strings.Contains(stopped.Message, "no matches for kind"):
		return "give that kind its apiVersion in the HPA, such as apps/v1 for a Deployment"
	case keda.OwnerOf(autoscaler) != "" && strings.HasSuffix(stopped.Reason, "Metric"):
		return "try again in 15 seconds; if this lasts, see that KEDA's operator and its metrics server run"
	case allAreOurs && strings.HasSuffix(stopped.Reason, "Metric"):
		return "try again in 15 seconds, when the HPA has looked again; if this lasts, run kubectl gpu doctor"
	default:
		return "fix what it names; kubectl describe hpa has its events"
	}
}

// checkEachHasStatus finds one failing metric among several. The HPA's conditions hide that while it scales up.
func checkEachHasStatus(findings *show.Findings, autoscaler *autoscalingv2.HorizontalPodAutoscaler) {
	if len(autoscaler.Status.CurrentMetrics) != len(autoscaler.Spec.Metrics) {
		return
	}
	for _, m := range hpa.Trim(autoscaler).Metrics {
		if m.Value == nil {
			findings.Add(show.Problem, "FailingMetric", "The HPA got no "+m.Name+" at its last look. It does not scale down while a metric fails.",
				"read the cause in the events of kubectl describe hpa")
		}
	}
}
