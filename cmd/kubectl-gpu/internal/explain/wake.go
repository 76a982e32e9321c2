package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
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
		isKeptByGateway := isTotal && value.Gateway != nil && (value.Gateway.CanWake || a.Autoscaler.Replicas > 0)
		return isKeptByGateway || builtin.Kind == gpu.HeldAtGateway || isUnknown || isOfOtherPods
	})
}

func (a *analysis) warnOfLostRequests(why, next string) {
	a.Findings.Add(show.Warning, "GatewayGivesUp", why+" So the request that wakes the workload fails, and so do others until a pod is Ready.", next)
}

// checkPicker compares how long an endpoint picker holds a request with how long a pod takes to start.
func (a *analysis) checkPicker(g *report.Gateway, s scaler) {
	flow, err := a.env.PickerFlowControl(a.ctx, gpu.Ref{Namespace: a.Namespace, Name: g.Pods[0]})
	switch {
	case err != nil:
		a.Findings.Add(show.Note, "NotChecked", fmt.Sprintf("How long the gateway %s holds a request was not checked: %v.", titleOf(g), err),
			"see that flowControl.defaultRequestTTL in its config is longer than a pod takes to start")
	case !flow.IsOn && g.Held == 0:
		a.warnOfLostRequests("The gateway "+titleOf(g)+" has flow control off, and gives up at once if there is no pod.",
			"add flowControl to featureGates in its config, and set flowControl.defaultRequestTTL longer than a pod takes to start")
	case flow.IsOn && flow.Wait > 0:
		a.checkWait(g, flow, a.workloadOf(s))
	}
}

const (
	// wakeDelay passes before a pod is asked for: a scrape, a poll and the HPA's period, of 15 seconds each.
	wakeDelay = 45 * time.Second
	// quickStart is less than nearly any model server needs.
	quickStart = 30 * time.Second
)

func (a *analysis) checkWait(g *report.Gateway, flow env.FlowControl, workload *env.Workload) {
	givesUp := fmt.Sprintf("The gateway %s gives up on a request after %s", titleOf(g), inSeconds(flow.Wait))
	raise := "raise flowControl." + flow.Setting + " in its config, and the timeouts of the route and the clients"
	start, isKnown := workload.StartTime()
	least := workload.LeastStartTime(time.Now())
	switch {
	case isKnown && flow.Wait < wakeDelay+start:
		a.warnOfLostRequests(fmt.Sprintf("%s. A pod takes %s to start, after up to %s to ask for it.", givesUp, inSeconds(start), inSeconds(wakeDelay)), raise)
	case isKnown:
	case least > 0 && flow.Wait < wakeDelay+least:
		a.warnOfLostRequests(fmt.Sprintf("%s. A pod takes at least %s to start, after up to %s to ask for it.", givesUp, inSeconds(least), inSeconds(wakeDelay)), raise)
	case flow.Wait < wakeDelay+quickStart:
		a.warnOfLostRequests(givesUp+". How long a pod takes to start is unknown, but few model servers are that quick.", raise)
	default:
		a.Findings.Add(show.Note, "StartTimeUnknown", givesUp+". How long a pod takes to start is unknown, because no Ready pod shows it.", "run this again while the workload is awake")
	}
}

func inSeconds(d time.Duration) model.Duration { return model.Duration(d.Round(time.Second)) }

// workloadOf has no template if the user may not read the workload.
func (a *analysis) workloadOf(s scaler) *env.Workload {
	if target, err := a.env.TargetOf(a.Namespace, s.Spec.ScaleTargetRef); err == nil {
		if workload, err := a.env.Workload(a.ctx, target); err == nil {
			return workload
		}
	}
	return &env.Workload{Pods: a.pods}
}

// checkWhoPutItToZero is for Kubernetes up to 1.35, whose HPA wakes any workload and keeps no record of having put it to sleep.
func (a *analysis) checkWhoPutItToZero(s scaler) {
	if !s.isKEDAs() && !hpa.HasScaledToZero(s.HorizontalPodAutoscaler) && a.lastAskedForPods(s) {
		a.Findings.Add(show.Warning, "ZeroByHand",
			"The workload was put to zero by hand. This cluster's HPA still wakes it, but from Kubernetes 1.36 an HPA wakes only what it put to zero itself.",
			"scale it to 1 and let the HPA put it to sleep; to keep it off, delete the HPA")
	}
}

// lastAskedForPods reports whether the HPA is known not to have asked for zero. Its events say so for about an hour.
func (a *analysis) lastAskedForPods(s scaler) bool {
	changed := s.Status.LastScaleTime
	if changed == nil {
		return len(s.Status.Conditions) > 0
	}
	ofRescales := fields.Set{"involvedObject.uid": string(s.UID), "reason": "SuccessfulRescale"}
	events, _ := a.client.CoreV1().Events(a.Namespace).List(a.ctx, metav1.ListOptions{FieldSelector: ofRescales.String()})
	if len(events.Items) == 0 {
		return false
	}
	last := slices.MaxFunc(events.Items, func(x, y corev1.Event) int { return x.LastTimestamp.Compare(y.LastTimestamp.Time) })
	isOfLastChange := changed.Sub(last.LastTimestamp.Time) <= time.Second
	return isOfLastChange && !strings.HasPrefix(last.Message, "New size: 0;")
}
