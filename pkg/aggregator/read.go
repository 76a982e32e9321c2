package aggregator

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// tracksOf returns the devices of one pod, node or other object for a signal, or why there are none.
type tracksOf func(gpu.Signal) ([]track, gpu.Reason)

// read computes a metric for one object.
func (v *View) read(q Query, find tracksOf) Reading {
	var reading Reading
	switch q.Metric.Kind {
	case gpu.MemoryShare:
		reading = v.memoryShare(q, find)
	case gpu.Demand:
		reading = demand(q, find)
	case gpu.Histogram:
		reading = quantile(q, find)
	case gpu.DeviceCount, gpu.AllocatedCount:
		reading = count(q, find)
	default:
		reading = newGauge(find, q.Metric.Signals[0]).read(q.Window, q.Stat, q.GPUs)
	}
	return bounded(reading)
}

func bounded(reading Reading) Reading {
	if reading.Omitted == "" && !(math.Abs(reading.Value) <= gpu.MaxValue) {
		reading.Value, reading.Omitted = 0, gpu.Impossible
	}
	return reading
}

// gauge is one signal of one object.
type gauge struct {
	tracks []track
	absent gpu.Reason
}

func newGauge(find tracksOf, signal gpu.Signal) gauge {
	tracks, absent := find(signal)
	return gauge{tracks, absent}
}

func (g gauge) read(width time.Duration, stat window.Stat, across gpu.Combine) Reading {
	if g.absent != "" {
		return Reading{Omitted: g.absent}
	}
	return fold(measure(g.tracks, Query{Window: width, Stat: stat}), across)
}

// measure applies the statistic to each track's window.
func measure(tracks []track, q Query) []DeviceReading {
	devices := make([]DeviceReading, len(tracks))
	for i := range tracks {
		t := &tracks[i]
		devices[i] = DeviceReading{Device: t.device, Source: t.history.source, Omitted: t.omitted, track: t}
		if t.usable() {
			devices[i].Window = window.Tail(t.samples, q.Window)
			devices[i].Value = q.Stat.Of(devices[i].Window, q.Window)
		}
	}
	return devices
}

// fold combines the devices that have a value.
func fold(devices []DeviceReading, how gpu.Combine) Reading {
	var parts tally
	for i := range devices {
		if d := &devices[i]; d.Omitted == "" {
			parts.add(d.Value, window.Newest(d.Window).At)
		} else {
			parts.miss(d.Omitted)
		}
	}
	reading := parts.combine(how)
	reading.Devices = devices
	return reading
}

// tally gathers the values of a pod's devices, or of a group's pods.
type tally struct {
	values  []float64
	oldest  gpu.Time
	missing int
	reason  gpu.Reason
}

func (t *tally) add(value float64, at gpu.Time) {
	if t.values == nil {
		t.values, t.oldest = make([]float64, 0, 8), at
	}
	t.values, t.oldest = append(t.values, value), min(t.oldest, at)
}

// miss records a part that should have a value.
func (t *tally) miss(reason gpu.Reason) {
	t.missing, t.reason = t.missing+1, cmp.Or(t.reason, reason)
}

// combine fills in what is missing from a sum with the mean of the rest: a sum
// that fell with each silent exporter would scale the workload down.
func (t *tally) combine(how gpu.Combine) Reading {
	switch {
	case len(t.values) == 0:
		return Reading{Omitted: cmp.Or(t.reason, gpu.NoSeries)}
	case how != gpu.Sum || t.missing == 0:
		return Reading{Value: how.Of(t.values), At: t.oldest}
	case len(t.values) < t.missing:
		return Reading{Omitted: gpu.TooFewValues}
	}
	return Reading{Value: gpu.Mean.Of(t.values) * float64(len(t.values)+t.missing), At: t.oldest, Filled: t.missing}
}

// dropEnded removes the stale tracks that have ended rather than fallen silent,
// so that a sum does not fill them in. If all are stale they stay, to give the reason.
func dropEnded(tracks []track, ended func(*track) bool) []track {
	if !anyUsable(tracks) {
		return tracks
	}
	return slices.DeleteFunc(slices.Clone(tracks), func(t track) bool { return t.omitted == gpu.Stale && ended(&t) })
}

// quantile pools the observations of all engines: quantiles cannot be averaged.
func quantile(q Query, find tracksOf) Reading {
	tracks, reason := find(q.Metric.Signals[0])
	if reason != "" {
		return Reading{Omitted: reason}
	}
	rates := measure(tracks, Query{Window: q.Window, Stat: window.Mean})
	reading := fold(rates, gpu.Max)
	if reading.Omitted != "" {
		return Reading{Omitted: reading.Omitted}
	}
	buckets := window.Buckets{}
	for _, rate := range rates {
		if rate.Omitted == "" {
			buckets[rate.track.bucket] += rate.Value
		}
	}
	value, observed := buckets.Quantile(q.Metric.Quantile)
	if !observed {
		return Reading{Omitted: gpu.NoObservations}
	}
	if !tracks[0].history.source.Valid.Contains(value) {
		return Reading{Omitted: gpu.Impossible}
	}
	return Reading{Value: value, At: reading.At}
}
