package rollup

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Group is the pods of a workload, a namespace or a node.
type Group struct {
	Role kinds.Role
	Pods []*cluster.Pod
	// Departures are the replicas that it has lost lately.
	Departures []cluster.Departure
	// Shape says how the pods make up replicas.
	Shape lookup.Shape
	// Name is set for a workload. Blueprint is set too if it has no pod in service, and may be behind a gateway.
	Name      offered.Name
	Blueprint *lookup.Blueprint
}

// Group reads several pods as one.
func (a *Aggregator) Group(group Group, q Query) Reading {
	var members []Reading
	reading := omitted(gpu.NoPods)
	if len(group.Pods) > 0 {
		members = make([]Reading, len(group.Pods))
		for i, pod := range group.Pods {
			members[i] = a.Pod(pod, q)
		}
		reading = a.combineMembers(group, members, q)
	}
	isWorkload := group.Role == kinds.Replicas || group.Role == kinds.Mixed
	if complete := FormulaOf(q.Metric).completeGroup; complete != nil && isWorkload {
		reading = complete(a, group, q, reading)
	}
	reading = bounded(reading)
	reading.Members = members
	reading.Combine = q.Pods
	return reading
}

func (a *Aggregator) combineMembers(group Group, members []Reading, q Query) Reading {
	if q.Metric.Kind.Counts() {
		return a.countHeld(group.Pods, members)
	}
	served := tallyServed(group.Pods, members, q)
	switch {
	case len(served.Values) == 0:
		return omitted(members[0].Omitted)
	case slices.ContainsFunc(members, hidesQueue):
		return omitted(gpu.HiddenQueue) // the other pods have room, so they cannot stand in for it
	case measure.AddsUp(q.Pods) && group.Shape.MayHidePods:
		return omitted(gpu.HiddenPods)
	case q.Pods == gpu.Total:
		return a.total(group, members, served, q)
	case q.Pods == gpu.Sum:
		return a.sum(group, members, served, q)
	default:
		return ofDevices(served.Combine(q.Pods))
	}
}

func hidesQueue(member Reading) bool { return member.Omitted == gpu.HiddenQueue }

// tallyServed gathers the pods that have a value.
func tallyServed(pods []*cluster.Pod, readings []Reading, q Query) measure.Tally {
	var copies copyCounts
	if q.Pods == gpu.Sum && q.Metric.Scope.Hardware() {
		copies = countCopies(pods, readings)
	}
	var served measure.Tally
	for i, pod := range pods {
		if reading := &readings[i]; reading.Omitted == "" {
			served.Add(copies.ownPart(reading, pod.Node, q), reading.At)
		}
	}
	return served
}
