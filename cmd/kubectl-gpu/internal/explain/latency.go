package explain

import (
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/goal"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// checkRawLatency is for an HPA's metric. To look at a latency is no mistake.
func checkRawLatency(findings *show.Findings, m *Metric) {
	option, isRawLatency := hpa.GoalOptionFor(m.info.Signal)
	if m.Rule != nil {
		option, isRawLatency = hpa.GoalOptionForRule(m.Rule.Series, m.Rule.Query)
	}
	if isRawLatency {
		findings.Add(show.Warning, hpa.RawLatency, "The HPA scales on "+m.Name+". "+hpa.WhyRawLatencySwings,
			"scale on gpu_demand, and give your goal as its "+option+" option")
	}
}

// checkLatencyGoals finds the goals that have no effect, too little, or none that can be seen.
func checkLatencyGoals(findings *show.Findings, m *Metric) {
	for _, learned := range m.capacities() {
		goal.CheckReach(findings, learned.Capacity)
		checkFirstTokenGoal(findings, m, learned)
	}
	notLLM := m.podsWhere(func(v report.Value) bool { return v.Problem != nil && v.Problem.Reason == string(gpu.NoServerSeries) })
	untimed := m.podsWhere(func(v report.Value) bool {
		isServedWithoutCapacity := v.Value != nil && v.Capacity == nil
		isFromUtilization := hasTerms(v) && v.Terms.Basis == report.FromUtilization
		return isServedWithoutCapacity && isFromUtilization
	})
	for _, a := range m.Attainment {
		switch {
		case len(notLLM) > 0:
			findings.Add(show.Warning, goalNotMeasured,
				fmt.Sprintf("The %s option is for an LLM server, and no series shows one in %s.", a.Option, show.Some(notLLM)),
				"if it is no LLM server, remove the option")
		case len(untimed) > 0:
			findings.Add(show.Warning, goalNotMeasured,
				fmt.Sprintf("The requests of %s are not timed, so the %s option has no effect.", show.Some(untimed), a.Option),
				"let Prometheus keep the server's latency histograms, or remove the option")
		case a.Source == "" && len(m.servedPods()) > 0:
			findings.Add(show.Note, "NoLatencyBuckets", "No histogram shows how many requests meet the "+a.Option+" option.",
				"if the pods have served requests, let Prometheus keep the _bucket series of the server's latencies")
		}
		checkMissed(findings, m, a)
	}
}

// checkMissed leaves out a goal that no pod can meet, which has a finding of its own.
func checkMissed(findings *show.Findings, m *Metric, a report.Attainment) {
	if a.Share == nil {
		return
	}
	onAnyPod := func(holds func(report.Capacity) bool) bool {
		return slices.ContainsFunc(m.capacities(), func(c learned) bool { return holds(c.Capacity) })
	}
	measured := fmt.Sprintf("In the last %s, %s of the", model.Duration(a.Window.Duration), describeRange(a.Share))
	next := "if this lasts once new pods are Ready, " + m.howToAddPods()
	if a.Option == "tpot" {
		// The option is about the usual token, so it is missed if most are slower.
		const half = 50
		if a.Share.AtMost < half && !onAnyPod(goal.TokenTimeIsUnreachable) {
			findings.Add(show.Warning, goalMissed, fmt.Sprintf("%s token times were within the tpot option of %s.", measured, seconds(a.Seconds)), next)
		}
		return
	}
	if a.Share.AtMost >= a.Percentile || onAnyPod(func(c report.Capacity) bool { return c.Goal.Unreachable }) {
		return
	}
	if onAnyPod(func(c report.Capacity) bool { return goal.MayBeOutOfReach(c.Goal) }) {
		next = "raise ttft, since more pods may not help"
	}
	const message = "%s requests got their first token within %s. The goal is %s%%."
	findings.Add(show.Warning, goalMissed, fmt.Sprintf(message, measured, seconds(a.Seconds), show.Number(a.Percentile, 1)), next)
}

// howToAddPods speaks of an HPA only for an HPA's metric.
func (m *Metric) howToAddPods() string {
	if m.Target == nil {
		return "add replicas"
	}
	return "lower the HPA's target"
}

const goalMissed = "GoalMissed"

const goalNotMeasured = "GoalNotMeasured"

func checkFirstTokenGoal(findings *show.Findings, m *Metric, c learned) {
	switch g := c.Goal; {
	case g.Seconds == 0, g.Unreachable, goal.MayBeOutOfReach(g):
	case g.AtLimit:
		const message = "The ttft option of %s needs more pods than a goal may add, so it may be missed."
		findings.Add(show.Warning, "GoalAtLimit", fmt.Sprintf(message, seconds(g.Seconds)),
			"raise ttft or lower percentile; for still more pods, "+m.howToAddPods())
	case g.SecondsAlone == 0 && c.isBusy:
		findings.Add(show.Warning, goalNotMeasured,
			"Too few first tokens of "+show.Some(c.pods)+" have been timed, so the ttft option does not lower their capacity.",
			"if this lasts under load, let Prometheus keep the sum of the server's times to first token, and its count of finished requests")
	}
}

func (m *Metric) podsWhere(holds func(report.Value) bool) []string {
	values := m.podValues()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(pod string) bool { return !holds(values[pod]) })
}

// describeGoal says what a goal leaves of a pod's capacity. It is empty for a goal that is not in force.
func describeGoal(g report.Goal) []string {
	if g.SecondsAlone == 0 || g.Unreachable {
		return nil
	}
	const text = "  The goal of %s%% of first tokens within %s leaves %s%% of a pod's capacity. A first token takes %s on an idle pod."
	return []string{fmt.Sprintf(text, show.Number(g.Percentile, 1), seconds(g.Seconds), show.Number(100*g.Usable, 0), seconds(g.SecondsAlone))}
}
