package serving

import (
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

func newItem(s *lookup.Subject) report.Item {
	item := report.Item{Kind: string(s.Kind), Namespace: s.Namespace, Name: s.Name, Values: map[string]report.Value{}}
	item.WantsGPU = slices.ContainsFunc(s.Pods, func(pod *cluster.Pod) bool { return pod.WantsGPU })
	if s.Kind == cluster.PodKind {
		item.Node = s.Pods[0].Node
	}
	return item
}

// valueWriter turns one metric's decision into a report's values.
type valueWriter struct {
	moment *Moment
	metric gpu.Metric
	detail bool
}

func (w valueWriter) values(subjects []lookup.Subject, decision Decision) []report.Value {
	values := make([]report.Value, len(subjects))
	for i := range subjects {
		if decision.Readings == nil {
			values[i].Problem = decision.Outage
			continue
		}
		values[i] = w.value(subjects[i], decision.Readings[i], decision.Outage)
	}
	return values
}

func (w valueWriter) value(s lookup.Subject, reading rollup.Reading, outage *report.Problem) report.Value {
	value := report.Value{
		Filled:     reading.Filled,
		Combine:    reading.Combine,
		SteadyPods: reading.SteadyPods,
		Terms:      termsOf(&reading),
		Capacity:   capacityOf(&reading),
		Gateway:    GatewayOf(&reading, s.Namespace),
		LLMServer:  hasBatchingServer(reading),
	}
	switch {
	case outage != nil:
		value.Problem = outage
	case reading.Omitted != "":
		_, value.Problem = w.moment.Explain(w.metric, []lookup.Subject{s}, []rollup.Reading{reading})
	default:
		windows := windowsOf(&reading)
		value.Value = &reading.Value
		value.Time = reading.At.Wall()
		value.GPUs = len(windows)
		if !w.metric.Kind.Counts() {
			value.History = trend(windows)
		}
	}
	if w.detail {
		value.Devices = devicesOf(&reading)
		value.Pods = w.members(s, &reading, outage)
	}
	return value
}

func (w valueWriter) members(group lookup.Subject, reading *rollup.Reading, outage *report.Problem) []report.Item {
	subjects := lookup.PodSubjects(group.Pods)
	var items []report.Item
	for i, member := range reading.Members {
		item := newItem(&subjects[i])
		item.Values[w.metric.Name] = w.value(subjects[i], member, outage)
		items = append(items, item)
	}
	return items
}

func devicesOf(reading *rollup.Reading) []report.Device {
	var devices []report.Device
	for _, d := range reading.Devices {
		device := report.Device{
			Name:     d.Device.String(),
			Dialect:  d.Source.Dialect,
			Series:   d.Source.Name,
			Samples:  len(d.Window),
			Part:     string(d.Part),
			Sharing:  string(d.Sharing),
			Presence: string(d.Presence),
		}
		if d.Usable() {
			device.Raw = new(window.Newest(d.Window).Value)
			device.Smoothed = &d.Value
			device.Capped = d.Source.Overshoots && slices.ContainsFunc(d.Window, func(s gpu.Sample) bool { return s.Value >= 100 })
		} else {
			device.Problem = ProblemOf(d.Omitted)
		}
		devices = append(devices, device)
	}
	return devices
}

func termsOf(reading *rollup.Reading) *report.Terms {
	t := reading.Terms
	if t == nil {
		return nil
	}
	basis := report.FromUtilization
	if t.FromRequests {
		basis = report.FromRequests
	}
	return &report.Terms{Basis: basis, Queue: t.Queue, Busy: t.Busy, Growth: t.Growth, Backlog: t.Backlog}
}

func hasBatchingServer(reading rollup.Reading) bool {
	return reading.Batches || slices.ContainsFunc(reading.Members, hasBatchingServer)
}

func capacityOf(reading *rollup.Reading) *report.Capacity {
	c := reading.Capacity
	if c == nil {
		return nil
	}
	described := &report.Capacity{
		Card:              c.Card,
		LacksTokenSeries:  c.LacksTokenSeries,
		OneStep:           c.IsOneStep,
		RequestSeconds:    c.RequestSeconds,
		SeenAt:            timeOrZero(c.SeenAt),
		Inherited:         c.IsInherited,
		MeasuredSince:     timeOrZero(c.MeasuredSince),
		Batch:             c.Batch,
		Limit:             string(c.Limit),
		Peak:              c.Peak,
		TokensPerSecond:   c.TokensPerSecond(),
		TokenSecondsAlone: c.TokenTime(1),
		TokenSecondsFull:  c.TokenTime(c.Batch),
		Confidence:        c.Confidence,
		Pods:              c.Pods,
		Samples:           c.Intervals,
		TargetIgnored:     c.TargetIgnored,
	}
	if g := c.Goal; g != nil {
		described.Goal = report.Goal{
			Seconds: g.Within.Seconds(), Percentile: 100 * g.Share,
			SecondsAlone: g.Alone, Usable: g.Usable, AtLimit: g.IsAtLimit, Unreachable: g.IsUnreachable(),
		}
	}
	if c.Engines > 1 {
		described.Engines = c.Engines
	}
	return described
}

func timeOrZero(at gpu.Time) time.Time {
	if at == 0 {
		return time.Time{}
	}
	return at.Wall().UTC()
}

// windowsOf returns the samples of every device behind a value.
func windowsOf(reading *rollup.Reading) [][]gpu.Sample {
	if reading.Omitted != "" {
		return nil
	}
	var windows [][]gpu.Sample
	for _, d := range reading.Devices {
		if d.Usable() {
			windows = append(windows, d.Window)
		}
	}
	for i := range reading.Members {
		windows = append(windows, windowsOf(&reading.Members[i])...)
	}
	return windows
}

// trend lines the windows up at their ends, since devices are scraped at
// different instants, and averages them down to a length that suits a sparkline.
func trend(windows [][]gpu.Sample) []float64 {
	const maxPoints = 20
	longest := 0
	for _, w := range windows {
		longest = max(longest, len(w))
	}
	points := min(longest, maxPoints)
	sums, counts := make([]float64, points), make([]float64, points)
	for _, w := range windows {
		for i, sample := range w {
			point := (longest - len(w) + i) * points / longest
			sums[point] += sample.Value
			counts[point]++
		}
	}
	for i := range sums {
		sums[i] /= counts[i]
	}
	return sums
}
