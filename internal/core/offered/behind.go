package offered

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// addTo gives a pod's terms their part of what the gateway, or the other role, holds back. It gives a reason if they would mislead.
// The capacity is nil for a server that does not batch.
func (p *Pool) addTo(terms *demand.Terms, capacity *Capacity) gpu.Reason {
	flow := p.flowToOwnRole(capacity)
	if reason := p.whyWorkIsHidden(*terms, flow); reason != "" {
		return reason
	}
	if p.Scraped == 0 {
		return "" // the pods' own work is the least that the demand can be
	}
	*terms = demand.Behind(flow, *terms)
	terms.Queue = terms.Queue || p.Has(gpu.GatewayHeld)
	return ""
}

// flowToOwnRole is the gateway's traffic as the workload's role meets it.
func (p *Pool) flowToOwnRole(capacity *Capacity) demand.Pool {
	own, other := p.ownRole(), p.otherRole()
	flow := demand.Pool{
		Served:      p.Served,
		Shed:        p.Shed,
		Growth:      p.Growth,
		Held:        p.Held,
		HasQueue:    p.Held > 0 || own.hasQueues() || other.hasQueues(),
		PodsAreFull: p.holdsBack(),
		Joined:      own.joined,
		Goal:        capacity.reachableGoal(),
	}
	if capacity != nil {
		flow.MaxIntake = own.maxIntake(capacity.costInPool)
	}
	// Requests that pile up in the other role's queue count as dispatched, but have not reached this role.
	// A gateway that holds requests refills that queue in bursts, so it then only swings.
	pilesUpBefore := p.Held == 0 && other.queued > 0 && other.growth > 0 && other.growth < p.Served
	if pilesUpBefore {
		flow.Served -= other.growth
		flow.Growth += other.growth
	}
	// One of a gateway's two replicas may get half of the arrivals and a quarter of the pods' room. Its own ratio is then twice too high.
	// The servers' count is only for this case, because they count a call with 32 inputs as 32 requests.
	if p.lacksReplica {
		flow.Served = max(flow.Served, own.finished+own.growth)
	}
	if p.IsBlind {
		flow.Held = 0
	}
	return flow
}

// whyWorkIsHidden has one rule: there is no value if something keeps requests from a pod that has room, and nothing counts them all.
// That can be a gateway that is away, one that cannot read the pods, or the other role.
func (p *Pool) whyWorkIsHidden(terms demand.Terms, flow demand.Pool) gpu.Reason {
	switch {
	case p.wasAway() && terms.Busy < demand.WholePod:
		return gpu.GatewayNotScraped
	case p.holdsBlindly():
		return gpu.GatewayBlind
	case p.isStarved() && !flow.CountsAllExcess():
		return gpu.Starved
	default:
		return ""
	}
}

// wasAway reports whether the pods' work covers a time in which no request could reach them.
// Requests that still run long after the gateway went down have come another way.
func (p *Pool) wasAway() bool {
	isCutOff := p.IsDown && p.isIdle()
	return p.cameUp || p.wentDown || isCutOff
}

// holdsBlindly reports whether the gateway holds requests for pods that are not full. They idle, and then get the whole queue at once.
func (p *Pool) holdsBlindly() bool {
	sendsNothing := p.Held > 0 && p.Served == 0 && p.isIdle()
	holdsMost := p.Held > 0 && p.Shed+p.Growth > p.Served
	podsHaveRoom := p.ownRole().queued+p.otherRole().queued == 0
	return p.wasStalled || sendsNothing || p.IsBlind && holdsMost && podsHaveRoom
}

// isStarved reports whether requests wait for most pods of the other role, and for none of this one.
func (p *Pool) isStarved() bool {
	other := p.otherRole()
	return other.queued > other.Pods/2 && p.ownRole().queued == 0
}

func (p *Pool) isIdle() bool { return p.ownRole().Running+p.otherRole().Running == 0 }
