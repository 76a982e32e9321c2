package replay

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// fleet serves requests first come, first served, from one queue, each on the least busy pod.
type fleet struct {
	*Scenario
	random *rand.Rand
	// pods are oldest first, so the first ready of them are the ones that serve.
	pods    []*pod
	ready   int
	created int

	// requests[started:arrived] are waiting.
	started, arrived int
	running          completions

	backlog, podSeconds, work, lateWork float64
}

type pod struct {
	cluster.Pod
	id, readyAt       int
	running, finished int
	// removedAt is set for a pod that is finishing its last requests.
	removedAt float64
	// The exporter looks at the GPU at its own moment in each period, and repeats what it saw.
	exporterPhase int
	utilization   float64
}

func newFleet(s *Scenario, replicas int) *fleet {
	f := &fleet{Scenario: s, random: rand.New(rand.NewPCG(s.seed, 2))}
	f.resize(replicas, -int(s.ColdStart.Seconds())-3600)
	return f
}

// resize removes the newest pods first, as a ReplicaSet does.
func (f *fleet) resize(replicas, now int) {
	for len(f.pods) < replicas {
		f.created++
		f.pods = append(f.pods, &pod{
			id: f.created, readyAt: now + int(f.ColdStart.Seconds()), exporterPhase: f.random.IntN(exporterPeriod),
			Pod: cluster.Pod{
				Ref: gpu.Ref{Namespace: "replay", Name: strconv.Itoa(f.created)}, State: cluster.Loading, Started: clock(now),
				HoldsDevice: true, WantsGPU: true, Devices: 1,
			},
		})
	}
	for _, p := range f.pods[replicas:] {
		p.removedAt = float64(now)
	}
	f.pods, f.ready = f.pods[:replicas], min(f.ready, replicas)
}

// advance plays the second that ends at now.
func (f *fleet) advance(now int) {
	for {
		arrival, completion := math.Inf(1), math.Inf(1)
		if f.arrived < len(f.requests) {
			arrival = f.requests[f.arrived].At
		}
		if len(f.running) > 0 {
			completion = f.running[0].at
		}
		if min(arrival, completion) > float64(now) {
			break
		}
		if arrival < completion {
			f.backlog += f.requests[f.arrived].Work
			f.arrived++
		} else {
			f.complete(heap.Pop(&f.running).(running))
		}
		f.dispatch(min(arrival, completion))
	}
	for ; f.ready < len(f.pods) && f.pods[f.ready].readyAt <= now; f.ready++ {
		f.pods[f.ready].State, f.pods[f.ready].ReadySince = cluster.Ready, clock(f.pods[f.ready].readyAt)
	}
	f.dispatch(float64(now))
	f.podSeconds += float64(len(f.pods))
	for _, p := range f.pods {
		if now%exporterPeriod == p.exporterPhase {
			p.utilization = 100 * float64(min(1, p.running))
		}
	}
}

func (f *fleet) complete(r running) {
	r.pod.finished++
	if r.pod.running--; r.pod.running == 0 && r.pod.removedAt > 0 {
		f.podSeconds += r.at - r.pod.removedAt
	}
}

func (f *fleet) dispatch(now float64) {
	for f.started < f.arrived {
		p := f.leastBusy()
		if p == nil {
			return
		}
		request := f.requests[f.started]
		f.started++
		p.running++
		f.backlog -= request.Work
		f.account(request.Work, now-request.At)
		heap.Push(&f.running, running{at: now + request.Work*float64(f.Capacity), pod: p})
	}
}

// leastBusy returns nil if all are full. It starts looking at another pod each time, to spread ties.
func (f *fleet) leastBusy() *pod {
	var best *pod
	for i, least := 0, f.Capacity; i < f.ready && least > 0; i++ {
		if p := f.pods[(f.started+i)%f.ready]; p.running < least {
			best, least = p, p.running
		}
	}
	return best
}

func (f *fleet) account(work, waited float64) {
	if f.work += work; waited > f.LateAfter.Seconds() {
		f.lateWork += work
	}
}

// lateShare ends the replay, counting what is still waiting by how long it has.
func (f *fleet) lateShare(end float64) float64 {
	for _, request := range f.requests[f.started:] {
		f.account(request.Work, end-request.At)
	}
	return f.lateWork / max(f.work, math.SmallestNonzeroFloat64)
}

type running struct {
	at  float64
	pod *pod
}

// completions is a heap, the soonest first.
type completions []running

func (c completions) Len() int           { return len(c) }
func (c completions) Less(i, j int) bool { return c[i].at < c[j].at }
func (c completions) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *completions) Push(x any)        { *c = append(*c, x.(running)) }

func (c *completions) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
