package aggregator

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Reading is a value, or the reason that there is none, with what it rests on.
type Reading struct {
	Value float64
	// At is the time of the newest sample; over several devices, the oldest such.
	At      gpu.Time
	Omitted gpu.Reason
	Devices []DeviceReading
	// Members are a group's readings, in the order of its pods.
	Members []Reading
	// Filled counts the devices or pods whose part in a sum is estimated.
	Filled int
	// Terms are set for gpu_demand.
	Terms *Terms
}

// DeviceReading is one device's or engine's part in a Reading.
type DeviceReading struct {
	Device gpu.Device
	Source *dialect.Source
	// Window holds the samples behind Value. It must not be changed.
	Window  []gpu.Sample
	Value   float64
	Omitted gpu.Reason
}

// released copies the released fields, so that the stages' own types stay free to change.
func released(r rollup.Reading) Reading {
	reading := Reading{Value: r.Value, At: r.At, Omitted: r.Omitted, Filled: r.Filled, Terms: r.Terms}
	for _, d := range r.Devices {
		device := DeviceReading{Device: d.Device, Source: d.Source, Window: d.Window, Value: d.Value, Omitted: d.Omitted}
		reading.Devices = append(reading.Devices, device)
	}
	for _, member := range r.Members {
		reading.Members = append(reading.Members, released(member))
	}
	return reading
}
