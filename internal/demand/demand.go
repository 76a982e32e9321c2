// Package demand answers one question: how much work is offered to a pod? It is
// a pure function of the pod's windows, and knows nothing of Kubernetes.
package demand

import "time"

// Terms are the parts of gpu_demand, each in percent of one pod. They add up to it.
type Terms struct {
	// FromRequests is set if Busy is running requests against the capacity, not the GPU's utilization.
	FromRequests bool
	// Queue is set if the pod reports one. Without it, demand is just Busy.
	Queue bool
	// Busy is the work being done, Growth the work that arrives on top of that,
	// and Backlog what it takes to clear the queue in drainTime.
	Busy, Growth, Backlog float64
}

// Pod is what one pod's windows show.
type Pod struct {
	// Window is the width that was asked for.
	Window time.Duration
	// Capacity is how many requests the pod runs at once, or 0 if that is unknown.
	Capacity float64

	// Busy is in percent of the pod, over Window. LongBusy is its mean over up to CostWindow.
	Busy, LongBusy float64
	// FromRequests is set if those two come from running requests, and not from utilization.
	FromRequests bool
	// RanNothing is set if the server reports its running requests, and had none in Window.
	RanNothing bool
	// WasIdle is set if it had none at some time in RecentWindow.
	WasIdle bool

	// Queue and Completions are nil if the pod does not report them.
	Queue       *Queue
	Completions *Completions
}

// Queue is the waiting requests over RecentWindow.
type Queue struct {
	Mean, Min       float64
	GrowthPerSecond float64
}

// Completions are finished requests per second, over RecentWindow and over the time of LongBusy.
type Completions struct{ Recent, Long float64 }

// CostWindow is how far back the cost of a request is measured. It is no longer
// than an HPA waits before scaling down, so a rise in cost is seen before pods go.
const CostWindow = 5 * time.Minute

// RecentWindow is half the window, so that the queue reacts sooner than Busy.
func RecentWindow(window time.Duration) time.Duration { return window / 2 }

const (
	// drainTime is how soon a backlog should be cleared. If a request costs 2 s of
	// a pod, 30 waiting are 60 s of work: one more pod, so 100.
	drainTime = time.Minute

	// The caps keep a queue that builds while new pods start from being answered again and again.
	maxGrowth  = 100
	maxBacklog = 400

	// Where no counter tells, a request is taken to need this long of a whole pod, or of one batch slot.
	assumedWork     = 2 * time.Second
	assumedSlotTime = 30 * time.Second

	// A full pod that finishes fewer requests than this in RecentWindow is better judged by its utilization.
	fewCompletions = 3
	// spinning is a utilization that cannot be real work if the server has no request.
	spinning = 90
)

// Of returns the work offered to a pod: what it does, plus what its queue shows that it cannot do.
func Of(pod Pod) Terms {
	if pod.Queue == nil {
		return Terms{FromRequests: pod.FromRequests, Busy: pod.Busy}
	}
	cost := pod.requestCost()
	return Terms{
		FromRequests: pod.FromRequests,
		Queue:        true,
		Busy:         pod.workDone(cost),
		Growth:       min(maxGrowth, cost*pod.queueGrowth()),
		Backlog:      min(maxBacklog, cost*pod.Queue.Mean/drainTime.Seconds()),
	}
}

// Total is the value of gpu_demand.
func Total(t Terms) float64 { return t.Busy + t.Growth + t.Backlog }

// requestCost is the work in one request, in percent of a pod for one second.
// It is 0 for a server that is idle or finishes nothing: more pods would not move its queue.
func (p Pod) requestCost() float64 {
	switch {
	case p.Completions != nil && p.Completions.Long == 0:
		return 0
	case p.Completions != nil:
		return p.LongBusy / p.Completions.Long
	case p.Capacity > 0:
		return min(100, p.LongBusy) * assumedSlotTime.Seconds() / p.Capacity
	default:
		return p.LongBusy * assumedWork.Seconds()
	}
}

// queueGrowth is 0 for a pod that has only just been given traffic. Its queue
// jumps from nothing to its usual length, and that says nothing about the load.
func (p Pod) queueGrowth() float64 {
	if p.WasIdle {
		return 0
	}
	return max(0, p.Queue.GrowthPerSecond)
}

// workDone corrects utilization by what the server itself reports.
func (p Pod) workDone(cost float64) float64 {
	if p.FromRequests {
		return p.Busy
	}
	if p.spinsIdle() {
		return 0
	}
	if !p.finishesOften(cost) {
		return p.Busy
	}
	// Utilization is a few instants. Completions count all that happened between them.
	completed := min(100, cost*p.Completions.Recent)
	if p.Queue.Min > 0 {
		// Under a standing queue, fewer completions mean heavier requests and not less work.
		return max(completed, p.Busy)
	}
	return completed
}

// spinsIdle reports whether the GPU is kept busy by a server that has no request.
func (p Pod) spinsIdle() bool {
	return p.RanNothing && p.Queue.Mean == 0 && p.Busy >= spinning
}

func (p Pod) finishesOften(cost float64) bool {
	if p.Completions == nil || cost <= 0 {
		return false
	}
	completionsWhenFull := 100 * RecentWindow(p.Window).Seconds() / cost
	return completionsWhenFull >= fewCompletions
}
