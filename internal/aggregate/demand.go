package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// offeredWork measures a pod's windows, and hands them to package demand.
func offeredWork(a *Aggregator, q Query, find finder) Reading {
	s := server{waiting: find(gpu.Waiting), running: find(gpu.Running), finished: find(gpu.Finished)}
	if a.hidesLoad(s, q) {
		return omitted(gpu.NoSeries)
	}

	pod := demand.Pod{Window: q.Window, Capacity: q.Capacity, FromRequests: q.Capacity > 0 && isReported(s.running)}
	load := loadSignal{found: s.running, across: gpu.Sum, full: q.Capacity}
	if !pod.FromRequests {
		load = loadSignal{found: find(gpu.Utilization), across: q.GPUs, full: 100}
	}
	reading := load.percent(q.Window, q.Stat)
	if reading.Omitted != "" {
		return reading
	}
	pod.Busy = reading.Value

	if isReported(s.waiting) {
		recent := demand.RecentWindow(q.Window)
		queue := read(s.waiting, recent, window.Mean, gpu.Sum)
		if queue.Omitted != "" {
			return omitted(queue.Omitted) // half the terms would pass for low demand
		}
		reading.At = min(reading.At, queue.At)
		pod.Queue = &demand.Queue{
			Mean:            queue.Value,
			Min:             read(s.waiting, recent, window.Min, gpu.Sum).Value,
			GrowthPerSecond: slope(s.waiting, recent),
		}
		costWindow := s.costWindow()
		pod.LongBusy = load.percent(costWindow, window.Mean).Value
		pod.Completions = s.completions(recent, costWindow, q.Stat)
		pod.RanNothing = s.runningIsZero(q.Window, window.Max)
		pod.WasIdle = s.runningIsZero(recent, window.Min)
	}

	terms := demand.Of(pod)
	reading.Terms = &terms
	reading.Value = demand.Total(terms)
	return reading
}

// loadSignal is what shows how busy a pod is, and the value at which it is full.
type loadSignal struct {
	found  attribution.Found
	across gpu.Combine
	full   float64
}

func (l loadSignal) percent(width time.Duration, stat window.Stat) Reading {
	reading := read(l.found, width, stat, l.across)
	reading.Value *= 100 / l.full
	return reading
}

// server is what a pod's inference server reports.
type server struct{ waiting, running, finished attribution.Found }

func isReported(found attribution.Found) bool {
	return found.Absent != gpu.NoSeries && found.Absent != gpu.NoContainer
}

// hidesLoad reports whether the pod runs a known server, and the backend refuses a
// name that demand needs from it. Falling back to utilization would then be wrong.
func (a *Aggregator) hidesLoad(s server, q Query) bool {
	known := slices.Concat(s.waiting.Tracks, s.running.Tracks, s.finished.Tracks)
	if !isReported(s.waiting) && a.RefusedFor(gpu.Waiting, known) {
		return true
	}
	lacksRunning := q.Capacity > 0 && !isReported(s.running)
	return lacksRunning && a.RefusedFor(gpu.Running, known)
}

// costWindow is no longer than the completions go back, so that a request's cost compares
// work and completions of the same time. A replaced model starts a new counter.
func (s server) costWindow() time.Duration {
	var longest time.Duration
	for i := range s.finished.Tracks {
		if t := &s.finished.Tracks[i]; t.Usable() {
			span := t.Span()
			longest = max(longest, span.Last.Sub(span.First-1)) // a window leaves out its first instant
		}
	}
	return min(cmp.Or(longest, demand.CostWindow), demand.CostWindow)
}

func (s server) completions(recent, costWindow time.Duration, stat window.Stat) *demand.Completions {
	long := read(s.finished, costWindow, window.Mean, gpu.Sum)
	if long.Omitted != "" {
		return nil
	}
	return &demand.Completions{Recent: read(s.finished, recent, stat, gpu.Sum).Value, Long: long.Value}
}

func (s server) runningIsZero(width time.Duration, stat window.Stat) bool {
	busiest := read(s.running, width, stat, gpu.Max)
	return busiest.Omitted == "" && busiest.Value == 0
}

// slope is the growth per second of the sum over the engines. It uses two samples even if the window holds one.
func slope(found attribution.Found, width time.Duration) float64 {
	total := 0.0
	for i := range found.Tracks {
		samples := found.Tracks[i].Samples
		if !found.Tracks[i].Usable() || len(samples) < 2 {
			continue
		}
		count := max(2, len(window.Tail(samples, width)))
		first, last := samples[len(samples)-count], window.Newest(samples)
		total += (last.Value - first.Value) / last.At.Sub(first.At).Seconds()
	}
	return total
}
