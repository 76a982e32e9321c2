package rollup

import (
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// overloaded is the utilization from which a failed readiness probe is put down to load.
const overloaded = 50

// allTime is the period that leaves no sample out.
var allTime attribution.Period

// Pod reads one pod. If NeedsUtilization says so, the snapshot must also hold that signal.
func (a *Aggregator) Pod(pod *cluster.Pod, q Query) Reading {
	if q.Metric.Scope.Hardware() && !pod.HoldsDevice {
		return omitted(gpu.NoGPU)
	}
	if reason := a.whyNotServing(pod); reason != "" {
		return omitted(reason)
	}
	reading := a.servingPodIn(pod, q, allTime)
	isJustBack := a.isBackAfterLong(pod) && a.Fresh(pod.ReadySince)
	isWarmingUp := isJustBack || a.isNew(pod)
	if isWarmingUp && awaitsSamples(reading.Omitted) {
		reading.Omitted = gpu.WarmingUp
	}
	return reading
}

// servingPodIn reads the samples that show a pod's work, within a period. An unready pod gets no traffic,
// and its readings fall before those of the others have risen. So a failed probe in the window needs care.
func (a *Aggregator) servingPodIn(pod *cluster.Pod, q Query, within attribution.Period) Reading {
	reading := a.podIn(pod, q, a.ServingPeriod(pod).Within(within))
	switch {
	case reading.Omitted != "", !a.hasProbeInWindow(pod, reading.At, q.Window):
		return reading
	case a.isBackAfterLong(pod):
		return a.withoutIdleTime(pod, q, within, reading)
	default:
		return a.noLowerThanBeforeProbe(pod, q, within, reading)
	}
}

func (a *Aggregator) hasProbeInWindow(pod *cluster.Pod, end gpu.Time, width time.Duration) bool {
	return pod.UnreadySince != 0 && a.windowBeforeProbe(pod, end, width) >= 0
}

// windowBeforeProbe is the time from a window's start until the exporters showed a pod's last change of readiness.
func (a *Aggregator) windowBeforeProbe(pod *cluster.Pod, end gpu.Time, width time.Duration) time.Duration {
	lastChange := max(pod.UnreadySince, pod.ReadySince)
	return lastChange.Add(a.Rules.Warmup).Sub(end.Add(-width))
}

// isBackAfterLong reports whether a pod was unready for so long that what it read before is too old to use.
func (a *Aggregator) isBackAfterLong(pod *cluster.Pod) bool {
	return pod.UnreadySince != 0 && pod.ReadySince.Sub(pod.UnreadySince) > a.Rules.MaxSampleAge
}

func (a *Aggregator) noLowerThanBeforeProbe(pod *cluster.Pod, q Query, within attribution.Period, reading Reading) Reading {
	period := a.ServingPeriod(pod)
	if pod.Past == cluster.WasServing {
		// The end of its loading is unknown. Zeros from then do no harm here, since only a higher value is used.
		period = attribution.Period{From: a.WarmSince(pod)}
	}
	before := a.podIn(pod, q, period.Within(within).Within(attribution.Period{Until: pod.UnreadySince}))
	if before.Omitted == "" && before.Value > reading.Value {
		return before
	}
	// A pod that fails its probe just after loading has nothing from before, so its idle time would be all of its window.
	wasTooNew := before.Omitted != "" && pod.Past == cluster.WasLoading
	if wasTooNew && pod.State == cluster.Ready {
		return a.sinceReturn(pod, q, within)
	}
	return reading
}

// withoutIdleTime starts a pod's window anew if it did nothing while it was unready. One that stayed busy keeps it.
func (a *Aggregator) withoutIdleTime(pod *cluster.Pod, q Query, within attribution.Period, reading Reading) Reading {
	if within.Until != 0 && within.Until <= pod.ReadySince {
		return reading // it was not back yet
	}
	latest := q
	latest.Window = a.Rules.Warmup
	atReturn := a.podIn(pod, latest, attribution.Period{From: pod.UnreadySince, Until: pod.ReadySince})
	if atReturn.Omitted != "" || atReturn.Value > 0 {
		return reading
	}
	return a.sinceReturn(pod, q, within)
}

func (a *Aggregator) sinceReturn(pod *cluster.Pod, q Query, within attribution.Period) Reading {
	reading := a.podIn(pod, q, within.Within(attribution.Period{From: pod.ReadySince.Add(a.Rules.Warmup)}))
	reading.hasSeries = true
	return reading
}

// podIn reads a pod's samples of one period, whatever its state is.
func (a *Aggregator) podIn(pod *cluster.Pod, q Query, period attribution.Period) Reading {
	scope := attribution.PodScope{Pod: pod, Container: q.Container, Period: period}
	hasSeries := false
	find := func(signal gpu.Signal) attribution.Found {
		found := a.Offered.Find(&a.View, scope, signal)
		hasSeries = hasSeries || found.Absent == ""
		return refuseFalseZeros(found, q.Window)
	}
	reading := a.compute(q, object{find: find, pod: pod, until: period.Until})
	reading.hasSeries = hasSeries
	return reading
}

// RunsLLM reports whether a pod runs an LLM server, as gpu_demand would judge it.
func (a *Aggregator) RunsLLM(pod *cluster.Pod) bool {
	scope := attribution.PodScope{Pod: pod, Period: a.ServingPeriod(pod)}
	find := func(signal gpu.Signal) attribution.Found { return a.View.Pod(scope, signal) }
	return a.Offered.RunsLLM(&a.View, offered.Pod{Pod: pod, Find: find})
}

func (a *Aggregator) whyNotServing(pod *cluster.Pod) gpu.Reason {
	switch pod.State {
	case cluster.Ready:
		return ""
	case cluster.Terminating:
		return gpu.Terminating
	case cluster.Loading:
		return gpu.NotReady
	case cluster.FailingProbe:
		if a.isOverloaded(pod) {
			return ""
		}
		return gpu.FailingProbe
	default:
		return gpu.NotRunning
	}
}

// NeedsUtilization reports whether a pod's utilization decides if it is served, whatever the metric.
func NeedsUtilization(pod *cluster.Pod) bool {
	return pod.State == cluster.FailingProbe && pod.HoldsDevice
}

// isOverloaded goes by the GPU. With no exporter, it goes by whether the server still holds requests.
func (a *Aggregator) isOverloaded(pod *cluster.Pod) bool {
	if !NeedsUtilization(pod) {
		return false
	}
	latest := func(signal gpu.Signal) measure.Reading {
		found := a.View.Pod(attribution.PodScope{Pod: pod, Period: a.ServingPeriod(pod)}, signal)
		return measure.Read(found, 0, window.Last, gpu.Mean)
	}
	if utilization := latest(gpu.Utilization); utilization.Omitted == "" {
		return utilization.Value >= overloaded
	}
	return latest(gpu.Running).Value > 0 || latest(gpu.Waiting).Value > 0
}

// isNew reports whether a pod has not yet had the time to get a value.
func (a *Aggregator) isNew(pod *cluster.Pod) bool { return a.Fresh(a.ServingPeriod(pod).From) }

// awaitsSamples reports whether more scrapes are all that a new pod needs for a true value.
func awaitsSamples(reason gpu.Reason) bool {
	return reason == gpu.TooFewSamples || reason == gpu.NoSeries || reason == gpu.NoServerSeries
}

// refuseFalseZeros refuses the zeros of an exporter that cannot see the pods' processes.
func refuseFalseZeros(found attribution.Found, width time.Duration) attribution.Found {
	for i := range found.Tracks {
		if IsFalseZero(&found.Tracks[i], width) {
			found.Tracks = slices.Clone(found.Tracks)
			found.Tracks[i].Silence(gpu.BlindShares)
		}
	}
	return found
}

// IsFalseZero reports whether every pod on a card read 0 through the window, while the card itself was busy.
func IsFalseZero(t *attribution.Track, width time.Duration) bool {
	if t.Card == nil || !t.Usable() {
		return false
	}
	from := window.Tail(t.Samples, width)[0].At
	total := window.Since(t.Card.Total, from)
	if t.Card.LastActive >= from || len(total) == 0 {
		return false
	}
	return window.Mean.Of(total, width) >= t.Card.BusyFrom
}
