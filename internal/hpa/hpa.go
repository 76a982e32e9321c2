// Package hpa models the arithmetic of Kubernetes' HorizontalPodAutoscaler. The
// end-to-end tests hold it to the real controller.
package hpa

import (
	"math"
	"slices"
	"time"
)

// DefaultTolerance is how far from its target a metric may be before anything changes.
const DefaultTolerance = 0.1

// Tolerance may differ by direction.
type Tolerance struct{ Down, Up float64 }

// Stock is the tolerance of an HPA that sets none.
func Stock() Tolerance { return Tolerance{DefaultTolerance, DefaultTolerance} }

// Within reports whether a ratio of value to target changes nothing.
func (t Tolerance) Within(ratio float64) bool { return ratio >= 1-t.Down && ratio <= 1+t.Up }

// CanRise reports whether a metric that stops at 100 can get far enough over a target to scale up.
func (t Tolerance) CanRise(target float64) bool { return 100/target > 1+t.Up }

// Pods is what the controller sees for a metric of type Pods.
type Pods struct {
	Replicas int
	// Values must not be empty.
	Values []float64
	// Missing pods run but have no value; Pending ones do not run yet.
	Missing, Pending int
}

// Proposal is a replica count and how it came about.
type Proposal struct {
	Replicas int
	// Mean is that of the values, and Ratio that over the target.
	Mean, Ratio float64
	// Filled pods were counted at Fill, which gave the Adjusted ratio.
	Filled         int
	Fill, Adjusted float64
	// Held is set if the ratio was too near 1, or the filling put its direction in doubt.
	Held bool
}

// Propose computes one metric's wish, before limits and stabilization.
func (p Pods) Propose(target float64, tolerance Tolerance) Proposal {
	// The controller works in whole milli-units.
	var total int64
	for _, value := range p.Values {
		total += int64(math.Round(value * 1000))
	}
	milliTarget := math.Round(target * 1000)
	ratio := func(pods int) float64 { return float64(total/int64(pods)) / milliTarget }

	result := Proposal{Ratio: ratio(len(p.Values))}
	result.Mean = result.Ratio * target
	switch {
	case result.Ratio > 1:
		result.Filled = p.Missing + p.Pending
	case result.Ratio < 1:
		result.Filled, result.Fill = p.Missing, target
		total += int64(p.Missing) * int64(milliTarget)
	}
	pods := len(p.Values) + result.Filled
	result.Adjusted = ratio(pods)
	result.Replicas = int(math.Ceil(result.Adjusted * float64(pods)))

	wrongWay := result.Adjusted < 1 && result.Replicas > p.Replicas || result.Adjusted > 1 && result.Replicas < p.Replicas
	filling := p.Missing > 0 || result.Filled > 0
	if tolerance.Within(result.Adjusted) || filling && (wrongWay || (result.Ratio < 1) != (result.Adjusted < 1)) {
		result.Replicas, result.Held = p.Replicas, true
	}
	return result
}

// Controller applies the limits of an HPA that has no "behavior".
type Controller struct {
	Min, Max int
	recent   []wish
}

type wish struct {
	at       time.Duration
	replicas int
}

// stabilization is how long the highest wish holds.
const stabilization = 5 * time.Minute

// Decide returns the next size. Time is counted from any fixed start.
func (c *Controller) Decide(now time.Duration, current, proposed int) int {
	if c.recent == nil {
		c.recent = []wish{{now, current}}
	}
	c.recent = append(slices.DeleteFunc(c.recent, func(w wish) bool { return now-w.at > stabilization }), wish{now, proposed})
	for _, w := range c.recent {
		proposed = max(proposed, w.replicas)
	}
	return max(c.Min, min(proposed, c.Max, max(2*current, 4)))
}
