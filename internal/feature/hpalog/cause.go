package hpalog

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// cause returns the metric that made the HPA's change, or nil if the record does not show which one did.
// before is the time of the last scrape without the change, and witness that of the scrape that knows most about it.
func (r *record) cause(change history.Change, before, witness gpu.Time) *history.Cause {
	causes := r.metricsAtChange(before, witness)
	switch {
	case len(causes) == 0:
		return nil
	case change.From == 0:
		return causeOfWake(causes)
	case change.To > change.From:
		return causeOfRise(change, causes)
	}
	// In a fall every metric asks for fewer pods, and the highest sets the size.
	if cause := highest(causes, ratioOf); ratioOf(cause) < 1 {
		return cause
	}
	return nil
}

// causeOfWake names no metric if every value is 0. That is no real reading: the HPA has divided by zero pods.
func causeOfWake(causes []*history.Cause) *history.Cause {
	if cause := highest(causes, ratioOf); cause.Value > 0 {
		return cause
	}
	return nil
}

func causeOfRise(change history.Change, causes []*history.Cause) *history.Cause {
	// The HPA went back to a size that it had asked for earlier, whatever the metrics say now.
	if slices.Contains(change.Limits, "ScaleDownStabilized") {
		return nil
	}
	causes = slices.DeleteFunc(causes, func(c *history.Cause) bool { return ratioOf(c) <= 1 })
	if len(causes) == 1 {
		return causes[0]
	}
	// An average over pods is multiplied by the pods that count, and other values by the size. The record does not say which a metric is.
	mostPodsAsked := func(c *history.Cause) float64 { return math.Ceil(ratioOf(c) * float64(max(change.From, c.Counted))) }
	fewestPodsAsked := func(c *history.Cause) float64 {
		return ratioOf(c) * float64(min(change.From, cmp.Or(c.Counted, change.From)))
	}
	causes = slices.DeleteFunc(causes, func(c *history.Cause) bool { return mostPodsAsked(c) < float64(change.To) })
	if len(causes) == 0 {
		return nil
	}
	cause := highest(causes, fewestPodsAsked)
	surelyAskedForEnough := math.Ceil(fewestPodsAsked(cause)) >= float64(change.To)
	if len(causes) == 1 || surelyAskedForEnough {
		return cause
	}
	return nil
}

func ratioOf(c *history.Cause) float64 { return c.Value / c.Target }

func highest(causes []*history.Cause, by func(*history.Cause) float64) *history.Cause {
	return slices.MaxFunc(causes, func(a, b *history.Cause) int { return cmp.Compare(by(a), by(b)) })
}

// metricsAtChange has only values that the HPA decided on, since a later one may rank the metrics in another order.
// It counts the pods in the scrape before the change, since the one after it has the new pods too.
func (r *record) metricsAtChange(before, witness gpu.Time) []*history.Cause {
	_, isFresh := r.sizeFound(witness)
	var causes []*history.Cause
	for _, m := range r.metrics {
		value, found := r.inScrape(m.valueAtChange, witness)
		if !found && isFresh {
			value, found = r.inScrape(m.value, witness)
		}
		target, _ := r.inScrape(m.target, witness)
		if !found || target <= 0 {
			continue
		}
		cause := &history.Cause{Metric: m.name, Unit: m.unit, Value: value, Target: target}
		if !r.isGap(before, witness) {
			counted, _ := r.inScrape(m.counted, before)
			cause.Counted = int(counted)
			cause.LeftOut = r.countsAt(m.omitted, before)
		}
		causes = append(causes, cause)
	}
	return causes
}
