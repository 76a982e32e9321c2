package explain

import (
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// checkRawLatency is for an HPA's metric. To look at a latency is no mistake.
func checkRawLatency(findings *show.Findings, m *Metric) {
	if option, isRawLatency := hpa.GoalOptionFor(m.info.Signal); isRawLatency {
		findings.Add(show.Warning, hpa.RawLatency, "The HPA scales on "+m.Name+". "+hpa.WhyRawLatencySwings,
			"scale on gpu_demand, and give your goal as its "+option+" option")
	}
}

// checkLatencyGoals finds the goals that have no effect, too little, or none that can be seen.
func checkLatencyGoals(findings *show.Findings, m *Metric) {
	for _, learned := range m.capacities() {
		checkFirstTokenGoal(findings, learned)
	}
	notLLM := m.podsWhere(func(v report.Value) bool { return v.Problem != nil && v.Problem.Reason == string(gpu.NoServerSeries) })
	untimed := m.podsWhere(func(v report.Value) bool {
		return v.Value != nil && v.Capacity == nil && hasTerms(v) && v.Terms.Basis == report.FromUtilization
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
		if a.Share != nil && a.Share.AtMost < a.Percentile {
			const message = "In the last %s, %s of the requests got their first token within %s. The goal is %s%%."
			findings.Add(show.Warning, "GoalMissed",
				fmt.Sprintf(message, model.Duration(a.Window.Duration), describeRange(a.Share), seconds(a.Seconds), show.Number(a.Percentile, 1)),
				"if this lasts once new pods are Ready, lower the HPA's target")
		}
	}
}

const goalNotMeasured = "GoalNotMeasured"

func checkFirstTokenGoal(findings *show.Findings, c learned) {
	switch g := c.Goal; {
	case g.Seconds == 0:
	case g.Unreachable:
		const message = "A first token takes %s even on an idle pod. No number of pods can meet the ttft option of %s, so it is ignored."
		findings.Add(show.Warning, "UnreachableGoal", fmt.Sprintf(message, seconds(g.SecondsAlone), seconds(g.Seconds)),
			"raise ttft, shorten the prompts, or use a faster GPU")
	case g.AtLimit:
		const message = "The ttft option of %s needs more pods than a goal may add. It stops at %s times the pods, so the goal may be missed."
		findings.Add(show.Warning, "GoalAtLimit", fmt.Sprintf(message, seconds(g.Seconds), show.Number(1/g.Usable, 2)),
			"raise ttft or lower percentile; to add still more pods, lower the HPA's target")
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
