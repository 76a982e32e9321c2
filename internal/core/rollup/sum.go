package rollup

import (
	"math"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// An HPA has no guard against a sum that is too low, so a sum takes the most care.
// Four pods at 60 make 240. If a fifth turns Ready, the four fall to 48 before the fifth
// has a value, and their sum is 192. If one leaves, the other three take a whole window
// to show 80. The load was 240 all along. So while pods come and go, the sum is also worked
// out for the last time that their number held still (steady.go), and the higher one is served.

// sum adds up a group in which some pods have a value.
func (a *Aggregator) sum(group Group, members []Reading, served measure.Tally, q Query) Reading {
	m := a.classifyPods(group, members, q)
	if measure.MostAreMissing(len(served.Values), len(m.silent)) {
		return omitted(gpu.TooFewValues)
	}
	if measure.MostAreMissing(len(served.Values), len(m.silent)+len(m.newcomers)) {
		return omitted(gpu.Settling)
	}
	present := a.presentSum(group, members, m, served, q)
	if !a.mayBeTooLow(group, m, present, q) {
		return present
	}
	steady, known := a.lastSteadySum(m, q)
	if !known {
		return omitted(gpu.Settling)
	}
	if steady.Value > present.Value {
		return steady
	}
	return present
}

// presentSum adds up the windows as they are. It fills in the silent pods with the
// mean of the rest. It leaves newcomers out, because the rest still show their part.
func (a *Aggregator) presentSum(group Group, members []Reading, m *membership, served measure.Tally, q Query) Reading {
	known, toFill := served, float64(len(m.silent))
	if areFull(members, q) {
		toFill += float64(len(m.unready) + m.replacingAt(a.Now+1))
	} else if len(m.unready) > 0 {
		withUnready, unknown := a.readUnready(group, members, m, q, served.Oldest)
		known = tallyServed(group.Pods, withUnready, q)
		toFill += unknown
	}
	return Reading{
		Value:  gpu.Sum.Of(known.Values) + toFill*gpu.Mean.Of(served.Values),
		At:     served.Oldest,
		Filled: int(math.Ceil(toFill)) + len(known.Values) - len(served.Values),
	}
}

// readUnready returns the members with the unready pods' own readings put in. Their windows
// still hold the work that the others' windows do not show yet. If such a pod has no reading,
// it is unknown for the part of their windows that lies before its failure.
func (a *Aggregator) readUnready(group Group, members []Reading, m *membership, q Query, windowEnd gpu.Time) (readings []Reading, unknown float64) {
	readings = slices.Clone(members)
	for i, pod := range group.Pods {
		if !slices.Contains(m.unready, pod) {
			continue
		}
		readings[i] = a.servingPodIn(pod, q, allTime)
		if readings[i].Omitted != "" {
			readings[i] = a.podIn(pod, q, a.ServingPeriod(pod))
		}
		if readings[i].Omitted != "" {
			unknown += max(0, min(1, a.windowBeforeProbe(pod, windowEnd, q.Window).Seconds()/q.Window.Seconds()))
		}
	}
	return readings, unknown
}

// full is the part of its ceiling from which a value no longer follows the load.
const full = 0.95

// areFull reports whether the pods that have a value are at their ceiling, on average. They
// then cannot show the work of a pod that has dropped out, so that pod counts as full too.
func areFull(readings []Reading, q Query) bool {
	var values []float64
	ceiling := Ceiling(q)
	for i := range readings {
		reading := &readings[i]
		if reading.Omitted != "" {
			continue
		}
		values = append(values, reading.Value)
		if reading.Terms != nil && !reading.Terms.Queue {
			ceiling = 100 // without a queue, gpu_demand stops where utilization does
		}
	}
	return ceiling > 0 && gpu.Mean.Of(values) >= full*ceiling
}

// mayBeTooLow reports whether the windows may lack the work of a pod that has just come or gone.
func (a *Aggregator) mayBeTooLow(group Group, m *membership, present Reading, q Query) bool {
	if group.Role == kinds.Batch || group.Role == kinds.Node {
		return false // their pods do not share a load
	}
	if len(m.newcomers) > 0 || m.firstReturn != 0 {
		return true
	}
	if len(m.departures) == 0 {
		return false
	}
	windowStart := present.At.Add(-q.Window - a.Rules.Warmup)
	return newTimeline(m).shrankSince(windowStart, a.Now)
}
