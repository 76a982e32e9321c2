package offered

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Pool is a workload's gateway, with what has passed through it lately.
type Pool struct {
	*gateway.Front
	gateway.Traffic
	// Role is the workload's, and Roles has one entry for each role that has a pod.
	Role  gateway.Role
	Roles []RoleLoad
	// IsBlind is set if the gateway cannot read some of the pods.
	IsBlind bool
	// wasStalled and cameUp are set while the pods' work still shows a time in which the gateway sent them nothing.
	wasStalled, cameUp bool
	maxBatch           float64
}

// RoleLoad is what the pods of one role hold together.
type RoleLoad struct {
	Role             gateway.Role
	Pods             int
	Running, Waiting float64
	// growth is that of their queues, in requests per second. queued counts the pods on which a long queue stands.
	growth float64
	queued int
	// joined is by what part they outnumber the pods that served while the gateway's rates were measured.
	joined float64
}

// hasQueues reports whether a request waits for each pod. A single one may only wait for the next step.
func (l RoleLoad) hasQueues() bool { return l.Waiting >= max(1, float64(l.Pods)) }

type poolKey struct {
	Name
	labels cluster.LabelSet
	window time.Duration
	until  gpu.Time
}

// poolOf returns nil for a pod with no gateway.
func (r *Reader) poolOf(pod *cluster.Pod, name Name, q Options) *Pool {
	key := poolKey{name, pod.Labels, q.Window, q.Until}
	if known, isKnown := r.pools[key]; isKnown {
		return known
	}
	front := r.Gateways.Find(r.view, pod, name.Name)
	if front == nil {
		return nil
	}
	p := &Pool{Front: front, Role: gateway.RoleOf(pod), IsBlind: front.IsBlind(r.view, q.Until), maxBatch: front.MaxBatch(r.view)}
	p.Traffic = p.readTraffic(r.view, q)
	// The pods' samples reach back one window, and are up to a scrape and a poll old.
	reach := q.Window + r.view.Rules.Window
	p.wasStalled = front.WasStalled(r.view, reach, q.Until)
	now := cmp.Or(q.Until, r.view.Now)
	p.cameUp = front.CameUpAfter(now.Add(-reach))
	p.Roles = rolesOf(r.view, front.Members, q)
	for i := range p.Roles {
		p.Roles[i].joined = p.joinedLately(p.Roles[i].Role, now)
	}
	if r.pools == nil {
		r.pools = map[poolKey]*Pool{}
	}
	r.pools[key] = p
	return p
}

// readTraffic reacts to a rise as soon as a pod's own queue would. Any other change is read over
// the same window as the pods' work, so that the two cancel when the load is steady.
func (p *Pool) readTraffic(view *attribution.View, q Options) gateway.Traffic {
	whole := p.Read(view, q.Window, q.Until)
	recent := p.Read(view, demand.RecentWindow(q.Window), q.Until)
	if p.IsBlind || recent.Growth <= 0 && whole.Growth <= 0 {
		whole.LeastHeld = recent.LeastHeld
		return whole
	}
	// With long requests, a full pool may take in none for a while.
	recent.Served = max(recent.Served, whole.Served)
	return recent
}

func rolesOf(view *attribution.View, pods []*cluster.Pod, q Options) []RoleLoad {
	recent := demand.RecentWindow(q.Window)
	loads := []RoleLoad{{Role: gateway.Prefill}, {Role: gateway.Decode}}
	for _, pod := range pods {
		role := gateway.RoleOf(pod)
		load := &loads[slices.IndexFunc(loads, func(l RoleLoad) bool { return l.Role == role })]
		s := findQueue(finderOf(view, pod, Options{Until: q.Until}))
		load.Pods++
		running := latest(s.running)
		load.Running += running
		load.Waiting += latest(s.waiting)
		load.growth += s.queueGrowth(recent)
		leastWaiting := measure.Read(s.waiting, recent, window.Min, gpu.Sum).Value
		if demand.IsLongQueue(leastWaiting, running) {
			load.queued++
		}
	}
	return slices.DeleteFunc(loads, func(l RoleLoad) bool { return l.Pods == 0 })
}

// joinedLately compares a role's pods at a time with their mean number in the time of the Traffic.
func (p *Pool) joinedLately(role gateway.Role, now gpu.Time) float64 {
	var pods, meanPods float64
	for _, pod := range p.Members {
		if since := attribution.ServingSince(pod); gateway.RoleOf(pod) == role && since < now {
			pods++
			meanPods += max(0, min(1, p.At.Sub(since).Seconds()/p.Width.Seconds()))
		}
	}
	if meanPods == 0 {
		return 0
	}
	return pods/meanPods - 1
}

// ownRole is the load of the workload's role, in all workloads of the pool.
func (p *Pool) ownRole() RoleLoad {
	return p.firstRole(func(load RoleLoad) bool { return load.Role == p.Role })
}

// otherRole has no pods unless the pool splits prefill from decode.
func (p *Pool) otherRole() RoleLoad {
	return p.firstRole(func(load RoleLoad) bool { return load.Role != p.Role })
}

func (p *Pool) firstRole(matches func(RoleLoad) bool) RoleLoad {
	if i := slices.IndexFunc(p.Roles, matches); i >= 0 {
		return p.Roles[i]
	}
	return RoleLoad{}
}

// leastStandingQueue is the fewest held requests that show full pods. A larger pool needs one for each pod.
const leastStandingQueue = 2

// holdsBack reports whether a queue stands in the gateway because this workload's pods are full.
// With two roles either may be the cause, and a gateway that is blind holds requests for no good reason.
func (p *Pool) holdsBack() bool {
	if p == nil || p.IsBlind || len(p.Roles) != 1 {
		return false
	}
	return p.Served > 0 && p.LeastHeld >= max(leastStandingQueue, float64(len(p.Members)))
}

// addTo gives a pod's terms their part of what the gateway, or the other role, holds back. It gives a reason if they would mislead.
func (p *Pool) addTo(terms *demand.Terms, goal demand.Goal) gpu.Reason {
	own, other := p.ownRole(), p.otherRole()
	nothingRuns := own.Running+other.Running == 0
	wasCutOff := p.cameUp || p.IsDown && nothingRuns
	if wasCutOff && terms.Busy < demand.WholePod {
		return gpu.GatewayNotScraped // the pods have idled because no request could reach them
	}
	if p.wasStalled {
		return gpu.GatewayBlind // the pods idle, and then get the whole queue at once
	}
	isStarved := other.queued > other.Pods/2 && own.queued == 0
	if p.Scraped == 0 && isStarved {
		return gpu.Starved // only the gateway could tell how much work this role is missing
	}
	if p.Scraped == 0 {
		return "" // the pods' own work is the least that the demand can be
	}
	pool := demand.Pool{Served: p.Served, Shed: p.Shed, Growth: p.Growth, Held: p.Held, Joined: own.joined, Goal: goal}
	pool.IsFull = p.Held > 0 || own.hasQueues() || other.hasQueues()
	// Requests that pile up in the other role's queue count as dispatched, but have not reached this role.
	// A gateway that holds requests refills that queue in bursts, so it then only swings.
	if p.Held == 0 && other.queued > 0 && other.growth > 0 && other.growth < pool.Served {
		pool.Served -= other.growth
		pool.Growth += other.growth
	}
	if p.IsBlind {
		pool.Held = 0
	}

	holdsMost := p.Held > 0 && p.Shed+p.Growth > p.Served
	sendsNothing := p.Held > 0 && p.Served == 0 && nothingRuns
	switch {
	case sendsNothing, p.IsBlind && holdsMost && own.queued+other.queued == 0:
		return gpu.GatewayBlind
	case isStarved && pool.Shed+pool.Growth <= 0:
		return gpu.Starved // clients give up in the other role's queue, where nothing counts them
	case isStarved && pool.IsUnderstated():
		return gpu.Starved // the full role grows by the part that counts, and this one would shrink for the rest
	}
	*terms = demand.Behind(pool, *terms)
	terms.Queue = terms.Queue || p.Has(gpu.GatewayHeld)
	return ""
}
