package aggregate

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// offeredWork measures a pod's windows, and hands them to package demand.
func offeredWork(a *Aggregator, q Query, of object) Reading {
	s := findServer(of.find)
	batches := a.batches(of, s, q)

	var reading Reading
	switch {
	case !isReported(s.waiting) && a.RefusedFor(gpu.Waiting, s.tracks()):
		reading = omitted(gpu.NoSeries) // its queue is hidden, and half the terms would pass for low demand
	case batches:
		reading = a.batchingDemand(of, s, q)
	default:
		reading = a.plainDemand(of, s, q)
	}
	if reading.Terms != nil {
		reading.Value = demand.Total(*reading.Terms)
	}
	reading.Batches = batches
	return reading
}

// batches reports whether anything shows that a pod runs a batching server. Its own series may have stopped, or never begun.
func (a *Aggregator) batches(of object, s server, q Query) bool {
	byOption := q.Capacity > 0 || q.TokenTime > 0
	return byOption || of.pod.RunsLLM || s.batches() || a.workloadOf(of, q).batches()
}

func (a *Aggregator) plainDemand(of object, s server, q Query) Reading {
	utilization := of.find(gpu.Utilization)
	reading := read(utilization, q.Window, q.Stat, q.GPUs)
	if reading.Omitted != "" {
		return reading
	}
	queue, reason := a.readQueue(of, s, q, &reading)
	if reason != "" {
		return omitted(reason)
	}
	pod := demand.Plain{Window: q.Window, Busy: reading.Value, Queue: queue}
	if queue != nil {
		pod.LeastBusy = read(utilization, q.Window, window.Min, q.GPUs).Value
		pod.LongBusy = read(utilization, s.costWindow(), window.Mean, q.GPUs).Value
	}
	reading.Terms = new(pod.Demand())
	return reading
}

func (a *Aggregator) batchingDemand(of object, s server, q Query) Reading {
	if !isReported(s.running) {
		return omitted(gpu.NoServerSeries)
	}
	reading := read(s.running, q.Window, q.Stat, gpu.Sum)
	if reading.Omitted != "" {
		return reading
	}
	queue, reason := a.readQueue(of, s, q, &reading)
	if reason != "" {
		return omitted(reason)
	}
	history := s.history()
	if s.runsUncounted(history) {
		return omitted(gpu.NoServerSeries)
	}
	reading.Capacity = a.workloadOf(of, q).capacityOf(of.pod, history)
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
func (a *Aggregator) readQueue(of object, s server, q Query, reading *Reading) (*demand.Queue, gpu.Reason) {
	if s.isStalled(a.Rules.MaxWindow) {
		return nil, gpu.Stalled
	}
	if !isReported(s.waiting) || s.waiting.Absent == gpu.HiddenQueue {
		return nil, ""
	}
	recent := demand.RecentWindow(q.Window)
	waiting := read(s.waiting, recent, window.Mean, gpu.Sum)
	if waiting.Omitted != "" {
		return nil, waiting.Omitted
	}
	reading.At = min(reading.At, waiting.At)

	queue := &demand.Queue{
		Mean:        waiting.Value,
		Min:         read(s.waiting, recent, window.Min, gpu.Sum).Value,
		Growth:      s.queueGrowth(recent),
		Completions: s.completions(recent, q.Stat),
	}
	if queue.Growth != 0 {
		queue.Workload = a.workloadOf(of, q).queues()
	}
	return queue, ""
}
