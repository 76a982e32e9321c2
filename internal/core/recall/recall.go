// Package recall rebuilds what gpu_demand knew of a workload from its servers' own series in the backend.
// So a restarted adapter needs no disk, and replicas start from the same past.
package recall

import (
	"context"
	"maps"
	"math"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/turns"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

const (
	// wait bounds how long a request waits for a workload's past. The HPA controller has five workers for the whole cluster.
	wait = 3 * time.Second
	// timeLimit bounds the reading of one workload's past, and retryPause is the time until a failed one is tried again.
	timeLimit  = time.Minute
	retryPause = 10 * time.Minute
	// longLine is a number of workloads that wait to be read, as after a restart in a large fleet. From there on, a pause follows
	// each workload so as not to flood the backend. A namespace's requests do not wait if it has that many in line itself.
	longLine = 16
	pause    = 200 * time.Millisecond
)

// readLimits are by namespace, so that one whose past is slow to read does not keep the others from theirs.
var readLimits = turns.Limits{Each: 2, Waiting: math.MaxInt, Quick: 3, Slow: 2, SlowAfter: 2 * time.Second}

// Recaller reads each workload's past once. It is safe for concurrent use.
type Recaller struct {
	ctx     context.Context
	memory  *offered.Memory
	backend func() past.Backend
	turns   *turns.Turns[string]

	mu       sync.Mutex
	attempts map[offered.Name]*attempt
	// inLine counts the attempts that have not ended, and inLineOf those of each namespace.
	inLine   int
	inLineOf map[string]int
	swept    time.Time
}

// attempt is one reading of one workload's past. The Recaller's lock guards it.
type attempt struct {
	// workload is nil once it has been read, so that its pods can be freed.
	workload *workload
	// done is closed at its end. Requests wait for that until waitEnds, which is zero if it joined a long line.
	done     chan struct{}
	waitEnds time.Time
	// forgetAt is when the past is to be read again. It is set when the attempt ends.
	forgetAt time.Time
}

func (a *attempt) hasEnded() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// New does not touch the network. The queries end with ctx.
func New(ctx context.Context, memory *offered.Memory, backend func() past.Backend) *Recaller {
	return &Recaller{
		ctx:      ctx,
		memory:   memory,
		backend:  backend,
		turns:    turns.New[string](readLimits),
		attempts: map[offered.Name]*attempt{},
		inLineOf: map[string]int{},
	}
}

// Await starts to read the past of the pods' LLM workloads where that is new, and waits for it briefly.
// It reports whether it waited, since the view may then be out of date.
func (r *Recaller) Await(ctx context.Context, view *attribution.View, pods []*cluster.Pod) (waited bool) {
	var running []*attempt
	seen := map[offered.Name]bool{}
	for _, pod := range pods {
		name := offered.NameOf(pod)
		if seen[name] || !pod.InService() {
			continue
		}
		seen[name] = true
		if a := r.attemptFor(name, view, pod); a != nil && time.Now().Before(a.waitEnds) {
			running = append(running, a)
		}
	}
	for _, a := range running {
		if a.hasEnded() {
			continue
		}
		select {
		case <-a.done:
		case <-time.After(time.Until(a.waitEnds)):
		case <-ctx.Done():
			return false
		}
		waited = true
	}
	return waited
}

// attemptFor returns nil for a workload whose pod has no series of an LLM server.
func (r *Recaller) attemptFor(name offered.Name, view *attribution.View, pod *cluster.Pod) *attempt {
	if known := r.known(name); known != nil {
		return known
	}
	w := newWorkload(name, view, pod)
	if w == nil {
		return nil
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if begunMeanwhile := r.attempts[name]; begunMeanwhile != nil {
		return begunMeanwhile
	}
	a := &attempt{workload: w, done: make(chan struct{})}
	if r.inLineOf[w.Namespace] < longLine {
		a.waitEnds = time.Now().Add(wait)
	}
	r.attempts[name] = a
	r.inLine++
	r.inLineOf[w.Namespace]++
	go r.read(a)
	return a
}

func (r *Recaller) known(name offered.Name) *attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); now.Sub(r.swept) > time.Minute {
		r.swept = now
		maps.DeleteFunc(r.attempts, func(_ offered.Name, a *attempt) bool { return a.hasEnded() && now.After(a.forgetAt) })
	}
	return r.attempts[name]
}

// read waits for the namespace's turn. It gets none only if the adapter stops.
func (r *Recaller) read(a *attempt) {
	_ = r.turns.Run(r.ctx, a.workload.Namespace, func() {
		ctx, cancel := context.WithTimeout(r.ctx, timeLimit)
		defer cancel()
		err := a.workload.recall(ctx, r.backend(), r.memory)
		if isCrowded := r.end(a, err); isCrowded {
			time.Sleep(pause)
		}
	})
}

func (r *Recaller) end(a *attempt, err error) (isCrowded bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a.forgetAt = time.Now().Add(demand.Memory)
	if err != nil {
		klog.ErrorS(err, "Cannot read what a workload's pods could do in the past", "namespace", a.workload.Namespace, "workload", a.workload.Ref.Name)
		a.forgetAt = time.Now().Add(retryPause)
	}
	namespace := a.workload.Namespace
	r.inLine--
	r.inLineOf[namespace]--
	if r.inLineOf[namespace] == 0 {
		delete(r.inLineOf, namespace)
	}
	a.workload = nil
	close(a.done)
	return r.inLine >= longLine
}
