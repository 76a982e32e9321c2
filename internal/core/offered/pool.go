package offered

import (
	"cmp"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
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
	// wentDown is set while the pods may still be finishing the last requests that the gateway sent.
	wentDown bool
	// lacksReplica is set while the pods may work on requests from a replica of the gateway that is not in the Traffic.
	lacksReplica bool
	maxBatch     float64
}

// longestRequest is how long the pods may work on after the gateway has sent its last request.
const longestRequest = demand.CostWindow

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
	p.lacksReplica = !front.IsWhole(p.Traffic) || front.LostAPod(reach, now)
	p.wentDown = len(front.Pods) == 0 && front.LostAPod(longestRequest, now)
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

// readTraffic reads a rise over the last half or quarter of the window, whichever is steeper, so that it shows as soon as in
// a pod's own queue. Any other change is read over the same window as the pods' work, so that the two cancel when the load is steady.
func (p *Pool) readTraffic(view *attribution.View, q Options) gateway.Traffic {
	whole := p.Read(view, q.Window, q.Until)
	half := p.Read(view, q.Window/2, q.Until)
	quarter := p.Read(view, q.Window/4, q.Until)
	steepest := half
	if quarter.Growth > half.Growth {
		steepest = quarter
	}
	whole.LeastHeld, steepest.LeastHeld = half.LeastHeld, half.LeastHeld
	if p.IsBlind || steepest.Growth <= 0 && whole.Growth <= 0 {
		return whole
	}
	// With long requests, a full pool may take in none for a while. What the queue gains by that pause is no rise.
	paused := max(0, whole.Served-steepest.Served)
	steepest.Served += paused
	if steepest.Growth > 0 {
		steepest.Growth = max(0, steepest.Growth-paused)
	}
	return steepest
}

// leastStandingQueue is the fewest held requests that show full pods. A larger pool needs one for each pod.
const leastStandingQueue = 2

// holdsBack reports whether a queue stands in the gateway because this workload's pods are full.
// With two roles either may be the cause, and a gateway that is blind holds requests for no good reason.
func (p *Pool) holdsBack() bool {
	if p == nil || p.IsBlind || len(p.Roles) != 1 || p.Served == 0 {
		return false
	}
	pods := p.Roles[0]
	standing := max(leastStandingQueue, float64(len(p.Members)))
	// One scrape is enough if the pods have queues too, and what is held is more than a burst: more than runs, and more than they will soon take in.
	takenSoon := p.Served * p.Width.Seconds() / 2
	isFlooded := pods.hasQueues() && p.Held >= max(standing, pods.Running, takenSoon)
	return isFlooded || p.LeastHeld >= standing
}
