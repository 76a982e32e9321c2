package aggregate

import (
	"cmp"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// An HPA has no guard against a sum that is too low, so a sum takes the most care.
// Four pods at 60 make 240. If a fifth turns Ready, the four fall to 48 before the fifth
// has a value, and their sum is 192. If one leaves, the other three take a whole window
// to show 80. The load was 240 all along. So while pods come and go, the sum is
// also worked out for the last time that their number held still, and the higher one is served.

// sum adds up a group in which some pods have a value.
func (a *Aggregator) sum(r *roll, served tally, q Query) Reading {
	missing := len(r.silent) + len(r.newcomers) + len(r.unready)
	if mostAreMissing(len(served.values), missing) {
		return omitted(gpu.TooFewValues)
	}
	present := a.presentSum(r, served, q)
	if !a.mayBeTooLow(r, present, q) {
		return present
	}
	steady, known := a.lastSteadySum(r, q)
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
func (a *Aggregator) presentSum(r *roll, served tally, q Query) Reading {
	mean := gpu.Mean.Of(served.values)
	reading := Reading{Value: gpu.Sum.Of(served.values), At: served.oldest}
	fill := func(value float64) {
		reading.Value += value
		reading.Filled++
	}
	for range r.silent {
		fill(mean)
	}
	if isSaturated(mean, q) {
		// The rest cannot show the work of the pods that dropped out, so those count as full too.
		for range len(r.unready) + len(r.restarting) {
			fill(mean)
		}
		return reading
	}
	// An unready pod's window still holds the work that the others' windows do not show yet.
	for _, pod := range r.unready {
		own := a.servingPodIn(pod, q, attribution.Period{})
		if own.Omitted != "" {
			fill(mean)
			continue
		}
		fill(own.Value)
	}
	return reading
}

// saturation is the part of its ceiling from which a value no longer follows the load.
const saturation = 0.95

func isSaturated(value float64, q Query) bool {
	ceiling := Ceiling(q)
	return ceiling > 0 && value >= saturation*ceiling
}

// mayBeTooLow reports whether the windows may lack the work of a pod that has just come or gone.
func (a *Aggregator) mayBeTooLow(r *roll, present Reading, q Query) bool {
	if r.role == kinds.Batch || r.role == kinds.Node {
		return false // their pods do not share a load
	}
	if len(r.newcomers) > 0 {
		return true
	}
	if len(r.departures) == 0 {
		return false
	}
	windowStart := present.At.Add(-q.Window - a.Rules.Warmup)
	return newTimeline(r).shrankSince(windowStart, a.Now)
}

// lastSteadySum finds the latest stretch of time that shows the load. Like any sample, it may be MaxSampleAge old.
func (a *Aggregator) lastSteadySum(r *roll, q Query) (sum Reading, known bool) {
	horizon := a.Now.Add(-a.Rules.MaxSampleAge - q.Window - a.Rules.Warmup)
	stretches := newTimeline(r).stretches(horizon, a.Now)
	slices.Reverse(stretches)
	if len(r.newcomers) > 0 && a.grewLately(stretches) {
		// Newcomers are not filled in. The time before they came shows the load without them.
		stretches = stretches[1:]
	}
	for _, s := range stretches {
		if !a.Fresh(s.until) {
			continue
		}
		if sum, known := a.sumDuring(s, r, q); known {
			return sum, true
		}
	}
	return Reading{}, false
}

// grewLately takes stretches newest first.
func (a *Aggregator) grewLately(stretches []stretch) bool {
	if len(stretches) < 2 {
		return false
	}
	present, before := stretches[0], stretches[1]
	return present.pods > before.pods && a.Fresh(before.until)
}

// sumDuring is the sum in a stretch, from the pods that have samples in it and the number that served then.
func (a *Aggregator) sumDuring(s stretch, r *roll, q Query) (sum Reading, known bool) {
	// For the warm-up, an exporter may still repeat its readings from before the stretch.
	during := attribution.Period{From: s.from.Add(a.Rules.Warmup), Until: s.until + 1}
	pods := r.servingAt(s.until)
	readings := make([]Reading, len(pods))
	for i, pod := range pods {
		readings[i] = a.servingPodIn(pod, q, during)
	}
	served := tallyServed(pods, readings, q)
	unseen, known := a.unseenWork(s, r, q)
	if !known || len(served.values) == 0 && (s.pods > 0 || unseen == 0) {
		return Reading{}, false
	}

	sum = Reading{Value: unseen, At: cmp.Or(served.oldest, s.until), SteadyPods: s.pods}
	if len(served.values) == 0 {
		return sum, true
	}
	count := s.pods
	if isSaturated(gpu.Mean.Of(served.values), q) {
		// As in presentSum, the pods that had dropped out count as full too.
		count = max(count, min(count, len(r.serving))+len(r.restarting))
	}
	sum.Value += scaleTo(count, served.values)
	return sum, true
}

// scaleTo returns the sum of count pods, given the values of some of them. A pod
// that reads 0 may have been unready, so it does not stand for those with no value.
func scaleTo(count int, values []float64) float64 {
	working := slices.DeleteFunc(slices.Clone(values), func(value float64) bool { return value == 0 })
	missing := count - len(values)
	if missing <= 0 || len(working) == 0 {
		return gpu.Mean.Of(values) * float64(count)
	}
	return gpu.Sum.Of(values) + gpu.Mean.Of(working)*float64(missing)
}

// unseenWork covers the pods that turned Ready after a stretch, while the adapter was not
// watching. They may have only failed a probe, so what they read in the stretch is added.
// It is not known if such a pod has no readings, unless it had only just started.
func (a *Aggregator) unseenWork(s stretch, r *roll, q Query) (work float64, known bool) {
	for _, pod := range r.serving {
		if pod.Before != cluster.PastUnknown || attribution.ServingSince(pod) < s.until {
			continue
		}
		warm := a.warmSince(pod)
		own := a.podIn(pod, q, attribution.Period{From: warm, Until: s.until + 1})
		if own.Omitted == "" {
			work += own.Value
		} else if !a.Fresh(warm) {
			return 0, false
		}
	}
	return work, true
}
