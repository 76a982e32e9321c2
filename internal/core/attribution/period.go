package attribution

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Period says which samples count. In the zero Period all do.
type Period struct {
	// From is the first instant that counts. Until, if set, is the first that no longer does.
	From, Until gpu.Time

	// Samples that repeat the last reading before ready do not count until repeatsEnd.
	ready, repeatsEnd gpu.Time
}

// rounding is added to Kubernetes' times, which it rounds down to the second.
const rounding = time.Second

// WarmSince is when the exporter must have learned of a pod's start.
func (v *View) WarmSince(pod *cluster.Pod) gpu.Time {
	return pod.Started.Add(v.Rules.Warmup + rounding)
}

// ServingPeriod is the time in which a pod's samples show its work: after its
// loading, and after the exporter can have learned of its start.
func (v *View) ServingPeriod(pod *cluster.Pod) Period {
	ready := ServingSince(pod).Add(rounding)
	period := Period{From: max(ready, v.WarmSince(pod))}
	if pod.Past != cluster.WasServing {
		period.ready = ready
		period.repeatsEnd = ready.Add(v.Rules.Warmup)
	}
	return period
}

// ServingSince also knows a pod that a program built by hand, with ReadySince alone.
func ServingSince(pod *cluster.Pod) gpu.Time {
	if pod.ServingSince == 0 {
		return pod.ReadySince
	}
	return pod.ServingSince
}

// Within narrows a period to the samples that also count in another.
func (p Period) Within(other Period) Period {
	p.From = max(p.From, other.From)
	p.Until = min(cmp.Or(p.Until, other.Until), cmp.Or(other.Until, p.Until)) // 0 means no end
	return p
}

// covers reports whether a series has any sample in the period.
func (p Period) covers(span samples.Span) bool {
	return span.Last >= p.From && (p.Until == 0 || span.First < p.Until)
}

// samplesOf returns the samples of a series that count.
func (p Period) samplesOf(s *samples.Series, source *dialect.Source) samples.Packed {
	held := s.Samples.Since(p.From)
	if p.Until != 0 {
		held = held.Before(p.Until)
	}
	if source.Counter {
		return held
	}
	if held.Len() == 0 || held.Index(0).At >= p.repeatsEnd {
		return held
	}
	return p.skipRepeats(held, p.loadingReadings(s, source))
}

// loadingReadings returns the values that a series may still repeat from before Ready.
func (p Period) loadingReadings(s *samples.Series, source *dialect.Source) []float64 {
	var values []float64
	if loading := s.Samples.Before(p.ready); loading.Len() > 0 {
		values = append(values, loading.Newest().Value)
	}
	if source.Scope.Hardware() {
		values = append(values, 0) // the exporter may have seen the idle GPU after the last scrape before Ready
	}
	return values
}

// skipRepeats drops the first samples after Ready if they only repeat a reading
// from before it. An exporter that looks every 30 s and is scraped every 15 s can
// report the idle GPU of a loading pod twice more.
func (p Period) skipRepeats(held samples.Packed, old []float64) samples.Packed {
	for held.Len() > 0 && held.Index(0).At < p.repeatsEnd && slices.Contains(old, held.Index(0).Value) {
		held = held.Slice(1, held.Len())
	}
	return held
}
