package hpalog

import (
	"slices"
	"strconv"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// The values of OutcomeLabel.
const (
	within = "within"
	unsure = "unsure"
	missed = "missed"
	shed   = "shed"
)

// writeGoal writes rates and not a share, so that a reader can weigh a busy hour against a quiet one.
func (e entry) writeGoal(a rollup.Attainment, position int) {
	if !a.IsMeasured() {
		return
	}
	goal := a.Option + "=" + a.Limit.String()
	for outcome, rate := range map[string]float64{within: a.Within, unsure: a.Unsure, missed: a.Missed, shed: a.Shed} {
		e.set(GoalOutcomes, rate, strconv.Itoa(position), goal, serving.SourceOf(a), outcome)
	}
}

// goalRecord is the past of one goal. A goal whose limit was changed has a record for each limit.
type goalRecord struct {
	goal, position string
	sources        []string
	outcomes       map[string][]gpu.Sample
}

func (r *record) addGoal(labels gpu.Labels, samples []gpu.Sample) {
	goal, position := labels[GoalLabel], labels[PositionLabel]
	i := slices.IndexFunc(r.goals, func(g *goalRecord) bool { return g.goal == goal && g.position == position })
	if i < 0 {
		i = len(r.goals)
		r.goals = append(r.goals, &goalRecord{goal: goal, position: position, outcomes: map[string][]gpu.Sample{}})
	}
	g, outcome := r.goals[i], labels[OutcomeLabel]
	g.outcomes[outcome] = merged(g.outcomes[outcome], samples)
	// An idle gateway has nothing to show, so a source counts only if it has seen a request.
	if slices.ContainsFunc(samples, func(s gpu.Sample) bool { return s.Value > 0 }) {
		g.sources = append(g.sources, labels[SourceLabel])
	}
}

// pastOf weighs each scrape by the time since the one before, so that it does not matter how many replicas were scraped.
func (r *record) pastOf(g *goalRecord, t *history.Timeline) history.Goal {
	var total rollup.Outcomes
	var notWithin []gpu.Sample
	var previous gpu.Time
	for _, scrape := range g.outcomes[within] {
		gap := min(scrape.At.Sub(previous), r.interval)
		previous = scrape.At
		outcomes := r.outcomesAt(g, scrape.At)
		if share := serving.ShareOf(outcomes); share != nil && scrape.At >= gpu.At(t.From) {
			total = total.Plus(outcomes, gap.Seconds())
			notWithin = append(notWithin, gpu.Sample{At: scrape.At, Value: 100 - share.AtLeast})
		}
	}
	sources := slices.Compact(slices.Sorted(slices.Values(g.sources)))
	return history.Goal{Goal: g.goal, Sources: sources, Share: serving.ShareOf(total), NotWithin: chart(t, notWithin)}
}

func (r *record) outcomesAt(g *goalRecord, when gpu.Time) rollup.Outcomes {
	rate := func(outcome string) float64 {
		value, _ := r.at(g.outcomes[outcome], when)
		return value
	}
	return rollup.Outcomes{Within: rate(within), Unsure: rate(unsure), Missed: rate(missed), Shed: rate(shed)}
}
