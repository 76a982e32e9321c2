package aggregate

import (
	"cmp"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// read applies a statistic to each of an object's devices, and combines them.
func read(found attribution.Found, width time.Duration, stat window.Stat, across gpu.Combine) Reading {
	if found.Absent != "" {
		return omitted(found.Absent)
	}
	reading := combineDevices(measure(found.Tracks, width, stat, 0), across)
	if !AddsUp(across) || reading.Omitted != "" {
		return reading
	}

	// When an engine ends, the others take its work, but their windows still hold the time before.
	ended := lastEnd(found.Tracks)
	if ended <= reading.At.Add(-width) {
		return reading
	}
	sinceEnd := combineDevices(measure(found.Tracks, width, stat, ended), across)
	if sinceEnd.Value > reading.Value {
		return sinceEnd
	}
	return reading
}

// lastEnd is the time of the last sample of any track that has ended, or 0.
func lastEnd(tracks []attribution.Track) gpu.Time {
	var last gpu.Time
	for i := range tracks {
		if tracks[i].Presence == attribution.Ended {
			last = max(last, tracks[i].Span().Last)
		}
	}
	return last
}

// measure applies the statistic to each track's window. Where a window has samples after the given time, only those count.
func measure(tracks []attribution.Track, width time.Duration, stat window.Stat, after gpu.Time) []DeviceReading {
	devices := make([]DeviceReading, len(tracks))
	for i := range tracks {
		d := &devices[i]
		d.Track = &tracks[i]
		if !d.Usable() {
			continue
		}
		d.Window = window.Tail(d.Samples, width)
		if later := window.Since(d.Window, after+1); len(later) > 0 {
			d.Window = later
		}
		d.Value = stat.Of(d.Window, width)
		if d.Source.OfWholeCard {
			d.Value = min(100, d.Value)
		}
		if isMostlyImpossible(d, width) {
			silenced := *d.Track
			silenced.Silence(gpu.Impossible)
			*d = DeviceReading{Track: &silenced}
		}
	}
	return devices
}

// isMostlyImpossible reports whether over half of a window's samples were dropped. The rest are then
// no fair sample: an exporter that gives garbage under load would leave only the idle moments.
func isMostlyImpossible(d *DeviceReading, width time.Duration) bool {
	windowStart := window.Newest(d.Samples).At.Add(-width) + 1
	dropped := d.ImpossibleSince(windowStart)
	return dropped > 1 && dropped > len(window.Tail(d.Samples, width))
}

// combineDevices combines the devices that have a value. A sum fills in the silent ones.
func combineDevices(devices []DeviceReading, how gpu.Combine) Reading {
	var parts tally
	for i := range devices {
		d := &devices[i]
		switch {
		case d.Usable():
			parts.add(d.Value, window.Newest(d.Window).At)
		case d.Presence == attribution.Silent:
			parts.addSilent(d.Omitted)
		}
	}
	reading := parts.combine(how)
	reading.Devices = devices
	return reading
}

// tally gathers the values of a pod's devices, or of a group's pods.
type tally struct {
	values []float64
	oldest gpu.Time
	// silent counts the parts that should have a value and have none. reason is the first one's.
	silent int
	reason gpu.Reason
}

func (t *tally) add(value float64, at gpu.Time) {
	if t.values == nil {
		t.values = make([]float64, 0, 8)
		t.oldest = at
	}
	t.values = append(t.values, value)
	t.oldest = min(t.oldest, at)
}

func (t *tally) addSilent(reason gpu.Reason) {
	t.silent++
	t.reason = cmp.Or(t.reason, reason)
}

// combine fills in a sum's silent parts with the mean of the rest: a sum that
// fell with each silent exporter would scale the workload down.
func (t *tally) combine(how gpu.Combine) Reading {
	switch {
	case len(t.values) == 0:
		return omitted(cmp.Or(t.reason, gpu.NoSeries))
	case !AddsUp(how):
		return Reading{Value: how.Of(t.values), At: t.oldest}
	case mostAreMissing(len(t.values), t.silent):
		return omitted(gpu.TooFewValues)
	}
	filling := float64(t.silent) * gpu.Mean.Of(t.values)
	return Reading{Value: gpu.Sum.Of(t.values) + filling, At: t.oldest, Filled: t.silent}
}

// mostAreMissing reports whether too few parts have a value for a sum to be more than a guess.
func mostAreMissing(present, missing int) bool { return missing > present }
