package replay

import (
	"math"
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
	draining []*servermodel.Server
	gateway  servermodel.Gateway
	// replicas is the size asked for. During a rollout there are more pods, of which the first outdated are to go.
	replicas, outdated, created int
	// spec and owner are those of a new pod.
	spec  servermodel.Spec
	owner cluster.Owner

	ledger ledger
	// These two hold the times of the servers that are gone.
	firstToken, tokenTime servermodel.Histogram
}

type pod struct {
	cluster.Pod
	id, readyAt int
	// The exporter looks at the GPU at its own moment in each period, and repeats what it saw.
	exporterPhase int
	utilization   float64
	// busySeconds is the work that the pod had done at the last look.
	busySeconds float64
}

func newFleet(terms Terms, replicas int, seed uint64) *Fleet {
	f := &Fleet{
		terms:      terms,
		random:     rand.New(rand.NewPCG(seed, 2)),
		spec:       terms.Server,
		ledger:     ledger{terms: terms},
		firstToken: servermodel.NewHistogram(),
		tokenTime:  servermodel.NewHistogram(),
	}
	f.gateway = servermodel.Gateway{Timeout: terms.GatewayTimeout.Seconds(), OnShed: f.noteLost}
	if terms.Patience > 0 {
		f.gateway.Timeout = min(f.gateway.Timeout, terms.Patience.Seconds())
	}
	const anHourAgo = -3600
	f.resize(replicas, anHourAgo-int(terms.ColdStart.Seconds()))
	f.turnReady(0)
	return f
}

// Replicas is the size that was last asked for.
func (f *Fleet) Replicas() int { return f.replicas }

// Servers are those of the Ready pods. They must not be changed.
func (f *Fleet) Servers() []*servermodel.Server { return f.servers }

// Held are the requests that wait in the gateway, oldest first. They must not be changed.
func (f *Fleet) Held() []servermodel.Request { return f.gateway.Held() }

// Arrived counts the requests so far.
func (f *Fleet) Arrived() float64 { return f.ledger.total().Requests }

// Offered is the work that has arrived so far, in pod-seconds. No real autoscaler knows it.
func (f *Fleet) Offered() float64 { return f.ledger.total().Work }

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

// resize removes the newest pods first, as a ReplicaSet does. In a rollout it adds up to a quarter
// more pods, and removes an outdated one only when a new one is Ready in its place.
func (f *Fleet) resize(replicas, now int) {
	f.replicas = replicas
	for f.outdated > 0 && len(f.servers) > replicas {
		f.outdated--
		f.remove(f.outdated)
	}
	surge := min(f.outdated, (replicas+3)/4)
	for len(f.pods) < replicas+surge {
		f.pods = append(f.pods, f.newPod(now))
	}
	for len(f.pods) > replicas+surge {
		f.remove(len(f.pods) - 1)
	}
}

func (f *Fleet) remove(i int) {
	f.pods = slices.Delete(f.pods, i, i+1)
	if i < len(f.servers) {
		f.draining = append(f.draining, f.servers[i])
		f.servers = slices.Delete(f.servers, i, i+1)
	}
}

// rollOut begins to replace the pods. Those that are still starting go at once.
func (f *Fleet) rollOut(spec servermodel.Spec, now int) {
	f.spec, f.owner = spec, nextRevision
	f.outdated = len(f.servers)
	f.pods = f.pods[:f.outdated]
	f.resize(f.replicas, now)
}

func (f *Fleet) newPod(now int) *pod {
	f.created++
	p := &pod{id: f.created, readyAt: now + int(f.terms.ColdStart.Seconds()), exporterPhase: f.random.IntN(exporterPeriod)}
	p.Pod = cluster.Pod{
		Ref:         gpu.Ref{Namespace: namespace, Name: strconv.Itoa(p.id)},
		Template:    template,
		Owner:       f.owner,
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
		server := servermodel.New(f.spec, float64(p.readyAt))
		server.OnFirstToken = f.noteWait
		server.OnAnswer = f.ledger.noteAnswer
		f.servers = append(f.servers, server)
	}
}

func (f *Fleet) noteWait(r servermodel.Request, waited float64) {
	f.ledger.noteWait(r, r.Held+waited, &f.spec)
}

func (f *Fleet) noteLost(r servermodel.Request) { f.ledger.noteWait(r, math.Inf(1), &f.spec) }

// advance plays the second that ends at now.
func (f *Fleet) advance(now int, arrivals []servermodel.Request) {
	f.gateway.Use(f.servers)
	for _, r := range arrivals {
		f.ledger.noteArrival(r, f.spec.Work(r))
		f.gateway.Send(r)
	}
	f.gateway.Advance(float64(now))
	for i, server := range f.servers {
		server.Advance(float64(now))
		if p := f.pods[i]; now%exporterPeriod == p.exporterPhase {
			f.lookAtGPU(p, server, now)
		}
	}
	f.loseImpatient(now)
	f.drain(now)
	f.ledger.at(float64(now - 1)).PodSeconds += float64(len(f.pods) + len(f.draining))
	f.turnReady(now)
	if f.outdated > 0 {
		f.resize(f.replicas, now)
	}
}

// lookAtGPU finds a large request running or not. Small ones come and go within a look, so it sees the share of time that they take.
func (f *Fleet) lookAtGPU(p *pod, server *servermodel.Server, now int) {
	if !f.terms.flowsEvenly() {
		p.utilization = 100 * float64(min(1, server.Running()))
		return
	}
	busySeconds := server.Totals().OutputTokens * f.spec.Alone
	sinceLastLook := min(exporterPeriod, now-max(0, p.readyAt))
	p.utilization = 100 * min(1, (busySeconds-p.busySeconds)/float64(sinceLastLook))
	p.busySeconds = busySeconds
}

func (f *Fleet) loseImpatient(now int) {
	if f.terms.Patience == 0 {
		return
	}
	for _, servers := range [][]*servermodel.Server{f.servers, f.draining} {
		for _, server := range servers {
			for _, r := range server.Abandon(float64(now) - f.terms.Patience.Seconds()) {
				f.noteLost(r)
			}
		}
	}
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
	return float64(waiting) * f.Offered() / max(1, f.Arrived())
}

// end counts what is still waiting by how long it has.
func (f *Fleet) end(end int) {
	for _, server := range slices.Concat(f.servers, f.draining) {
		for _, r := range server.Queue() {
			f.noteWait(r, float64(end)-r.At)
		}
	}
	for _, r := range f.gateway.Held() {
		f.noteWait(r, float64(end)-r.At)
	}
}
