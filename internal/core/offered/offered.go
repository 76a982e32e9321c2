// Package offered is the home of gpu_demand. It turns the tracks of a pod and of its siblings
// into the inputs of package demand, which holds the arithmetic. It does no I/O.
package offered

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Reader remembers what it has learned of each workload, so use one for one view. The zero value is ready.
type Reader struct {
	view      *attribution.View
	workloads map[workloadKey]*workload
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

// Work is a pod's gpu_demand, with what it rests on.
type Work struct {
	measure.Reading
	Terms *demand.Terms
	// Batches is set for a batching server, even one with no value. Capacity is then what the value is measured against.
	Batches  bool
	Capacity *demand.Capacity
}

func omitted(reason gpu.Reason) Work { return Work{Reading: measure.Omitted(reason)} }

// Read measures a pod's windows, and hands them to package demand.
func (r *Reader) Read(view *attribution.View, of Pod, q Options) Work {
	r.view = view
	s := findServer(of.Find)
	batches := r.batches(of, s, q)

	var reading Work
	switch {
	case !isReported(s.waiting) && r.view.RefusedFor(gpu.Waiting, s.tracks()):
		reading = omitted(gpu.NoSeries) // its queue is hidden, and half the terms would pass for low demand
	case batches:
		reading = r.batchingDemand(of, s, q)
	default:
		reading = r.plainDemand(of, s, q)
	}
	if reading.Terms != nil {
		reading.Value = demand.Total(*reading.Terms)
	}
	reading.Batches = batches
	return reading
}

// RunsLLM reports whether a pod runs an LLM server: by its image, or by the series that it or a sibling has in the view.
func (r *Reader) RunsLLM(view *attribution.View, of Pod) bool {
	r.view = view
	return r.batches(of, findServer(of.Find), Options{})
}

// batches reports whether anything shows that a pod runs a batching server. Its own series may have stopped, or never begun.
func (r *Reader) batches(of Pod, s server, q Options) bool {
	byOption := q.MaxBatch > 0 || q.TokenTime > 0
	return byOption || of.Pod.RunsLLM || s.batches() || r.workloadOf(of, q).batches()
}

func (r *Reader) plainDemand(of Pod, s server, q Options) Work {
	utilization := of.Find(gpu.Utilization)
	reading := Work{Reading: measure.Read(utilization, q.Window, q.Stat, q.GPUs)}
	if reading.Omitted != "" {
		return reading
	}
	queue, reason := r.readQueue(of, s, q, &reading)
	if reason != "" {
		return omitted(reason)
	}
	pod := demand.Plain{Window: q.Window, Busy: reading.Value, Queue: queue}
	if queue != nil {
		pod.LeastBusy = measure.Read(utilization, q.Window, window.Min, q.GPUs).Value
		pod.LongBusy = measure.Read(utilization, s.costWindow(), window.Mean, q.GPUs).Value
	}
	reading.Terms = new(pod.Demand())
	return reading
}

func (r *Reader) batchingDemand(of Pod, s server, q Options) Work {
	if !isReported(s.running) {
		return omitted(gpu.NoServerSeries)
	}
	reading := Work{Reading: measure.Read(s.running, q.Window, q.Stat, gpu.Sum)}
	if reading.Omitted != "" {
		return reading
	}
	queue, reason := r.readQueue(of, s, q, &reading)
	if reason != "" {
		return omitted(reason)
	}
	history := s.history()
	if s.runsUncounted(history) {
		return omitted(gpu.NoServerSeries)
	}
	reading.Capacity = r.workloadOf(of, q).capacityOf(of.Pod, history)
	reading.Terms = new(demand.Batching{
		Window:     q.Window,
		CostWindow: s.costWindow(),
		Stat:       q.Stat,
		History:    history,
		Capacity:   *reading.Capacity,
		Queue:      queue,
	}.Demand())
	if s.waiting.Absent == gpu.HiddenQueue {
		reading.Terms.Busy = max(100, reading.Terms.Busy) // all its slots are in use
	}
	return reading
}

// readQueue returns nil for a pod that reports no queue. It moves the reading's time back to the queue's, if that is older.
func (r *Reader) readQueue(of Pod, s server, q Options, reading *Work) (*demand.Queue, gpu.Reason) {
	if s.isStalled(r.view.Rules.MaxWindow) {
		return nil, gpu.Stalled
	}
	if !isReported(s.waiting) || s.waiting.Absent == gpu.HiddenQueue {
		return nil, ""
	}
	recent := demand.RecentWindow(q.Window)
	waiting := measure.Read(s.waiting, recent, window.Mean, gpu.Sum)
	if waiting.Omitted != "" {
		return nil, waiting.Omitted
	}
	reading.At = min(reading.At, waiting.At)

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
