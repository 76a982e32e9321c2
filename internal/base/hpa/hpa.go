// Package hpa models the arithmetic of Kubernetes' HorizontalPodAutoscaler. The
// end-to-end tests hold it to the real controller.
package hpa

import "math"

// DefaultTolerance is how far from its target a metric may be before anything changes.
const DefaultTolerance = 0.1

// Tolerance may differ by direction.
type Tolerance struct{ Down, Up float64 }

// Stock is the tolerance of an HPA that sets none.
func Stock() Tolerance { return Tolerance{DefaultTolerance, DefaultTolerance} }

// Within reports whether a ratio of value to target changes nothing.
func (t Tolerance) Within(ratio float64) bool { return ratio >= 1-t.Down && ratio <= 1+t.Up }

// CanRise reports whether a metric can get far enough over a target to scale up. A ceiling of 0 means none.
func (t Tolerance) CanRise(target, ceiling float64) bool {
	return ceiling == 0 || ceiling/target > 1+t.Up
}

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
		result.Filled = p.Missing
		result.Fill = target
		total += int64(p.Missing) * int64(milliTarget)
	}
	pods := len(p.Values) + result.Filled
	result.Adjusted = ratio(pods)
	result.Replicas = int(math.Ceil(result.Adjusted * float64(pods)))

	filling := p.Missing > 0 || result.Filled > 0
	if tolerance.Within(result.Adjusted) || filling && result.directionInDoubt(p.Replicas) {
		result.Replicas = p.Replicas
		result.Held = true
	}
	return result
}

// directionInDoubt reports whether the filling turned the ratio around, or would move the size against it.
func (p Proposal) directionInDoubt(current int) bool {
	if (p.Ratio < 1) != (p.Adjusted < 1) {
		return true
	}
	if p.Adjusted < 1 {
		return p.Replicas > current
	}
	return p.Replicas < current
}

// Object is what the controller sees for a metric of type Object.
type Object struct {
	// Replicas is the size that the workload should have. Existing and Ready count its pods.
	Replicas, Existing, Ready int
	Value                     float64
}

// ProposeForAverage computes the wish of an AverageValue target, which divides the value by the pods.
func (o Object) ProposeForAverage(target float64, tolerance Tolerance) Proposal {
	ratio := o.Value / target / float64(o.Existing)
	if tolerance.Within(ratio) {
		return Proposal{Replicas: o.Existing, Ratio: ratio, Held: true}
	}
	return Proposal{Replicas: int(math.Ceil(o.Value / target)), Ratio: ratio}
}

// ProposeForValue computes the wish of a Value target, which scales the Ready pods by the ratio.
func (o Object) ProposeForValue(target float64, tolerance Tolerance) Proposal {
	ratio := o.Value / target
	switch {
	case o.Replicas == 0:
		return Proposal{Replicas: int(math.Ceil(ratio)), Ratio: ratio}
	case tolerance.Within(ratio):
		return Proposal{Replicas: o.Replicas, Ratio: ratio, Held: true}
	default:
		return Proposal{Replicas: int(math.Ceil(ratio * float64(o.Ready))), Ratio: ratio}
	}
}
