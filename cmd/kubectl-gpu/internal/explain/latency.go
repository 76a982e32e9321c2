package explain

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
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

func (m *Metric) describeAttainment() []string {
	var lines []string
	for _, a := range m.Attainment {
		if a.Source == "" {
			continue
		}
		title := fmt.Sprintf("Within %s=%s in the last %s: ", a.Option, seconds(a.Seconds), model.Duration(a.Window.Duration))
		if a.Share == nil {
			lines = append(lines, title+"no request was timed.")
			continue
		}
		lines = append(lines, title+describeShare(a.Option, a.Share), "  "+describeSources(a.Option, a.Source)+" "+describeShed(a))
		if isRange(a.Share) {
			lines = append(lines, "  "+describeBucket(a))
		}
		if served := len(m.servedPods()); a.Source == report.AtPods && a.Pods < served {
			lines = append(lines, fmt.Sprintf("  Only %d of the %d pods have that histogram.", a.Pods, served))
		}
	}
	return lines
}

func describePastGoal(g history.Goal) []string {
	if g.Share == nil {
		return []string{"Within " + g.Goal + ": no request was timed."}
	}
	option, _, _ := strings.Cut(g.Goal, "=")
	lines := []string{"Within " + g.Goal + ": " + describeShare(option, g.Share), "  " + describeSources(option, g.Sources...)}
	if g.Share.Shed > 0 {
		lines[1] += " " + describeShedShare(g.Share)
	}
	if isRange(g.Share) {
		lines = append(lines, "  The goal lies inside a bucket of the histogram, so the share is a range. The chart counts that bucket as missed.")
	}
	return lines
}

func describeShare(option string, share *report.Share) string {
	if option == "tpot" { // most servers time each token, and some each request's mean
		return describeRange(share) + " of the token times."
	}
	return describeRange(share) + " of the requests."
}

// describeRange rounds down, so that a goal that is just missed never reads as met.
func describeRange(share *report.Share) string {
	if isRange(share) {
		return "between " + percentDown(share.AtLeast) + " and " + percentDown(share.AtMost)
	}
	return percentDown(share.AtLeast)
}

func percentDown(percent float64) string {
	const noise = 1e-9
	return show.Number(math.Floor(10*percent+noise)/10, 1) + "%"
}

func isRange(share *report.Share) bool {
	return percentDown(share.AtLeast) != percentDown(share.AtMost)
}

func describeSources(option string, sources ...string) string {
	switch {
	case len(sources) > 1:
		return "Measured at times by the gateway, and at times by the pods."
	case slices.Contains(sources, report.AtGateway):
		return "Measured by the gateway, for the whole pool, with the wait there."
	case option == "ttft":
		return "Measured by the pods, without any wait in front of them."
	default:
		return "Measured by the pods."
	}
}

func describeShed(a report.Attainment) string {
	if !a.CountsShed {
		return "Requests that never reached them are not counted."
	}
	return describeShedShare(a.Share)
}

func describeShedShare(share *report.Share) string {
	return "The gateway shed " + show.Number(share.Shed, 1) + "% of the requests, which count as missed."
}

func describeBucket(a report.Attainment) string {
	if a.BoundAbove == 0 {
		return "The histogram's last bound is " + seconds(a.BoundBelow) + ", so it cannot tell more."
	}
	return fmt.Sprintf("The histogram has no bound between %s and %s, so it cannot tell more.", seconds(a.BoundBelow), seconds(a.BoundAbove))
}
