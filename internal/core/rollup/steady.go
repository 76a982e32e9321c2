package rollup

import (
	"cmp"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// lastSteadySum finds the latest stretch of time that shows the load. Like any sample, it may be MaxSampleAge old.
func (a *Aggregator) lastSteadySum(m *membership, q Query) (sum Reading, known bool) {
	horizon := a.Now.Add(-a.Rules.MaxSampleAge - q.Window - a.Rules.Warmup)
	// A pod that is back from a long rest takes work from the others before it shows any.
	end := cmp.Or(m.firstReturn, a.Now)
	stretches := newTimeline(m).stretches(horizon, end)
	slices.Reverse(stretches)
	if len(m.newcomers) > 0 && a.grewLately(stretches) {
		// Newcomers are not filled in. The time before they came shows the load without them.
		stretches = stretches[1:]
	}
	for _, s := range stretches {
		if !a.Fresh(s.until) {
			continue
		}
		if sum, known := a.sumDuring(s, m, q); known {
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

// sumDuring is the work of the pods that are known to have served in a stretch, and of those that may have.
func (a *Aggregator) sumDuring(s stretch, m *membership, q Query) (sum Reading, known bool) {
	unseen, known := a.unseenWork(s, m, q)
	if !known {
		return Reading{}, false
	}
	if s.pods == 0 {
		// With no work either, the workload had not started, which says nothing of its load.
		return Reading{Value: unseen, At: s.until}, unseen > 0
	}
	sum, known = a.seenWork(s, m, q)
	sum.Value += unseen
	return sum, known
}

// seenWork is the mean of the pods that have samples in a stretch, times the number that served then.
func (a *Aggregator) seenWork(s stretch, m *membership, q Query) (sum Reading, known bool) {
	// For the warm-up, an exporter may still repeat its readings from before the stretch.
	during := attribution.Period{From: s.from.Add(a.Rules.Warmup), Until: s.until}
	if s.until == a.Now {
		during.Until = 0
	}
	pods := m.servingAt(s.until)
	readings := make([]Reading, len(pods))
	idle := 0
	for i, pod := range pods {
		readings[i] = a.servingPodIn(pod, q, during)
		if wasOutOfService(pod, &readings[i]) {
			readings[i] = omitted(gpu.FailingProbe) // its 0 must not stand for the pods with no value
			idle++
		}
	}
	served := tallyServed(pods, readings, q)
	if len(served.Values) == 0 {
		return Reading{Omitted: gpu.Settling}, false
	}

	working := max(s.pods-idle, 1)
	if areFull(readings, q) {
		working = s.pods + m.replacingAt(s.until)
	}
	return Reading{Value: gpu.Mean.Of(served.Values) * float64(working), At: served.Oldest, SteadyPods: s.pods}, true
}

func wasOutOfService(pod *cluster.Pod, reading *Reading) bool {
	hasFailedProbe := pod.UnreadySince != 0 && pod.UnreadySince < reading.At
	return hasFailedProbe && reading.Omitted == "" && reading.Value == 0
}

// unseenWork covers the pods that turned Ready after a stretch, while the adapter was not
// watching. They may have only failed a probe, so what they read in the stretch is added.
// It is not known if such a pod has no readings, unless it had only just started.
func (a *Aggregator) unseenWork(s stretch, m *membership, q Query) (work float64, known bool) {
	for _, pod := range m.joinedAfter(s.until) {
		if pod.Past != cluster.PastUnknown {
			continue
		}
		warm := a.WarmSince(pod)
		own := a.podIn(pod, q, attribution.Period{From: warm, Until: s.until})
		if own.Omitted == "" {
			work += own.Value
		} else if !a.Fresh(warm) {
			return 0, false
		}
	}
	return work, true
}
