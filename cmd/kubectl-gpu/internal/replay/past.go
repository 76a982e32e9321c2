package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// shortestPast is the least that shows an HPA at work.
const shortestPast = 5 * time.Minute

// past is what Prometheus has recorded of the workload.
type past struct {
	*recorded.Past
	catalog *dialect.Catalog
	// asked is how much history the user wanted.
	asked time.Duration
	// firstTokens count no request if the servers do not time them.
	firstTokens rollup.Outcomes
}

func (o *options) readPast(ctx context.Context) (*past, error) {
	o.backend.Timeout = cmp.Or(o.backend.Timeout, 2*time.Minute)
	setup, err := o.backend.Load()
	if err != nil {
		return nil, err
	}
	backend, hasPast := setup.Backend.(recorded.Backend)
	if !hasPast {
		return nil, errors.New("this backend keeps no history")
	}
	workload := recorded.Workload{Namespace: o.workload.Namespace, Kind: o.workload.Kind, Name: o.workload.Name, Template: o.template}
	if o.flags.Changed("capacity") {
		workload.MaxBatch = o.capacity
	}
	p := &past{catalog: setup.Catalog, asked: time.Duration(o.since)}
	now := time.Now()
	p.Past, err = recorded.Read(ctx, backend, setup.Catalog, workload, now.Add(-max(shortestPast, time.Duration(o.since))), now)
	if errors.Is(err, recorded.ErrNoSeries) {
		const message = "%w for the pods of %s in namespace %s in the last %s: check the name and -n, or run kubectl gpu doctor"
		return nil, fmt.Errorf(message, err, o.workload, o.workload.Namespace, &o.since)
	}
	if err == nil {
		p.trim()
		if err := p.check(); err != nil {
			return nil, err
		}
		p.firstTokens, err = recorded.FirstTokens(ctx, backend, setup.Catalog, workload, p.Past, o.terms.Goals.FirstToken)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, querier.FaultOf(err).NextStep())
	}
	return p, nil
}

// trim drops the time before the first pod and after the last, when the workload or its record did not exist.
// The steps in which it began and ended go too, since they are recorded only in part.
func (p *past) trim() {
	hasPods := func(s recorded.Step) bool { return s.Pods > 0 }
	if first := slices.IndexFunc(p.Steps, hasPods); first > 0 {
		p.Steps, p.From = p.Steps[first+1:], p.From.Add(time.Duration(first+1)*p.Step)
	}
	end := len(p.Steps)
	for end > 0 && !hasPods(p.Steps[end-1]) {
		end--
	}
	if end < len(p.Steps) {
		p.Steps = p.Steps[:max(0, end-1)]
	}
}

func (p *past) check() error {
	if span := p.Until().Sub(p.From); span < shortestPast {
		return fmt.Errorf("the history spans %s, and a replay needs %s", span, shortestPast)
	}
	if !slices.ContainsFunc(p.Steps, func(s recorded.Step) bool { return s.Pods > 0 && !s.IsUnknown }) {
		return errors.New("the pods ran, but no series shows their load: an LLM server needs its own metrics in Prometheus, since its GPU reads 100% with a single request")
	}
	return nil
}

// each returns one figure of each step.
func (p *past) each(figure func(recorded.Step) float64) []float64 {
	values := make([]float64, len(p.Steps))
	for i, step := range p.Steps {
		values[i] = figure(step)
	}
	return values
}

func podsThatRan(s recorded.Step) float64 { return s.Pods }
func lowLoad(s recorded.Step) float64     { return s.Load.Low }
func highLoad(s recorded.Step) float64    { return s.Load.High }

// isGap is true of a step with no record. An outage of Prometheus looks the same as a workload with no pods, so no comparison counts it.
func isGap(s recorded.Step) bool { return s.Pods == 0 }

// recordedPart is under 1 if less than one pod ran, since a gap then took up the rest of the step.
func recordedPart(s recorded.Step) float64 { return min(1, s.Pods) }

func (p *past) recordedHours() float64 {
	return trace.Mean(p.each(recordedPart)) * p.Until().Sub(p.From).Hours()
}

// outsideGaps takes one value for each step, and drops those of the gaps.
func (p *past) outsideGaps(values []float64) (kept []float64) {
	for i, step := range p.Steps {
		if !isGap(step) {
			kept = append(kept, values[i])
		}
	}
	return kept
}

func (p *past) mean(figure func(recorded.Step) float64) float64 {
	return trace.Mean(p.outsideGaps(p.each(figure)))
}

func (p *past) timeInGaps() (total time.Duration) {
	for _, step := range p.Steps {
		if isGap(step) {
			total += p.Step
		}
	}
	return total
}

// podHoursOutsideGaps takes the simulated pods of each moment, and the pod-hours of the whole simulation.
func (p *past) podHoursOutsideGaps(pods []float64, podHours float64) float64 {
	for i, podsInStep := range condense(pods, len(p.Steps), trace.Mean) {
		podHours -= (1 - recordedPart(p.Steps[i])) * podsInStep * p.Step.Hours()
	}
	return podHours
}

// bridged returns one bound of each step's load. A gap keeps the load from before it, so that its end is no burst.
func (p *past) bridged(load func(recorded.Step) float64) []float64 {
	loads := p.each(load)
	for i, step := range p.Steps {
		if isGap(step) {
			// It looks two steps back, since the one in which the gap began is recorded only in part.
			loads[i] = slices.Max(loads[max(0, i-2) : i+1])
		}
	}
	return loads
}

// trace holds one bound of the load through each step.
func (p *past) trace(load func(recorded.Step) float64) *trace.Trace {
	t := &trace.Trace{}
	loads := p.bridged(load)
	for i, step := range p.Steps {
		for range int(p.Step.Seconds()) {
			t.Load = append(t.Load, loads[i])
			t.LowerBound = append(t.LowerBound, step.IsSaturated || isGap(step))
		}
	}
	return t
}

// podsAtPeak is how many the busiest step needs at the usual target.
func (p *past) podsAtPeak(load func(recorded.Step) float64) int {
	return int(math.Ceil(slices.Max(p.each(load)) / hpa.UsualLoad))
}

// adopt takes from the past what the user has not set.
func (o *options) adopt(p *past) {
	o.terms.HasSmallRequests = p.HasSmallRequests
	if p.GPUsPerPod > 0 && !o.flags.Changed("gpus-per-pod") {
		o.gpus = p.GPUsPerPod
	}
	if p.Batch.Low > 0 && !o.flags.Changed("capacity") {
		o.capacity = max(2, int(p.Batch.Low))
		o.guessesCapacity = p.Batch.Low != p.Batch.High
	}
	switch {
	case o.present.exists(): // its bounds have been taken
	case o.meanPods > 0: // the past says nothing of another load's size
		o.takeBounds(1, o.terms.Max)
	default:
		mostThatRan := int(math.Ceil(slices.Max(p.each(podsThatRan))))
		o.takeBounds(1, 2*max(mostThatRan, p.podsAtPeak(highLoad)))
	}
}
