// Package offered is the home of gpu_demand. It turns the tracks of a pod and of its siblings
// into the inputs of package demand, which holds the arithmetic. It does no I/O.
package offered

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Reader remembers what it has worked out for each workload, so use one for one view.
type Reader struct {
	// Memory keeps what is learned for later views. If it is nil, the Reader knows only what its view shows.
	Memory   *Memory
	Gateways gateway.Map

	view      *attribution.View
	workloads map[workloadKey]*workload
	pools     map[poolKey]*Pool
	finds     finds
}

// Finder returns what one pod has for a signal.
type Finder = func(gpu.Signal) attribution.Found

// Pod is a pod, and the way to its samples.
type Pod struct {
	*cluster.Pod
	Find Finder
}

// Options are those of the query.
type Options struct {
	demand.Options
	Stat window.Stat
	GPUs gpu.Combine
	// Container is empty for all.
	Container string
	// Until is set if only the samples before that time are read.
	Until gpu.Time
}

func (q Options) isOfThePresent() bool { return q.Until == 0 }

// Work is a pod's gpu_demand, with what it rests on.
type Work struct {
	measure.Reading
	// Terms is nil if the value is omitted.
	Terms *demand.Terms
	// Batches is set for an LLM server, even one with no value. Capacity is then what the value is measured against.
	Batches  bool
	Capacity *Capacity
	// Pool is nil for a pod with no gateway.
	Pool *Pool
}

// Capacity is what a pod can sustain, and the kind of GPU for which that was learned.
type Capacity struct {
	demand.Capacity
	Card string
	// LacksTokenSeries is set if no series counts its tokens. IsOneStep is set if its requests end with their first token.
	LacksTokenSeries, IsOneStep bool
	// RequestSeconds is the mean length of the pod's recent requests, or 0.
	RequestSeconds float64
	// costInPool is the learned cost of a request on any pod behind its gateway, whatever the options are. It is 0 if unknown.
	costInPool float64
}

// reachableGoal is the zero value if there is no goal, or none that more pods could meet.
func (c *Capacity) reachableGoal() demand.Goal {
	if c == nil || c.Goal == nil || c.Goal.IsUnreachable() {
		return demand.Goal{}
	}
	return c.Goal.Goal
}

func omitted(reason gpu.Reason) Work { return Work{Reading: measure.Omitted(reason)} }

// Read measures a pod's windows, and hands them to package demand.
func (r *Reader) Read(view *attribution.View, of Pod, q Options) Work {
	r.view = view
	s := findServer(of.Find)
	batches := r.batches(of, s, q)
	pool := r.poolOf(of.Pod, NameOf(of.Pod), q)
	var work Work
	switch {
	case s.lacksRefusedSeries(view):
		work = omitted(gpu.NoSeries)
	case batches:
		work = r.llmDemand(of, s, pool, q)
	default:
		work = r.plainDemand(of, s, q)
	}
	if work.Terms != nil && pool != nil {
		if reason := pool.addTo(work.Terms, work.Capacity); reason != "" {
			work = omitted(reason)
		}
	}
	if work.Terms != nil {
		work.Value = demand.Total(*work.Terms)
	}
	work.Batches = batches
	work.Pool = pool
	return work
}

func (r *Reader) memory() *Memory {
	if r.Memory == nil {
		r.Memory = NewMemory()
	}
	return r.Memory
}

// RunsLLM reports whether a pod runs an LLM server: by its image, or by the series that it or a sibling has in the view.
func (r *Reader) RunsLLM(view *attribution.View, of Pod) bool {
	r.view = view
	return r.batches(of, findServer(of.Find), Options{})
}

// batches reports whether anything shows that a pod runs an LLM server. Its own series may have stopped, or never begun.
func (r *Reader) batches(of Pod, s *server, q Options) bool {
	byOption := q.MaxBatch > 0 || q.TokenTime > 0 || q.FirstToken.Within > 0
	return byOption || of.RunsLLM || s.batches() || r.workloadOf(of, q).batches()
}

func (r *Reader) plainDemand(of Pod, s *server, q Options) Work {
	utilization := of.Find(gpu.Utilization)
	work := Work{Reading: measure.Read(utilization, q.Window, q.Stat, q.GPUs)}
	if work.Omitted != "" {
		return work
	}
	if s.isStalled(r.view.Rules) {
		return omitted(gpu.Stalled)
	}
	s.finished = s.finishedByQueueHolders(demand.RecentWindow(q.Window))
	queue, reason := r.readQueue(of, s, q, &work)
	if reason != "" {
		return omitted(reason)
	}
	pod := demand.Plain{Window: q.Window, Busy: work.Value, Queue: queue}
	if queue != nil {
		pod.LeastBusy = measure.Read(utilization, q.Window, window.Min, q.GPUs).Value
		pod.LongBusy = measure.Read(utilization, s.costWindow(), window.Mean, q.GPUs).Value
	}
	work.Terms = new(pod.Demand())
	return work
}

func (r *Reader) llmDemand(of Pod, s *server, pool *Pool, q Options) Work {
	if reason := s.alignSeries(); reason != "" {
		return omitted(reason)
	}
	if s.worksUntimed() {
		return r.untimedDemand(of, s, q)
	}
	work := Work{Reading: measure.Read(s.running, q.Window, q.Stat, gpu.Sum)}
	if work.Omitted != "" {
		return work
	}
	if s.isStalled(r.view.Rules) {
		return s.stalledOrIdle(of, work)
	}
	queue, reason := r.readQueue(of, s, q, &work)
	if reason != "" {
		return omitted(reason)
	}
	work.Capacity = r.workloadOf(of, q).capacityOf(of.Pod, s, pool)
	room := borrowScratch()
	defer room.release()
	pod := demand.Batching{
		Window:       q.Window,
		CostWindow:   s.costWindow(),
		Stat:         q.Stat,
		History:      s.history(max(q.Window, s.costWindow()), room),
		Capacity:     work.Capacity.Capacity,
		Queue:        queue,
		SharedSince:  r.workloadOf(of, q).sharedSince(),
		ServingSince: attribution.ServingSince(of.Pod),
		IsHeldBack:   pool.holdsBack(),
	}
	work.Terms = new(pod.Demand())
	work.Capacity.RequestSeconds = pod.History.RequestSeconds()
	// The series has stopped for so long that its samples are gone. Without it only a full pod can be told.
	if work.Capacity.NeedsFirstTokens && !pod.History.TimesStart && work.Terms.Busy < demand.WholePod {
		return omitted(gpu.Stale)
	}
	if s.hasAllSlotsInUse() {
		work.Terms.Busy = max(demand.WholePod, work.Terms.Busy)
	}
	return work
}

// untimedDemand is for requests that end in the step in which they start, on a server that does not time them.
// Nothing is batched across steps there, so the GPU's utilization follows the load.
func (r *Reader) untimedDemand(of Pod, s *server, q Options) Work {
	work := r.plainDemand(of, s, q)
	if work.Omitted == gpu.NoSeries {
		return omitted(gpu.Untimed)
	}
	return work
}

// stalledOrIdle tells a server that is stuck from one whose gauge only keeps its last request.
func (s *server) stalledOrIdle(of Pod, work Work) Work {
	keepsLastRequest := firstUsable(s.running).Source.SetAtRequestEnd
	if !keepsLastRequest || latest(s.waiting) > 0 || latest(of.Find(gpu.Utilization)) > 0 {
		return omitted(gpu.Stalled)
	}
	work.Terms = &demand.Terms{FromRequests: true, Queue: isReported(s.waiting)}
	return work
}

// readQueue returns nil for a pod that reports no queue. It moves the work's time back to the queue's, if that is older.
func (r *Reader) readQueue(of Pod, s *server, q Options, work *Work) (*demand.Queue, gpu.Reason) {
	if !isReported(s.waiting) || s.waiting.Absent == gpu.HiddenQueue {
		return nil, ""
	}
	recent := demand.RecentWindow(q.Window)
	waiting := measure.Read(s.waiting, recent, window.Mean, gpu.Sum)
	if waiting.Omitted != "" {
		return nil, waiting.Omitted
	}
	work.At = min(work.At, waiting.At)
	queue := &demand.Queue{
		Mean:        waiting.Value,
		Min:         measure.Read(s.waiting, recent, window.Min, gpu.Sum).Value,
		Growth:      s.queueGrowth(recent),
		Completions: s.completions(recent, q.Stat),
	}
	if queue.Growth != 0 {
		queue.Workload = r.workloadOf(of, q).queues()
	}
	return queue, ""
}
