package cluster

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

var (
	now = time.Unix(1_800_000_000, 0)
	web = gpu.Ref{Namespace: fixture.Namespace, Name: "web"}
)

func ago(d time.Duration) gpu.Time { return gpu.At(now.Add(-d)) }

func replica(options ...fixture.PodOption) entry[*Pod] {
	pod := fixture.Pod(web.Name, now, options...)
	pod.OwnerReferences = fixture.OwnedBy("StatefulSet", "web")
	return entry[*Pod]{ref: web, value: TrimPod(pod)}
}

func withSidecar(started time.Duration) fixture.PodOption {
	return func(pod *corev1.Pod, now time.Time) {
		sidecar := fixture.Pod("sidecar", now, fixture.Started(started)).Status.ContainerStatuses[0]
		sidecar.Name = "proxy"
		pod.Status.ContainerStatuses[0].Name = "main"
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, sidecar)
	}
}

func TestWhenAPodBeganToServe(t *testing.T) {
	const hour, minute = time.Hour, time.Minute
	firstList := sighting{at: ago(minute)}
	watched := sighting{at: ago(0), earliest: ago(0), inOrder: true}
	relisted := sighting{at: ago(0), earliest: ago(minute)}
	loading := func(started time.Duration) entry[*Pod] {
		return replica(fixture.Started(started), fixture.Turned(false, started))
	}
	for name, test := range map[string]struct {
		first, next entry[*Pod]
		seen        sighting
		since       gpu.Time
		before      Past
		departures  int
	}{
		"Ready again":              {replica(), replica(fixture.Turned(true, 0)), watched, ago(hour), PastUnknown, 0},
		"also after a new list":    {replica(), replica(fixture.Turned(true, 0)), relisted, ago(hour), PastUnknown, 0},
		"its sidecar restarted":    {replica(withSidecar(hour)), replica(fixture.Turned(true, 0), withSidecar(0)), watched, ago(hour), PastUnknown, 0},
		"its server restarted":     {replica(), replica(fixture.Started(0), fixture.Turned(true, 0)), watched, ago(0), WasLoading, 1},
		"it has loaded":            {loading(hour), replica(fixture.Turned(true, time.Second)), watched, ago(time.Second), WasLoading, 0},
		"unseen, it may have":      {loading(hour), replica(fixture.Turned(true, time.Second)), relisted, ago(time.Second), PastUnknown, 0},
		"its clock is ahead":       {loading(-hour), replica(fixture.Started(-hour), fixture.Turned(true, -2*hour)), watched, ago(0), WasLoading, 1},
		"its clock is behind":      {loading(hour), replica(fixture.Turned(true, 10*minute)), watched, ago(0), WasLoading, 0},
		"behind, in a watch's gap": {loading(hour), replica(fixture.Turned(true, 10*minute)), relisted, ago(0), PastUnknown, 0},
	} {
		mirror := NewMirror()
		store := podStore{mirror}
		store.Replace([]entry[*Pod]{test.first}, firstList)
		if test.seen.inOrder {
			store.Put(test.next, test.seen)
		} else {
			store.Replace([]entry[*Pod]{test.next}, test.seen)
		}
		pod := mirror.Pod(web)
		// A pod that has just started at the first list counts as a departure too: it may replace one.
		departures := mirror.Departures(Namespace, &Object{Ref: gpu.Ref{Name: fixture.Namespace}})
		if pod.ServingSince != test.since || pod.Past != test.before || len(departures) != test.departures {
			t.Errorf("%s: got %+v and %d departures", name, pod, len(departures))
		}
	}
}

// A sum over 45 minutes needs a departure of 40 minutes ago, whatever else has left since.
func TestDeparturesOutlastALongWindow(t *testing.T) {
	for memory, want := range map[time.Duration]int{0: 0, 47 * time.Minute: 1} {
		mirror := NewMirror()
		mirror.KeepDeparturesFor(memory)
		store := podStore{mirror}
		elsewhere := replica()
		elsewhere.ref.Namespace = "other"
		elsewhere.value.Namespace = "other"
		watched := func(at gpu.Time) sighting { return sighting{at: at, earliest: at, inOrder: true} }
		store.Put(replica(), watched(ago(50*time.Minute)))
		store.Put(elsewhere, watched(ago(50*time.Minute)))
		store.Remove(web, watched(ago(40*time.Minute)))
		store.Remove(elsewhere.ref, watched(ago(0)))
		if got := mirror.Departures(Namespace, &Object{Ref: gpu.Ref{Name: fixture.Namespace}}); len(got) != want {
			t.Errorf("with a memory of %s: got %d departures, want %d", memory, len(got), want)
		}
	}
}
