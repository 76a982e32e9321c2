// Package sizing chooses the target and the behavior of an HPA on gpu_demand, and says why.
// docs/comparison.md has the measurements behind it.
package sizing

import (
	"time"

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

// Advise depends on nothing but the facts.
func Advise(Facts) Advice {
	return Advice{
		Target:   hpa.UsualTarget,
		Behavior: hpa.Behavior{Up: hpa.WithScaleDownWindow(0).Up, Down: hpa.Rules{Stabilization: 5 * time.Minute, Policies: []hpa.Policy{{Pods: 1, Period: time.Minute}}}},
		Why: Why{
			Target:    "A target of 70 leaves room for the load to rise by 40% while new pods start.",
			ScaleUp:   "It adds pods at once, because gpu_demand says how many are needed.",
			ScaleDown: "It waits 5 minutes and then removes one pod a minute, in case the load comes back.",
		},
	}
}
