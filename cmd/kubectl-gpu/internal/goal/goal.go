// Package goal finds the latency goals that more pods cannot meet.
package goal

import (
	"fmt"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// CheckReach warns of each goal that even an idle pod misses, or may miss.
func CheckReach(findings *show.Findings, c report.Capacity) {
	if TokenTimeIsUnreachable(c) {
		findings.Add(show.Warning, "UnreachableLatency",
			"A token takes "+seconds(c.TokenSecondsAlone)+" even with one request on a pod. No number of pods can meet the tpot option, so it is ignored.",
			"raise tpot, or use a faster GPU")
	}
	switch g := c.Goal; {
	case g.Unreachable:
		const message = "A first token takes %s on average even on an idle pod. No number of pods can meet the ttft option of %s, so it is ignored."
		findings.Add(show.Warning, "UnreachableGoal", fmt.Sprintf(message, seconds(g.SecondsAlone), seconds(g.Seconds)),
			"raise ttft, shorten the prompts, or use a faster GPU")
	case MayBeOutOfReach(g):
		const message = "The ttft option of %s may be out of reach with any number of pods. A first token takes %s on average on an idle pod, and longer for a long prompt."
		findings.Add(show.Warning, "GoalAtLimit", fmt.Sprintf(message, seconds(g.Seconds), seconds(g.SecondsAlone)),
			"raise ttft to more than "+seconds(idleTail(g))+", unless your prompts are all about as long")
	}
}

// TokenTimeIsUnreachable reports whether even a request alone misses the tpot option.
func TokenTimeIsUnreachable(c report.Capacity) bool { return c.TokensPerSecond > 0 && c.TargetIgnored }

// MayBeOutOfReach reports whether an idle pod misses the goal if prompts vary as much as the adapter assumes.
func MayBeOutOfReach(g report.Goal) bool { return idleTail(g) > g.Seconds }

// idleTail is the seconds to the first token on an idle pod, at the goal's percentile.
func idleTail(g report.Goal) float64 {
	return g.SecondsAlone * demand.Goal{Share: g.Percentile / 100}.PercentileOverMean()
}

func seconds(value float64) string { return show.Amount(&value, gpu.Seconds) }
