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

// changes finds each scrape whose size differs from that of the scrape before.
func (r *record) changes() []history.Change {
	changes := []history.Change{}
	sizes := slices.DeleteFunc(slices.Clone(r.sizes), r.isUnseen)
	if len(sizes) == 0 {
		return changes
	}
	before := sizes[0]
	knownStamp := r.stampAt(before.At)
	for _, now := range sizes[1:] {
		stamp := r.stampAt(now.At)
		if stamp != 0 && stamp < knownStamp {
			continue // it is from a replica of the adapter that has not seen the last change yet
		}
		if now.Value != before.Value {
			change := history.Change{Time: now.At.Wall(), From: int(before.Value), To: int(now.Value), ByHPA: stamp > knownStamp}
			if change.ByHPA {
				change.Time = time.Unix(stamp, 0)
				change.Cause = r.cause(before.At, now.At)
				change.Limits = r.limitsAt(now.At)
			}
			changes = append(changes, change)
		}
		before, knownStamp = now, stamp
	}
	return changes
}

// isUnseen reports whether the controller had not looked at the HPA yet. Its size then reads 0, with no condition or change to say why.
func (r *record) isUnseen(size gpu.Sample) bool {
	return size.Value == 0 && len(r.limitsAt(size.At)) == 0 && r.stampAt(size.At) == 0
}

// stampAt is the HPA's time of its last change, in Unix seconds, or 0.
func (r *record) stampAt(when gpu.Time) int64 {
	if stamp, found := r.at(r.lastChange, when); found {
		return int64(stamp)
	}
	return 0
}

func (r *record) limitsAt(when gpu.Time) []string {
	return slices.Sorted(maps.Keys(r.countsAt(r.limits, when)))
}

// cause picks the metric that is highest against its target. It counts the pods
// in the scrape before the change, since the one after it has the new pods too.
func (r *record) cause(before, after gpu.Time) *history.Cause {
	var highest *history.Cause
	for _, m := range r.metrics {
		target, _ := r.at(m.target, after)
		value, found := r.at(m.valueAtChange, after)
		if !found {
			value, found = r.at(m.value, after)
		}
		if !found || highest != nil && value/target <= highest.Value/highest.Target {
			continue
		}
		highest = &history.Cause{Metric: m.name, Unit: m.unit, Value: value, Target: target, LeftOut: r.countsAt(m.omitted, before)}
		if counted, found := r.at(m.counted, before); found {
			highest.Counted = int(counted)
		}
	}
	return highest
}

func (r *record) spans(from, to gpu.Time) []history.Span {
	spans := slices.Concat(r.gaps(from, to), r.spansWhere(history.Span{Kind: history.AtMaximum}, r.isAtMaximum, nil))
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
	slices.SortStableFunc(spans, func(a, b history.Span) int { return a.From.Compare(b.From) })
	return append([]history.Span{}, spans...)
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
