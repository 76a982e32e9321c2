// Package measure answers one question: what do one object's tracks read over a window?
// It applies a statistic to each device or engine, and combines them. It knows no metric and no pod.
package measure

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Reading is the value of one object's devices, or the reason that there is none.
type Reading struct {
	Value float64
	// At is the time of the newest sample; over several devices, the oldest such.
	At      gpu.Time
	Omitted gpu.Reason
	Devices []Device
	// Filled counts the parts whose share of a sum is estimated.
	Filled int
}

// Omitted returns a reading with no value.
func Omitted(reason gpu.Reason) Reading { return Reading{Omitted: reason} }

// Device is one device's or engine's part in a Reading.
type Device struct {
	*attribution.Track
	// Window holds the samples behind Value. It must not be changed.
	Window []gpu.Sample
	Value  float64
}

// Read applies a statistic to each of an object's devices, and combines them.
func Read(found attribution.Found, width time.Duration, stat window.Stat, across gpu.Combine) Reading {
	if found.Absent != "" {
		return Omitted(found.Absent)
	}
	reading := Combine(Each(found.Tracks, width, stat, 0), across)
	if !AddsUp(across) || reading.Omitted != "" {
		return reading
	}

	// When an engine ends, the others take its work, but their windows still hold the time before.
	ended := lastEnd(found.Tracks)
	if ended <= reading.At.Add(-width) {
		return reading
	}
	sinceEnd := Combine(Each(found.Tracks, width, stat, ended), across)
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

// Each applies the statistic to each track's window. Where a window has samples after the given time, only those count.
func Each(tracks []attribution.Track, width time.Duration, stat window.Stat, after gpu.Time) []Device {
	devices := make([]Device, len(tracks))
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
			*d = Device{Track: &silenced}
		}
	}
	return devices
}

// isMostlyImpossible reports whether over half of a window's samples were dropped. The rest are then
// no fair sample: an exporter that gives garbage under load would leave only the idle moments.
func isMostlyImpossible(d *Device, width time.Duration) bool {
	windowStart := window.Newest(d.Samples).At.Add(-width) + 1
	dropped := d.ImpossibleSince(windowStart)
	return dropped > 1 && dropped > len(window.Tail(d.Samples, width))
}

// Combine combines the devices that have a value. A sum fills in the silent ones.
func Combine(devices []Device, how gpu.Combine) Reading {
	var parts Tally
	for i := range devices {
		d := &devices[i]
		switch {
		case d.Usable():
			parts.Add(d.Value, window.Newest(d.Window).At)
		case d.Presence == attribution.Silent:
			parts.AddSilent(d.Omitted)
		}
	}
	reading := parts.Combine(how)
	reading.Devices = devices
	return reading
}
