// Package sizing chooses the target and the behavior of an HPA on gpu_demand, and says why.
// docs/comparison.md has the measurements behind it.
package sizing

import (
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
)

// Facts are what is known about a workload. The zero value knows nothing.
type Facts struct {
	// StartTime is how long a new pod takes to become Ready, or 0 if that is unknown.
	StartTime time.Duration
	// Load is the recent total load in busy pods, oldest first, with one value for each Step. It may be empty.
	Load []float64
	Step time.Duration
	// HasGoals is set if the metric has a ttft or a tpot option.
	HasGoals bool
	// HasTokenTime is set if one of those is tpot.
	HasTokenTime bool
	// HasTolerance is set if the cluster lets an HPA have a tolerance of its own.
	HasTolerance bool
}

// Advice is how to set the HPA.
type Advice struct {
	// Target is in percent.
	Target float64
	// Behavior is complete in both directions.
	Behavior hpa.Behavior
	// Tolerance is nil if the cluster's own will do.
	Tolerance *hpa.Tolerance
	Why       Why
}

// Why has one sentence for each choice. Tolerance is empty if none is set.
type Why struct{ Target, ScaleUp, ScaleDown, Tolerance string }

const (
	// An HPA acts at its target plus its tolerance. Both of these hot targets act at a load of just under 90%.
	hotTarget, hotTargetWithStockTolerance = 85, 80
	hotTolerance                           = 0.05
	// smoothWindow is how long pods stay after a smooth load has fallen.
	smoothWindow = 2 * time.Minute
	// tenfold, in percent, is the most that gpu_demand asks for in one step.
	tenfold = 900
)

// Advise depends on nothing but the facts.
func Advise(f Facts) Advice {
	advice := usual()
	if f.StartTime > 0 {
		advice.growAtOnce(f.StartTime)
	}
	surprise, isKnown := f.surprise()
	switch {
	case !isKnown:
	case surprise > mostSurprise:
		advice.Why.ScaleDown = fmt.Sprintf("%.1f%% of the recent load came faster than pods start, so it waits 5 minutes and then removes one pod a minute.", 100*surprise)
	default:
		advice.shrinkSoon()
		advice.runAsHotAsGoalsAllow(f)
	}
	return advice
}

// usual is safe for any traffic.
func usual() Advice {
	behavior := *hpa.WithScaleDownWindow(5 * time.Minute)
	behavior.Down.Policies = []hpa.Policy{{Pods: 1, Period: time.Minute}}
	return Advice{
		Target:   hpa.UsualTarget,
		Behavior: behavior,
		Why: Why{
			Target:    "A target of 70 leaves room for the load to rise by 40% while new pods start.",
			ScaleUp:   "It adds pods at once, because gpu_demand says how many are needed.",
			ScaleDown: "It waits 5 minutes and then removes one pod a minute, in case the load comes back.",
		},
	}
}

// growAtOnce lifts the HPA's limit of doubling, which delays the last pods of a large step by half a minute.
func (a *Advice) growAtOnce(start time.Duration) {
	const period = 15 * time.Second
	a.Behavior.Up.Policies = []hpa.Policy{{Percent: tenfold, Period: period}}
	a.Why.ScaleUp = fmt.Sprintf("Pods take %s to start, so it asks for all that are needed at once, up to ten times as many.", model.Duration(start.Round(time.Second)))
}

func (a *Advice) shrinkSoon() {
	a.Behavior.Down = hpa.WithScaleDownWindow(smoothWindow).Down
	a.Why.ScaleDown = "The recent load rose no faster than pods start, so it removes spare pods after 2 minutes."
}

// runAsHotAsGoalsAllow is for a smooth load. A hot pod is slower, so a goal must say how slow is too slow.
func (a *Advice) runAsHotAsGoalsAllow(f Facts) {
	switch {
	case !f.HasGoals:
		a.Why.Target = "The load is smooth, but the target stays at 70, because no latency goal says how hot a pod may run."
		return
	case f.HasTokenTime:
		a.Why.Target = "The load is smooth, but the target stays at 70, because tpot is a mean, and hotter pods make many requests slower than it."
		return
	case f.HasTolerance:
		a.Target = hotTarget
		a.Tolerance = &hpa.Tolerance{Down: hotTolerance, Up: hotTolerance}
		a.Why.Tolerance = "With a tolerance of 5%, it adds pods at a load of 89%, where the usual one would wait until 94%."
	default:
		a.Target = hotTargetWithStockTolerance
	}
	a.Why.Target = fmt.Sprintf("The load is smooth and a goal guards the first token, so pods can run at a target of %g.", a.Target)
}
