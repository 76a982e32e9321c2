package replay

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Fleet is a workload's pods. Each has its own queue, and a request goes to the one with the fewest.
type Fleet struct {
	terms  Terms
	random *rand.Rand
	// pods are oldest first, so the first of them are the ones that serve. servers are theirs.
	pods    []*pod
	servers []*servermodel.Server
	// draining servers have been removed, and finish what they hold.
	draining        []*servermodel.Server
	gateway         servermodel.Gateway
	created, routed int

	podSeconds float64
	// offered is the work that has arrived, and late that which waited too long. Both are in pod-seconds.
	offered, late float64
	// These two hold the times of the servers that are gone.
	firstToken, tokenTime servermodel.Histogram
}

type pod struct {
	cluster.Pod
	id, readyAt int
	// The exporter looks at the GPU at its own moment in each period, and repeats what it saw.
	exporterPhase int
	utilization   float64
}

func newFleet(terms Terms, replicas int, seed uint64) *Fleet {
	f := &Fleet{terms: terms, random: rand.New(rand.NewPCG(seed, 2)), firstToken: servermodel.NewHistogram(), tokenTime: servermodel.NewHistogram()}
	f.gateway = servermodel.Gateway{Timeout: terms.GatewayTimeout.Seconds(), OnShed: f.noteShed}
	const anHourAgo = -3600
	f.resize(replicas, anHourAgo-int(terms.ColdStart.Seconds()))
	f.turnReady(0)
	return f
}

// Replicas counts the pods, starting ones included.
func (f *Fleet) Replicas() int { return len(f.pods) }

// Servers are those of the Ready pods. They must not be changed.
func (f *Fleet) Servers() []*servermodel.Server { return f.servers }

// Held counts the requests that wait in the gateway.
func (f *Fleet) Held() int { return len(f.gateway.Held()) }

// Offered is the work that has arrived so far, in pod-seconds. No real autoscaler knows it.
func (f *Fleet) Offered() float64 { return f.offered }

// Latencies returns the times to first token and per token of all requests so far.
func (f *Fleet) Latencies() (firstToken, tokenTime servermodel.Histogram) {
	firstToken, tokenTime = servermodel.NewHistogram(), servermodel.NewHistogram()
	firstToken.Add(f.firstToken, 1)
	tokenTime.Add(f.tokenTime, 1)
	for _, server := range slices.Concat(f.servers, f.draining) {
		firstToken.Add(server.Totals().FirstToken, 1)
		tokenTime.Add(server.Totals().TokenTime, 1)
	}
	return firstToken, tokenTime
}

// resize removes the newest pods first, as a ReplicaSet does.
func (f *Fleet) resize(replicas, now int) {
	for len(f.pods) < replicas {
		f.pods = append(f.pods, f.newPod(now))
	}
	f.pods = f.pods[:replicas]
	if len(f.servers) > replicas {
		f.draining = append(f.draining, f.servers[replicas:]...)
		f.servers = f.servers[:replicas]
	}
}

func (f *Fleet) newPod(now int) *pod {
	f.created++
	p := &pod{id: f.created, readyAt: now + int(f.terms.ColdStart.Seconds()), exporterPhase: f.random.IntN(exporterPeriod)}
	p.Pod = cluster.Pod{
		Ref:         gpu.Ref{Namespace: namespace, Name: strconv.Itoa(p.id)},
		Template:    template,
		State:       cluster.Loading,
		Started:     clock(now),
		HoldsDevice: true,
		WantsGPU:    true,
		Devices:     1,
	}
	return p
}

func (f *Fleet) turnReady(now int) {
	for _, p := range f.pods[len(f.servers):] {
		if p.readyAt > now {
			return
		}
		p.State = cluster.Ready
		p.ReadySince = clock(p.readyAt)
		server := servermodel.New(f.terms.Server, float64(p.readyAt))
		server.OnFirstToken = f.noteWait
		f.servers = append(f.servers, server)
	}
}

func (f *Fleet) noteWait(r servermodel.Request, waited float64) {
	if r.Held+waited > f.terms.LateAfter.Seconds() {
		f.late += f.terms.Server.Work(r)
	}
}

func (f *Fleet) noteShed(r servermodel.Request) { f.late += f.terms.Server.Work(r) }

// advance plays the second that ends at now.
func (f *Fleet) advance(now int, arrivals []servermodel.Request) {
	f.gateway.Use(f.servers)
	for _, r := range arrivals {
		f.routed++
		f.offered += f.terms.Server.Work(r)
		f.gateway.Send(r)
	}
	f.gateway.Advance(float64(now))
	for i, server := range f.servers {
		server.Advance(float64(now))
		if p := f.pods[i]; now%exporterPeriod == p.exporterPhase {
			p.utilization = 100 * float64(min(1, server.Running()))
		}
	}
	f.drain(now)
	f.podSeconds += float64(len(f.pods) + len(f.draining))
	f.turnReady(now)
}

func (f *Fleet) drain(now int) {
	for _, server := range f.draining {
		server.Advance(float64(now))
		if server.InFlight() == 0 {
			f.firstToken.Add(server.Totals().FirstToken, 1)
			f.tokenTime.Add(server.Totals().TokenTime, 1)
		}
	}
	f.draining = slices.DeleteFunc(f.draining, func(server *servermodel.Server) bool { return server.InFlight() == 0 })
}

// backlog estimates the waiting work, in pod-seconds, from the mean request.
func (f *Fleet) backlog() float64 {
	waiting := len(f.gateway.Held())
	for _, server := range f.servers {
		waiting += len(server.Queue())
	}
	return float64(waiting) * f.offered / float64(max(1, f.routed))
}

// lateShare ends the replay, counting what is still waiting by how long it has.
func (f *Fleet) lateShare(end int) float64 {
	for _, server := range slices.Concat(f.servers, f.draining) {
		for _, r := range server.Queue() {
			f.noteWait(r, float64(end)-r.At)
		}
	}
	for _, r := range f.gateway.Held() {
		f.noteWait(r, float64(end)-r.At)
	}
	if f.offered == 0 {
		return 0
	}
	return f.late / f.offered
}
