package cluster

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// store is the part of the mirror that one feed fills. Its caller holds the mirror's lock.
type store[T any] interface {
	Replace([]entry[T], sighting)
	Put(entry[T], sighting)
	Remove(gpu.Ref, sighting)
}

// entry is one trimmed object.
type entry[T any] struct {
	ref   gpu.Ref
	value T
}

// plainStore holds objects whose earlier versions do not matter.
type plainStore[T any] struct{ objects byNamespace[T] }

func (s plainStore[T]) Replace(entries []entry[T], _ sighting) {
	clear(s.objects)
	for _, e := range entries {
		s.objects.put(e.ref, e.value)
	}
}

func (s plainStore[T]) Put(e entry[T], _ sighting) { s.objects.put(e.ref, e.value) }

func (s plainStore[T]) Remove(ref gpu.Ref, _ sighting) { s.objects.remove(ref) }

// hpaStore compares each version of an HPA with the one before.
type hpaStore struct{ plainStore[*hpa.Autoscaler] }

func (s hpaStore) Put(e entry[*hpa.Autoscaler], seen sighting) {
	e.value.Remember(s.objects[e.ref.Namespace][e.ref.Name])
	s.plainStore.Put(e, seen)
}

// podStore compares each version of a pod with the one before, also across a new list.
type podStore struct{ mirror *Mirror }

func (s podStore) Replace(entries []entry[*Pod], seen sighting) {
	before, after := s.mirror.pods, newPodIndex()
	for _, e := range entries {
		e.value.remember(before.get(e.ref), seen)
		after.put(e.ref, e.value)
		if seen.isFirstList() {
			s.mirror.departures.suspect(e.value, seen.at)
		}
	}
	for pod := range before.all {
		s.mirror.departures.record(pod, after.get(pod.Ref), seen)
	}
	s.mirror.pods = after
}

func (s podStore) Put(e entry[*Pod], seen sighting) {
	previous := s.mirror.pods.get(e.ref)
	e.value.remember(previous, seen)
	s.mirror.departures.record(previous, e.value, seen)
	s.mirror.pods.put(e.ref, e.value)
}

func (s podStore) Remove(ref gpu.Ref, seen sighting) {
	s.mirror.departures.record(s.mirror.pods.get(ref), nil, seen)
	s.mirror.pods.remove(ref)
}
