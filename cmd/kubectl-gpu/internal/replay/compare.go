package replay

import (
	"context"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/sizing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// comparison sets the recommendation against what really happened.
type comparison struct {
	Namespace string    `json:"namespace"`
	Workload  string    `json:"workload"`
	From      time.Time `json:"from"`
	Until     time.Time `json:"until"`
	// GapSeconds is the time between them with no record. The pods, GPU-hours, costs and load leave it out.
	GapSeconds float64 `json:"gapSeconds,omitempty"`
	// Load is the mean, in busy pods. WhyRange says why it is only bounded, if it is.
	Load     recorded.Range `json:"load"`
	WhyRange string         `json:"whyRange,omitempty"`
	// Goal is the limit on the wait for a first token.
	Goal     string `json:"goal"`
	Happened run    `json:"happened"`
	// Present is nil if the workload has no autoscaler.
	Present *modelCheck `json:"present,omitempty"`
	Ours    run         `json:"ours"`
	// SavedGPUHours are negative if ours would have run more pods.
	SavedGPUHours recorded.Range  `json:"savedGPUHours"`
	Saved         *recorded.Range `json:"saved,omitempty"`
	// Overload is nil unless the pods were often full. The simulated runs are then at their best.
	Overload *overload `json:"overload,omitempty"`
	// LowerMinimum is nil unless one would save more.
	LowerMinimum *lowerMinimum `json:"lowerMinimum,omitempty"`

	past *past
	// notes are what the user must know before applying the HPA.
	notes []string
}

// run is one way to run the workload. Its figures are ranges, since the load may be one.
type run struct {
	Pods     recorded.Range  `json:"meanPods"`
	GPUHours recorded.Range  `json:"gpuHours"`
	Cost     *recorded.Range `json:"cost,omitempty"`
	// WithinGoalPercent is nil if no request was timed.
	WithinGoalPercent *recorded.Range `json:"withinGoalPercent,omitempty"`

	// pods are those of each moment, at the high end of the load.
	pods []float64
}

// modelCheck is the present autoscaler in the simulation. The closer it lands to what happened, the more the simulation can be trusted.
type modelCheck struct {
	Name string `json:"name"`
	// Simulated is nil if the autoscaler cannot be modelled. WhyNot then says why.
	Simulated *run   `json:"simulated,omitempty"`
	WhyNot    string `json:"whyNot,omitempty"`
	// OffPercent is how much its GPU-hours exceed the real ones, and OffPods the mean distance between the two sizes at the high end of the load.
	OffPercent *recorded.Range `json:"offPercent,omitempty"`
	OffPods    *float64        `json:"offPods,omitempty"`
	// OffGoalPoints is the gap between its percentage within the goal and the real one. It is nil if either is unknown.
	OffGoalPoints *float64 `json:"offGoalPoints,omitempty"`
}

func between(a, b float64) recorded.Range { return recorded.Range{Low: min(a, b), High: max(a, b)} }

func times(r recorded.Range, factor float64) recorded.Range {
	return between(r.Low*factor, r.High*factor)
}

// takeGoals judges requests by the present autoscaler's goal for the first token, or else by --late-after.
func (o *options) takeGoals() {
	metric, _ := gpu.LookupMetric(gpu.DemandMetric)
	goals := o.goalOptions()
	if query, err := rollup.ParseQuery(metric, labels.SelectorFromSet(goals), timing.Default()); err == nil {
		o.goals, o.goalQuery = goals, query
	}
	o.terms.Goals.FirstToken = o.terms.LateAfter
	if o.goalQuery.FirstTokenTime > 0 && !o.flags.Changed("late-after") {
		o.terms.Goals.FirstToken = o.goalQuery.FirstTokenTime
	}
}

// playAdvice plays the HPA that "kubectl gpu autoscale" would write. While too much work is late, it tries lower targets.
func (o *options) playAdvice(ctx context.Context, scenario *replay.Scenario, p *past) ([]replay.Result, error) {
	o.advice = new(sizing.Advise(sizing.Facts{
		StartTime:    o.terms.ColdStart,
		Load:         p.bridged(highLoad),
		Step:         p.Step,
		HasGoals:     len(o.goalQuery.LatencyGoals()) > 0,
		HasTokenTime: o.goalQuery.TokenTime > 0,
	}))
	if o.guessesColdStart() {
		o.advice.Why.ScaleUp = "GPU pods are usually slow to start, so it asks for all that are needed at once."
	}
	policy := replay.Policy{
		Metric: gpu.DemandMetric, Window: timing.Default().Window, Target: o.advice.Target,
		FirstTokenTime: o.goalQuery.FirstTokenTime, TokenTime: o.goalQuery.TokenTime,
		Behavior: &o.advice.Behavior, Tolerance: o.advice.Tolerance,
	}
	results := []replay.Result{scenario.Run(policy)}
	for _, target := range slices.Backward(replay.Targets(gpu.DemandMetric)) {
		if target < policy.Target && results[len(results)-1].Late > o.maxLate/100 && ctx.Err() == nil {
			policy.Target = target
			results = append(results, scenario.Run(policy))
		}
	}
	return results, ctx.Err()
}

// compare plays the recommendation and the present autoscaler at both ends of the load.
func (o *options) compare(high *replay.Scenario, p *past, best replay.Result) (*comparison, error) {
	c := &comparison{
		Namespace: o.workload.Namespace, Workload: o.workload.String(),
		From: p.From, Until: p.Until(), Goal: o.terms.Goals.FirstToken.String(), past: p,
		Load:       between(p.mean(highLoad), p.mean(highLoad)),
		GapSeconds: p.timeInGaps().Seconds(),
		Happened:   o.whatHappened(p),
	}
	scenarios, ours := []*replay.Scenario{high}, []replay.Result{best}
	if p.WhyRange != "" {
		terms := o.terms
		if o.guessesCapacity {
			terms.Server.MaxBatch = int(p.Batch.High)
		}
		low, err := replay.NewScenario(p.trace(lowLoad), terms, 0)
		if err != nil {
			return nil, err
		}
		c.Load.Low, c.WhyRange = p.mean(lowLoad), p.WhyRange
		scenarios, ours = append(scenarios, low), append(ours, low.Run(best.Policy))
	}
	c.Ours = o.runOf(p, ours)
	c.SavedGPUHours = c.savedBy(c.Ours)
	c.Saved = o.costOf(c.SavedGPUHours)
	if o.present.exists() {
		c.Present = o.checkModel(scenarios, p, c.Happened)
	}
	c.Overload = o.overloadOf(p)
	c.LowerMinimum = o.tryLowerMinimum(scenarios, best, c)
	c.notes = o.notesOn(p)
	return c, nil
}

// savedBy is in GPU-hours, against what happened.
func (c *comparison) savedBy(r run) recorded.Range {
	spent := c.Happened.GPUHours.Low
	return between(spent-r.GPUHours.High, spent-r.GPUHours.Low)
}

func (o *options) costOf(gpuHours recorded.Range) *recorded.Range {
	if o.price == 0 {
		return nil
	}
	return new(times(gpuHours, o.price))
}

func (o *options) runWith(p *past, podHours recorded.Range) run {
	r := run{Pods: times(podHours, 1/p.recordedHours()), GPUHours: times(podHours, float64(o.gpus))}
	r.Cost = o.costOf(r.GPUHours)
	return r
}

func (o *options) whatHappened(p *past) run {
	r := o.runWith(p, between(p.PodHours(), p.PodHours()))
	r.pods = p.each(podsThatRan)
	if p.firstTokens.All() > 0 {
		atLeast, atMost, _ := p.firstTokens.Percents()
		r.WithinGoalPercent = new(between(atLeast, atMost))
	}
	return r
}

// runOf takes the result at the high end of the load, and then the one at the low end, if that differs.
func (o *options) runOf(p *past, results []replay.Result) run {
	high, low := results[0], results[len(results)-1]
	podHours := func(result replay.Result) float64 { return p.podHoursOutsideGaps(podsOf(result), result.PodHours) }
	r := o.runWith(p, between(podHours(low), podHours(high)))
	if high.Judged.Requests > 0 {
		r.WithinGoalPercent = new(between(100*low.Judged.Attainment(), 100*high.Judged.Attainment()))
	}
	r.pods = podsOf(high)
	return r
}

func podsOf(result replay.Result) (pods []float64) {
	for _, point := range result.Timeline {
		pods = append(pods, float64(point.Replicas))
	}
	return pods
}

func (o *options) checkModel(scenarios []*replay.Scenario, p *past, happened run) *modelCheck {
	check := &modelCheck{Name: o.present.String()}
	policy, err := o.presentPolicy(p.catalog)
	if err != nil {
		check.WhyNot = err.Error()
		return check
	}
	var results []replay.Result
	for _, scenario := range scenarios {
		asItWas := *scenario
		asItWas.Min, asItWas.Max = o.present.bounds()
		asItWas.FirstSize = int(math.Ceil(p.Steps[0].Pods))
		results = append(results, asItWas.Run(policy))
	}
	check.Simulated = new(o.runOf(p, results))
	off := func(gpuHours float64) float64 { return 100 * (gpuHours/happened.GPUHours.Low - 1) }
	check.OffPercent = new(between(off(check.Simulated.GPUHours.Low), off(check.Simulated.GPUHours.High)))
	if actual, simulated := happened.WithinGoalPercent, check.Simulated.WithinGoalPercent; actual != nil && simulated != nil {
		check.OffGoalPoints = new(max(0, simulated.Low-actual.High, actual.Low-simulated.High))
	}
	distances := condense(check.Simulated.pods, len(happened.pods), trace.Mean)
	for i := range distances {
		distances[i] = math.Abs(distances[i] - happened.pods[i])
	}
	check.OffPods = new(trace.Mean(p.outsideGaps(distances)))
	return check
}
