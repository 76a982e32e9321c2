// Package demand answers one question: how much work is offered to a pod? It is
// a pure function of recent samples, and knows nothing of Kubernetes.
//
// Demand is the work being done (plain.go or batching.go) plus what the queue shows that the pod cannot
// do (this file). For an LLM server, knowledge.go learns what a pod can do, and capacity.go applies the options to that.
//
// Some words recur:
//   - An engine is one scheduler in a pod, such as a data-parallel rank. Its batch is the requests that it runs at once.
//   - A step is one pass through the model. It gives each request in the batch a token.
//   - The base is the time that a step would take with an empty batch. Crowding is how much each request adds to it.
//   - An interval lasts from one scrape to the next. A slice joins intervals, so that it has about a fixed length.
package demand

import (
	"math"
	"time"
)

// Terms are the parts of gpu_demand, each in percent of one pod. They add up to it.
type Terms struct {
	// FromRequests is set if Busy comes from the server's requests and tokens, not from the GPU's utilization.
	FromRequests bool
	// Queue is set if the pod reports one. Without it, demand is just Busy.
	Queue bool
	// Busy is the work being done, Growth the work that arrives on top of that,
	// and Backlog what it takes to clear the queue in drainTime.
	Busy, Growth, Backlog float64
}

// Total is the value of gpu_demand.
func Total(t Terms) float64 { return t.Busy + t.Growth + t.Backlog }

// Queue is a pod's waiting requests over RecentWindow, and the requests that it finishes.
type Queue struct {
	Mean, Min float64
	// Growth is in requests per second, and negative if the queue shrinks.
	Growth float64
	// Workload sums up the queues of all the workload's pods, this one included. It is needed only if Growth is not 0.
	Workload Queues
	// Completions is nil if the pod does not report them.
	Completions *Completions
}

// Completions are finished requests per second, over RecentWindow and over up to CostWindow.
type Completions struct{ Recent, Long float64 }

// RecentWindow is half the window, so that the queue reacts sooner than Busy.
func RecentWindow(window time.Duration) time.Duration { return window / 2 }

// recentCost is the work in one request, in percent of a pod for one second. A pod that is 80% busy and finishes
// 2 a second has a cost of 40. longBusy is over the time of Completions.Long. assumedSeconds is for a pod that counts no completions.
func (q *Queue) recentCost(longBusy, assumedSeconds float64) float64 {
	if !q.countsCompletions() {
		return WholePod * assumedSeconds
	}
	return longBusy / q.Completions.Long
}

func (q *Queue) countsCompletions() bool { return q.Completions != nil && q.Completions.Long > 0 }

// addTo adds the queue's terms. A pod that does 100 while its queue grows by 3 times what it finishes is offered 400.
func (q *Queue) addTo(terms Terms, cost float64) Terms {
	limit := float64(maxGrowth)
	if !q.countsCompletions() {
		limit = WholePod // the cost is only assumed
	}
	growth := cost * q.Growth
	draining := max(0, -growth)
	backlog := min(maxBacklog, cost*q.Mean/drainTime.Seconds())

	terms.Queue = true
	switch {
	case growth > 0:
		terms.Growth = min(limit, growth) * q.Workload.NetShare
		terms.Backlog = backlog * q.Workload.NetShare
	case q.isBypassed(draining):
		// New requests go to other pods, and count there. The old ones counted as growth when they came.
		terms.Busy = max(0, terms.Busy-draining)
		terms.Backlog = backlog
	default:
		terms.Backlog = max(0, backlog-draining)
	}
	return terms
}

// isBypassed reports whether the pod mostly works off an old queue, while another has a far shorter one.
func (q *Queue) isBypassed(draining float64) bool {
	return q.countsCompletions() && draining >= bypassedDrain && q.Workload.Shortest < q.Mean/farShorter
}

// Queues sums up the queues of all of a workload's pods.
type Queues struct {
	// NetShare, from 0 to 1, is how much of their growth is not made up for by others that shrink.
	// When a router only moves a backlog from old pods to new ones, no more work is offered.
	NetShare float64
	// Shortest is the lowest Mean.
	Shortest float64
}

// SumUp needs only the Mean and the Growth of each queue.
func SumUp(queues []Queue) Queues {
	all := Queues{NetShare: 1, Shortest: math.Inf(1)}
	var net, gross float64
	for _, q := range queues {
		net += q.Growth
		gross += max(0, q.Growth)
		all.Shortest = min(all.Shortest, q.Mean)
	}
	if gross > 0 {
		all.NetShare = max(0, net) / gross
	}
	return all
}
