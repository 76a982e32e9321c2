package aggregate

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// roll sorts the pods that belong in a group's sum by what is known of their part.
type roll struct {
	role kinds.Role
	// serving are all that have finished loading and still run. The next three lists are those of them with no value.
	serving []*cluster.Pod
	// silent pods have had the time to get a value, and newcomers have not.
	silent, newcomers []*cluster.Pod
	// unready pods fail their probe and are not busy.
	unready []*cluster.Pod

	// restarting pods have served, and are loading again.
	restarting []*cluster.Pod
	departures []cluster.Departure
}

func (a *Aggregator) takeRoll(group Group, members []Reading, q Query) *roll {
	r := &roll{role: group.Role}
	signal := findTemplates(group, members, q)
	for _, gone := range group.Departures {
		if signal.isExpectedOf(gone.Pod) {
			r.departures = append(r.departures, gone)
		}
	}
	for i, pod := range group.Pods {
		member := &members[i]
		if member.Omitted == gpu.NoContainer || member.Omitted == gpu.NoGPU {
			continue
		}
		if member.hasSeries || signal.isExpectedOf(pod) {
			r.enter(pod, member.Omitted, a.isNew(pod))
		}
	}
	return r
}

func (r *roll) enter(pod *cluster.Pod, omitted gpu.Reason, isNew bool) {
	if pod.State == cluster.Stopped || pod.State == cluster.Loading {
		hasServed := slices.ContainsFunc(r.departures, func(gone cluster.Departure) bool {
			return gone.Pod.UID == pod.UID && gone.Earliest != 0
		})
		if hasServed {
			r.restarting = append(r.restarting, pod)
		}
		return
	}
	if pod.State != cluster.Ready && pod.State != cluster.FailingProbe {
		return
	}
	r.serving = append(r.serving, pod)
	switch {
	case omitted == "":
	case isNew && pod.Before != cluster.WasServing:
		r.newcomers = append(r.newcomers, pod)
	case omitted == gpu.FailingProbe:
		r.unready = append(r.unready, pod)
	default:
		r.silent = append(r.silent, pod)
	}
}

// servingAt adds to the serving pods those that have left since a time. Work is
// never shared quite evenly, so the mean of the rest may not stand for them.
func (r *roll) servingAt(at gpu.Time) []*cluster.Pod {
	pods := slices.Clone(r.serving)
	for _, gone := range r.departures {
		if gone.Earliest >= at {
			pods = append(pods, gone.Pod)
		}
	}
	return pods
}

// templates knows which of a group's pods should have a signal that they have not shown.
// A multi-node server's workers and a router have none, and must not be filled in.
type templates struct {
	isHardware  bool
	oneWorkload bool
	// withSignal holds the templates of the pods that have the signal.
	withSignal map[template]bool
}

// template is the same for pods that were made alike.
type template struct {
	workload              cluster.Owner
	holdsDevice, wantsGPU bool
}

func findTemplates(group Group, members []Reading, q Query) templates {
	t := templates{
		isHardware:  q.Metric.Scope.Hardware(),
		oneWorkload: group.Role == kinds.Replicas,
		withSignal:  map[template]bool{},
	}
	for i, pod := range group.Pods {
		if members[i].hasSeries {
			t.withSignal[t.of(pod)] = true
		}
	}
	return t
}

func (t templates) of(pod *cluster.Pod) template {
	made := template{holdsDevice: pod.HoldsDevice, wantsGPU: pod.WantsGPU}
	if !t.oneWorkload {
		made.workload = pod.Template
	}
	return made
}

func (t templates) isExpectedOf(pod *cluster.Pod) bool {
	if t.isHardware {
		// A resource with an unfamiliar name is a GPU once it has had a reading in a sibling.
		return pod.WantsGPU || t.withSignal[t.of(pod)]
	}
	hasTemplate := pod.Template != cluster.Owner{}
	return hasTemplate && t.withSignal[t.of(pod)]
}
