package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Departure is a pod that has stopped serving: it was deleted, or its containers ended.
type Departure struct {
	// Pod is its last version in service.
	Pod *Pod
	// It left between Earliest and Latest. They differ if the watch was broken.
	// Earliest is 0 if the adapter had not started. Pod is then the one that may have taken its place.
	Earliest, Latest gpu.Time
}

// leastMemory is longer than a large model takes to load, so that a pod that is starting is still known as a replacement.
const leastMemory = 30 * time.Minute

// departures holds each namespace's recent ones.
type departures struct {
	byNamespace map[string][]Departure
	swept       gpu.Time
	memory      time.Duration
}

// record notes a departure if a pod's next version, which is nil for a deleted pod, is one.
func (d *departures) record(previous, next *Pod, seen sighting) {
	if previous == nil || !previous.InService() {
		return
	}
	if next != nil && next.continues(previous) {
		return
	}
	d.forgetOld(seen.at)
	d.add(Departure{Pod: previous, Earliest: seen.earliest, Latest: seen.at})
}

// suspect notes what the first list shows of the time before it. A pod that is not Ready
// may have just left, and one that has started lately may replace one that has.
func (d *departures) suspect(pod *Pod, now gpu.Time) {
	left := cmp.Or(pod.UnreadySince, pod.Started)
	if now.Sub(left) < d.memory {
		d.add(Departure{Pod: pod, Latest: left})
	}
}

// add leaves out the pods whose work goes to no sibling.
func (d *departures) add(gone Departure) {
	if !gone.Pod.hasOwnWork() {
		d.byNamespace[gone.Pod.Namespace] = append(d.byNamespace[gone.Pod.Namespace], gone)
	}
}

func (p *Pod) continues(previous *Pod) bool {
	sameRun := p.UID == previous.UID && p.startStamp == previous.startStamp
	return sameRun && p.InService()
}

// forgetOld sweeps at most once a minute, since a drained node brings many departures at once.
func (d *departures) forgetOld(now gpu.Time) {
	if now.Sub(d.swept) < time.Minute {
		return
	}
	d.swept = now
	for namespace, list := range d.byNamespace {
		list = slices.DeleteFunc(list, func(gone Departure) bool { return now.Sub(gone.Latest) > d.memory })
		d.byNamespace[namespace] = list
		if len(list) == 0 {
			delete(d.byNamespace, namespace)
		}
	}
}

// KeepDeparturesFor makes the mirror remember departures for at least that long. A sum needs all
// those in its window, so give it the age of the oldest sample in use. A provider does so at its first request.
func (m *Mirror) KeepDeparturesFor(memory time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.departures.memory = max(leastMemory, memory)
}

// Departures returns the replicas that a workload or namespace has lost lately. Only a Watcher's mirror has any.
func (m *Mirror) Departures(kind Kind, object *Object) []Departure {
	m.mu.RLock()
	defer m.mu.RUnlock()
	namespace := object.Namespace
	if kind == Namespace {
		namespace = object.Name
	}
	var found []Departure
	for _, gone := range m.departures.byNamespace[namespace] {
		isSelected := object.selector != nil && object.selector.Matches(gone.Pod.Labels)
		if gone.Pod.isReplica() && (kind == Namespace || isSelected || m.controls(kind, object, gone.Pod.Owner)) {
			found = append(found, gone)
		}
	}
	return found
}

// AllDepartures returns a namespace's departures, with those of pods that are not known to be replicas.
// A custom kind may make its replicas in any way.
func (m *Mirror) AllDepartures(namespace string) []Departure {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clone(m.departures.byNamespace[namespace])
}
