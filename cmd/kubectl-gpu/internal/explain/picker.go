package explain

import (
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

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
	givesUp := fmt.Sprintf("The gateway %s gives up on a request after %s", titleOf(g), toWholeSeconds(flow.Wait))
	raise := "raise flowControl." + flow.Setting + " in its config, and the timeouts of the route and the clients"
	warnOfStart := func(takes string) {
		a.warnOfLostRequests(fmt.Sprintf("%s. A pod takes %s to start, after up to %s to ask for it.", givesUp, takes, toWholeSeconds(wakeDelay)), raise)
	}
	if start, isKnown := workload.StartTime(); isKnown {
		if flow.Wait < wakeDelay+start {
			warnOfStart(toWholeSeconds(start).String() + " (less if every pod has since failed a probe)")
		}
		return
	}
	least := workload.LeastStartTime(time.Now())
	switch {
	case least > 0 && flow.Wait < wakeDelay+least:
		warnOfStart("at least " + toWholeSeconds(least).String())
	case flow.Wait < wakeDelay+quickStart:
		a.warnOfLostRequests(givesUp+". How long a pod takes to start is unknown, but few model servers are that quick.", raise)
	default:
		a.Findings.Add(show.Note, "StartTimeUnknown", givesUp+". How long a pod takes to start is unknown, because no Ready pod shows it.", "run this again while the workload is awake")
	}
}

func toWholeSeconds(d time.Duration) model.Duration { return model.Duration(d.Round(time.Second)) }

// workloadOf has no template if the user may not read the workload.
func (a *analysis) workloadOf(s scaler) *env.Workload {
	if target, err := a.env.TargetOf(a.Namespace, s.Spec.ScaleTargetRef); err == nil {
		if workload, err := a.env.Workload(a.ctx, target); err == nil {
			return workload
		}
	}
	return &env.Workload{Pods: a.pods}
}
