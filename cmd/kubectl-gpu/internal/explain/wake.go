package explain

import (
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// checkWake finds why a request would not wake a workload that may sleep, or would not live to be served.
func (a *analysis) checkWake(s scaler) {
	if a.nothingCanWake(s) {
		a.Findings.Add(show.Problem, "CannotWake",
			"The workload may go to zero, but none of its metrics can wake it from there.",
			"put a gateway in front of it and scale on gpu_demand with pods=total, or keep one replica")
	}
	for _, g := range a.Gateways {
		switch {
		case !g.CanWake:
			a.Findings.Add(show.Warning, "NeverSleeps", "The gateway "+titleOf(g)+" counts no request while there are no pods, so the workload is never put to sleep.", "set its minimum to 1")
		case !g.CanHold:
			a.warnOfLostRequests("The gateway "+titleOf(g)+" holds no requests.", "let the clients retry")
		case g.Kind == "endpoint-picker" && len(g.Pods) > 0:
			a.checkPicker(g, s)
		}
	}
}

// nothingCanWake is true only if every metric was read, and each needs a pod to move.
func (a *analysis) nothingCanWake(s scaler) bool {
	served := slices.DeleteFunc(slices.Clone(s.Spec.Metrics), func(spec autoscalingv2.MetricSpec) bool {
		return spec.Resource != nil || spec.ContainerResource != nil
	})
	if len(a.Metrics) < len(served) {
		return false
	}
	return !slices.ContainsFunc(a.Metrics, a.mayWake)
}

// mayWake reports whether a metric may rise while the workload has no pods. In doubt it may, so that there is no false alarm.
func (a *analysis) mayWake(m *Metric) bool {
	switch {
	case m.isPerPod, m.Name == wire.ForecastMetric:
		return false
	case m.Rule != nil, m.info.Left, m.info.Object != "", m.adapter.Problem != nil:
		return true
	}
	builtin, _ := gpu.LookupMetric(m.Name)
	isTotal := strings.Contains(m.Options, "pods=total") || strings.Contains(m.Options, "pods=sum")
	return slices.ContainsFunc(m.Items, func(item report.Item) bool {
		value := item.Values[m.Name]
		isUnknown := value.Problem != nil && value.Problem.Backend
		isOfOtherPods := item.Name != m.workload
		// Behind a gateway that cannot wake it, the total keeps the pod that it has.
		isTotalBehindGateway := isTotal && value.Gateway != nil
		hasPod := a.Autoscaler.Replicas > 0
		isKeptByGateway := isTotalBehindGateway && (value.Gateway.CanWake || hasPod)
		countsHeldRequests := builtin.Kind == gpu.HeldAtGateway
		needsNoPod := countsHeldRequests || isOfOtherPods
		return isKeptByGateway || needsNoPod || isUnknown
	})
}

func (a *analysis) warnOfLostRequests(why, next string) {
	a.Findings.Add(show.Warning, "GatewayGivesUp", why+" So the request that wakes the workload fails, and so do others until a pod is Ready.", next)
}
