package offered

import (
	"maps"
	"sync"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Name identifies a workload, also while it has no pods and after it was made again.
type Name struct {
	Kind cluster.Kind
	gpu.Ref
}

// NameOf returns the workload that made a pod, or the pod itself if none did.
func NameOf(pod *cluster.Pod) Name {
	if pod.Template == (cluster.Owner{}) {
		return Name{cluster.PodKind, pod.Ref}
	}
	owner := pod.Template.Reference()
	return Name{cluster.Kind(owner.Kind), gpu.Ref{Namespace: pod.Namespace, Name: owner.Name}}
}

// Memory keeps what each LLM workload has shown that it can do, for demand.Memory. It is safe for concurrent use.
type Memory struct {
	mu        sync.Mutex
	workloads map[memoryKey]*remembered
	swept     gpu.Time
}

type memoryKey struct {
	Name
	container string
}

// remembered has a lock of its own, so that learning about one workload delays no other.
type remembered struct {
	// used is guarded by the Memory's lock.
	used gpu.Time

	mu    sync.Mutex
	known knowledge
	// learnedUpTo is the time of the newest sample at the last lesson. It changes with each poll.
	learnedUpTo gpu.Time
}

// notLearned makes the next request learn, whatever its samples are.
const notLearned gpu.Time = 0

// NewMemory returns one that knows nothing.
func NewMemory() *Memory { return &Memory{workloads: map[memoryKey]*remembered{}} }

// of finds or adds a workload, and marks it as used. Once an hour it forgets those that were not used for demand.Memory.
func (m *Memory) of(key memoryKey, now gpu.Time) *remembered {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Sub(m.swept) > time.Hour {
		m.swept = now
		maps.DeleteFunc(m.workloads, func(_ memoryKey, r *remembered) bool { return now.Sub(r.used) > demand.Memory })
	}
	if m.workloads[key] == nil {
		m.workloads[key] = &remembered{}
	}
	m.workloads[key].used = now
	return m.workloads[key]
}

// learnOnce learns from a workload's pods if a poll has brought samples since the last time.
func (m *Memory) learnOnce(name Name, view *attribution.View, from teachers) knowledge {
	r := m.of(memoryKey{name, from.container}, view.Now)
	r.mu.Lock()
	defer r.mu.Unlock()
	if newest := newestSample(view); newest != r.learnedUpTo {
		r.known = r.known.after(view, from)
		r.learnedUpTo = newest
	}
	return r.known
}

// newestSample is the time of the newest count of running requests, on any pod. For a server with no such gauge, its token seconds count.
func newestSample(view *attribution.View) gpu.Time {
	var newest gpu.Time
	for _, signal := range []gpu.Signal{gpu.Running, gpu.TokenSeconds} {
		for _, h := range view.Snapshot[signal] {
			newest = max(newest, h.Newest())
		}
	}
	return newest
}

// knownOf returns what was last learned, without learning.
func (m *Memory) knownOf(key memoryKey, now gpu.Time) knowledge {
	r := m.of(key, now)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known
}

// Recall adds what a workload's pods show in a view of the past. The oldest pods must come first.
func (m *Memory) Recall(name Name, past *attribution.View, pods []*cluster.Pod, now gpu.Time) {
	recalled := knowledge{}.after(past, teachers{pods: pods, finds: finds{}})
	r := m.of(memoryKey{Name: name}, now)
	r.mu.Lock()
	defer r.mu.Unlock()
	for like, known := range r.known {
		recalled[like] = known.With(recalled[like])
	}
	r.known = recalled
	r.learnedUpTo = notLearned // so that the present is learned again, on top of the past
}
