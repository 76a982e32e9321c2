package demand

// Pool is what a gateway shows of all the pods behind it. Its rates are in requests per second.
type Pool struct {
	// Served went to the pods. Shed were refused or timed out. Growth is that of the Held requests, and negative if they drain.
	Served, Shed, Growth, Held float64
	// HasQueue is set if requests wait, in the gateway or in the pods. PodsAreFull is set if they are proven to wait for these pods.
	HasQueue, PodsAreFull bool
	// MaxIntake is the rate at which the pods can take requests in, or 0 if that is unknown.
	MaxIntake float64
	// Joined is how much the pool has grown since Served was measured: 0.5 if 4 pods have just become 6.
	Joined float64
	// Goal is that of the query.
	Goal Goal
}

// excess is what arrives beyond what is served. It is negative while a queue drains.
//
// A client that is refused often tries again, and a quota refuses requests that no pod would get.
// So what is shed counts only while the pods are full, and at most doubles them in one step.
// More counts only if the queue is long enough to explain it, since a request that times out there cannot be tried again quickly.
func (p Pool) excess() float64 {
	mostShed := 0.0
	if p.HasQueue {
		mostShed = max(p.Served, p.Held/drainTime.Seconds())
	}
	excess := min(p.Shed+p.Growth, max(0, p.Growth)+mostShed)
	if excess < -p.Served {
		return 0 // more has left the queue than was served or shed, so it was lost
	}
	return excess
}

// CountsAllExcess reports whether more arrives than is served, and all of that counts. It does not if the gateway is
// not scraped, if clients give up in a pod's queue, or if so much is shed that a part is taken for retries.
func (p Pool) CountsAllExcess() bool {
	seen := p.Shed + p.Growth
	return seen > 0 && seen <= p.excess()
}

// servedNow is what the pods get through at present. While requests are held, the count of dispatches errs in both directions.
func (p Pool) servedNow() float64 {
	if p.Held == 0 {
		return p.Served
	}
	// New pods are filled from the queue at once, before the rates show it. Their part must not be asked for twice.
	served := p.Served * (1 + p.Joined)
	switch {
	case p.MaxIntake == 0:
		return served
	case p.PodsAreFull:
		// A dispatch also counts if it only fills a batch, or if its client gives up a moment later.
		return min(served, p.MaxIntake)
	default:
		// The pods may have room, so only the part that is credited to new pods is capped.
		return min(served, max(p.Served, p.MaxIntake))
	}
}

// Behind returns a pod's terms with its part of what the gateway holds back: its work, times what is offered over what is served.
// The one ratio holds for every workload and role of the pool, so each answers its own share.
func Behind(p Pool, terms Terms) Terms {
	if p.Served == 0 {
		if p.Held > 0 && terms.Busy > 0 {
			terms.Backlog = maxBacklog
		}
		return terms
	}
	offered := p.Served + p.excess()
	served := p.servedNow()
	cost := terms.Busy / served
	extra := cost * (offered - served)
	terms.Growth = min(maxGrowth, terms.Growth+max(0, extra))
	terms.Busy += min(0, extra) // old requests were answered when they came
	terms.Backlog = min(p.mostBacklog(terms), terms.Backlog+max(0, cost*p.Held/drainTime.Seconds()+min(0, extra)))
	return terms
}

// mostBacklog is higher while the wait in the gateway breaks a goal. Every new request waits
// behind that queue, and new pods do take it over. So it may add as large a part to all the work as it may to one pod's.
func (p Pool) mostBacklog(terms Terms) float64 {
	wait := p.Held / p.Served
	if p.Goal.Within == 0 || wait <= p.Goal.Within.Seconds() {
		return maxBacklog
	}
	return maxBacklog * max(1, (terms.Busy+terms.Growth)/WholePod)
}

// Awake is the least demand that keeps one pod, at any target.
const Awake = 1

// WithNoPods is the demand of the requests that find no pod. A request that takes a whole pod for
// 2 seconds has a cost of 200. If the cost is unknown, it is 0, and one pod is asked for.
func WithNoPods(perSecond, cost float64) float64 {
	return max(Awake, min(WholePod+maxGrowth, perSecond*cost))
}

// CanOnlyGrow reports whether a total asks for at least so many pods, whatever the target is.
func CanOnlyGrow(total float64, pods int) bool { return pods <= 1 || total >= WholePod*float64(pods) }
