package rollup

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// membership sorts the pods that belong in a group's sum by what is known of their part.
type membership struct {
	// serving are all that have finished loading and still run. The next three lists are those of them with no value.
	serving []*cluster.Pod
	// silent pods have had the time to get a value, and newcomers have not.
	silent, newcomers []*cluster.Pod
	// unready pods fail their probe and are not busy, or are only just back from that.
	unready []*cluster.Pod
	// firstReturn is when the first of those came back, or 0.
	firstReturn gpu.Time

	// starting pods are Pending or loading.
	starting   []*cluster.Pod
	departures []cluster.Departure
}

func (a *Aggregator) classifyPods(group Group, members []Reading, q Query) *membership {
	m := &membership{}
	templates := findTemplates(group, members, q)
	for _, gone := range group.Departures {
		if templates.expectSignalOf(gone.Pod) {
			m.departures = append(m.departures, gone)
		}
	}
	for i, pod := range group.Pods {
		member := &members[i]
		if member.Omitted == gpu.NoContainer || member.Omitted == gpu.NoGPU {
			continue
		}
		if member.hasSeries || templates.expectSignalOf(pod) {
			m.add(pod, member.Omitted, a.isNew(pod))
		}
	}
	return m
}

func (m *membership) add(pod *cluster.Pod, omitted gpu.Reason, isNew bool) {
	if pod.State == cluster.Stopped || pod.State == cluster.Loading {
		m.starting = append(m.starting, pod)
		return
	}
	if !pod.InService() {
		return
	}
	m.serving = append(m.serving, pod)
	switch {
	case omitted == "":
	case isNew && pod.Past != cluster.WasServing:
		m.newcomers = append(m.newcomers, pod)
	case omitted == gpu.FailingProbe:
		m.unready = append(m.unready, pod)
	case omitted == gpu.WarmingUp && !isNew:
		m.unready = append(m.unready, pod)
		m.firstReturn = min(cmp.Or(m.firstReturn, pod.ReadySince), pod.ReadySince)
	default:
		m.silent = append(m.silent, pod)
	}
}

// servingAt adds to the serving pods those that have left since a time. Work is
// never shared quite evenly, so the mean of the rest may not stand for them.
func (m *membership) servingAt(at gpu.Time) []*cluster.Pod {
	pods := slices.Clone(m.serving)
	for _, gone := range m.departures {
		if gone.Earliest >= at {
			pods = append(pods, gone.Pod)
		}
	}
	return pods
}

// joinedAfter returns the serving pods that did not serve before a time.
func (m *membership) joinedAfter(at gpu.Time) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(m.serving), func(pod *cluster.Pod) bool { return joined(pod) < at })
}

// replacingAt counts the pods that, at a time, were on their way to take the place of ones that had left.
// Pods that add to the workload's size are not among them.
func (m *membership) replacingAt(at gpu.Time) int {
	timeline := newTimeline(m)
	replacements, sizeBefore := 0, 0
	for _, pod := range slices.Concat(m.starting, m.joinedAfter(at)) {
		i := slices.IndexFunc(m.departures, func(gone cluster.Departure) bool { return gone.Earliest < at && replaces(pod, gone) })
		if i >= 0 {
			replacements++
			sizeBefore = max(sizeBefore, timeline.podsBefore(m.departures[i]))
		}
	}
	shortfall := max(0, sizeBefore-timeline.podsAt(at-1))
	return min(replacements, shortfall)
}

// replaces reports whether a pod is the one that left, restarted, or was made within a minute of its leaving.
func replaces(pod *cluster.Pod, gone cluster.Departure) bool {
	if isSuspected(gone) {
		return false
	}
	return pod.UID == gone.Pod.UID || pod.Created.Sub(gone.Latest).Abs() < time.Minute
}

// templates knows which of a group's pods should have a signal that they have not shown.
// A multi-node server's workers and a router have none, and must not be filled in.
type templates struct {
	isHardware  bool
	oneWorkload bool
	// eachIsReplica is set if a scale subresource counts every pod. They are then alike, whatever makes them.
	eachIsReplica bool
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
		eachIsReplica: group.countsEveryPod(),
		isHardware:    q.Metric.Scope.Hardware(),
		oneWorkload:   group.Role == kinds.Replicas,
		withSignal:    map[template]bool{},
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
	if !t.oneWorkload && !t.eachIsReplica {
		made.workload = pod.Template
	}
	return made
}

func (t templates) expectSignalOf(pod *cluster.Pod) bool {
	if t.isHardware {
		// A resource with an unfamiliar name is a GPU once it has had a reading in a sibling.
		return pod.WantsGPU || t.withSignal[t.of(pod)]
	}
	hasTemplate := pod.Template != cluster.Owner{}
	return (hasTemplate || t.eachIsReplica) && t.withSignal[t.of(pod)]
}
