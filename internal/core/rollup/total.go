package rollup

import (
	"cmp"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// An HPA divides a total by what the scale subresource counts, and that may be groups of pods.
// Two groups of four pods at 60 have a sum of 480, and a total of 120.

// total is the mean of the pods times the replicas that serve.
func (a *Aggregator) total(group Group, members []Reading, served measure.Tally, q Query) Reading {
	hasServers := slices.ContainsFunc(members, func(member Reading) bool { return member.Batches })
	if group.Shape.LeaderOf != nil && hasServers {
		// The leader's server knows the load of its whole group. A worker's GPU reads 100 at any load.
		group, members = group.withoutWorkers(members)
		served = tallyServed(group.Pods, members, q)
	}
	if len(served.Values) == 0 {
		return omitted(gpu.TooFewValues)
	}
	total := a.sum(group, members, served, q)
	total.Value /= a.podsPerReplica(group, members, q)
	return total
}

// podsPerReplica counts only the pods that should have the signal. If only leaders have a queue, it is 1 for the queue.
func (a *Aggregator) podsPerReplica(group Group, members []Reading, q Query) float64 {
	shape := group.Shape
	if shape.LeaderOf == nil && shape.Replicas == 0 {
		return 1
	}
	m := a.classifyPods(group, members, q)
	pods := slices.Concat(m.serving, m.starting)
	if shape.LeaderOf == nil {
		return max(1, float64(len(pods))/float64(shape.Replicas))
	}

	// The largest group counts, because a leader's workers are made some time after it.
	sizes, largest := map[string]int{}, 1
	for _, pod := range pods {
		leader := cmp.Or(shape.LeaderOf(pod), pod.Name)
		sizes[leader]++
		largest = max(largest, sizes[leader])
	}
	return float64(largest)
}

func (g Group) withoutWorkers(members []Reading) (Group, []Reading) {
	isWorker := func(pod *cluster.Pod) bool { return g.Shape.LeaderOf(pod) != "" }
	leaders := Group{Role: g.Role}
	var readings []Reading
	for i, pod := range g.Pods {
		if !isWorker(pod) {
			leaders.Pods = append(leaders.Pods, pod)
			readings = append(readings, members[i])
		}
	}
	leaders.Departures = slices.DeleteFunc(slices.Clone(g.Departures), func(gone cluster.Departure) bool { return isWorker(gone.Pod) })
	return leaders, readings
}

// countsEveryPod reports whether a custom kind's scale subresource has a replica for each pod that is not on its way out.
func (g Group) countsEveryPod() bool {
	staying := 0
	for _, pod := range g.Pods {
		if pod.State != cluster.Terminating && pod.State != cluster.Finished {
			staying++
		}
	}
	return g.Shape.Replicas > 0 && g.Shape.Replicas >= staying
}
