package hpalog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func (r *record) limitsAt(when gpu.Time) []string {
	return slices.Sorted(maps.Keys(r.countsAt(r.limits, when)))
}

// spans finds the times in which the HPA could not follow the load.
func (r *record) spans() []history.Span {
	spans := r.spansWhere(history.Span{Kind: history.AtMaximum}, r.isAtMaximum, nil)
	for _, m := range r.metrics {
		lacksValue := func(scrape gpu.Sample) bool {
			return r.has(m.target, scrape.At) && !r.has(m.value, scrape.At) && !r.isAsleep(scrape)
		}
		why := func(when gpu.Time) []string {
			if reasons := r.countsAt(m.omitted, when); len(reasons) > 0 {
				return slices.Collect(maps.Keys(reasons))
			}
			return slices.DeleteFunc(r.limitsAt(when), hpa.IsOnlyALimit)
		}
		withoutValue := r.spansWhere(history.Span{Kind: history.NoValue, Metric: m.name}, lacksValue, why)
		spans = append(spans, slices.DeleteFunc(withoutValue, r.isOneScrape)...)
	}
	return spans
}

// isOneScrape reports whether a span is too short to matter. Every new HPA lacks a value for that long.
func (r *record) isOneScrape(span history.Span) bool {
	return span.To.Sub(span.From) < r.interval*3/2
}

// isAsleep reports whether the workload had no pods, and some metric that could wake it had a value.
func (r *record) isAsleep(size gpu.Sample) bool {
	couldWake := func(m *metricRecord) bool { return m.name != wire.ForecastMetric && r.has(m.value, size.At) }
	return size.Value == 0 && slices.ContainsFunc(r.metrics, couldWake)
}

// isAtMaximum leaves out a workload that has only one size while it is awake.
func (r *record) isAtMaximum(size gpu.Sample) bool {
	minimum, _ := r.at(r.minimum, size.At)
	maximum, found := r.at(r.maximum, size.At)
	return found && size.Value >= maximum && maximum > max(1, minimum)
}

// isGap allows for a few lost scrapes.
func (r *record) isGap(from, to gpu.Time) bool {
	return to.Sub(from) > 4*cmp.Or(r.interval, time.Minute)
}

func (r *record) gaps(from, to gpu.Time) []history.Span {
	var gaps []history.Span
	for _, scrape := range append(slices.Clip(r.sizes), gpu.Sample{At: to}) {
		if r.isGap(from, scrape.At) {
			gaps = append(gaps, history.Span{Kind: history.NotRecorded, From: from.Wall(), To: scrape.At.Wall()})
		}
		from = scrape.At
	}
	return gaps
}

// spansWhere joins the scrapes that pass a test. A span ends at the first scrape that fails it, or before a gap.
func (r *record) spansWhere(like history.Span, passes func(gpu.Sample) bool, why func(gpu.Time) []string) []history.Span {
	var spans []history.Span
	var open *history.Span
	for _, scrape := range r.sizes {
		if open != nil && r.isGap(gpu.At(open.To), scrape.At) {
			open = nil
		}
		if open != nil {
			open.To = scrape.At.Wall()
		}
		if !passes(scrape) {
			open = nil
			continue
		}
		if open == nil {
			like.From, like.To = scrape.At.Wall(), scrape.At.Wall()
			spans = append(spans, like)
			open = &spans[len(spans)-1]
		}
		if why != nil {
			open.Reasons = slices.Compact(slices.Sorted(slices.Values(append(open.Reasons, why(scrape.At)...))))
		}
	}
	return spans
}
