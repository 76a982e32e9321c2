package gpu

import "slices"

// Metric is a name that the adapter serves, and how its value comes about.
type Metric struct {
	Name string
	Unit Unit
	Kind Kind
	// Scope is that of the first signal.
	Scope Scope
	// Combine is the default over a pod's devices and over a group's pods.
	Combine Combine
	// Signals are what the value is computed from, the leading one first.
	Signals []Signal
	// Quantile is the rank, from 0 to 1, that a Histogram metric serves.
	Quantile float64
}

// Unit is what a metric's value counts.
type Unit string

// The units of the built-in metrics. A signal from the config file has none.
const (
	Percent  Unit = "percent"
	Bytes    Unit = "bytes"
	Celsius  Unit = "celsius"
	Watts    Unit = "watts"
	Requests Unit = "requests"
	Devices  Unit = "devices"
	Seconds  Unit = "seconds"
)

// Kind selects the arithmetic that turns signals into a metric.
type Kind uint8

const (
	// Plain is a statistic of one signal.
	Plain Kind = iota
	// MemoryShare is used memory in percent of the device's total.
	MemoryShare
	// Demand is the work offered in percent of one pod's capacity.
	Demand
	// DeviceCount counts the devices that report.
	DeviceCount
	// AllocatedCount counts the devices that a pod holds.
	AllocatedCount
	// Histogram is a quantile of what a histogram observed in the window.
	Histogram
	// HeldAtGateway is a pod's share of the requests that wait in its gateway.
	HeldAtGateway
	// GatewayHistogram is a Histogram that the gateway keeps for the whole pool.
	GatewayHistogram
)

// Counts reports whether the metric counts devices instead of measuring them.
func (k Kind) Counts() bool { return k == DeviceCount || k == AllocatedCount }

// Combine folds the values of several devices or pods into one.
type Combine string

// The ways to combine.
const (
	Mean Combine = "mean"
	Max  Combine = "max"
	Min  Combine = "min"
	Sum  Combine = "sum"
)

// Total is the mean of a group's pods times their number. Unlike Sum it counts a shared card
// once for each pod on it, which is what an HPA needs when it divides by the replicas.
const Total Combine = "total"

// Combines lists the ways to combine that suit both devices and pods.
func Combines() []Combine { return []Combine{Mean, Max, Min, Sum} }

// Of folds values, which must not be empty.
func (c Combine) Of(values []float64) float64 {
	switch c {
	case Max:
		return slices.Max(values)
	case Min:
		return slices.Min(values)
	default:
		total := 0.0
		for _, v := range values {
			total += v
		}
		if c == Mean {
			return total / float64(len(values))
		}
		return total
	}
}

// The names that code refers to. Metrics has the full list.
const (
	UtilizationMetric       = "gpu_utilization"
	MemoryUsedMetric        = "gpu_memory_used_bytes"
	MemoryUtilizationMetric = "gpu_memory_utilization"
	TemperatureMetric       = "gpu_temperature"
	PowerMetric             = "gpu_power_watts"
	WaitingMetric           = "inference_requests_waiting"
	DemandMetric            = "gpu_demand"
	CountMetric             = "gpu_count"
	AllocatedMetric         = "gpu_allocated_count"
)

// Metrics lists the built-in metrics.
func Metrics() []Metric {
	metric := func(name string, unit Unit, kind Kind, combine Combine, signals ...Signal) Metric {
		traits, _ := signals[0].Traits()
		return Metric{Name: name, Unit: unit, Kind: kind, Scope: traits.Scope, Combine: combine, Signals: signals}
	}
	// A group's latency is its worst pod's, since quantiles cannot be averaged.
	latency := func(name string, histogram Signal) Metric {
		m := metric(name, Seconds, Histogram, Max, histogram, Running, Waiting)
		m.Quantile = 0.9
		return m
	}
	atGateway := metric("inference_gateway_time_to_first_token_seconds", Seconds, GatewayHistogram, Max, GatewayFirstToken, GatewayWitness)
	atGateway.Quantile = 0.9
	return []Metric{
		metric(UtilizationMetric, Percent, Plain, Mean, Utilization),
		metric(MemoryUsedMetric, Bytes, Plain, Sum, MemoryUsed),
		metric(MemoryUtilizationMetric, Percent, MemoryShare, Mean, MemoryUsed, MemoryTotal, MemoryFree, MemoryReserved, MemoryFill),
		metric(TemperatureMetric, Celsius, Plain, Max, Temperature),
		metric(PowerMetric, Watts, Plain, Sum, Power),
		metric("gpu_sm_activity", Percent, Plain, Mean, SMActivity),
		metric("gpu_tensor_activity", Percent, Plain, Mean, TensorActivity),
		metric("gpu_memory_bandwidth_utilization", Percent, Plain, Mean, MemoryBandwidth),
		metric(WaitingMetric, Requests, Plain, Sum, Waiting),
		metric("inference_requests_running", Requests, Plain, Sum, Running),
		metric("inference_kv_cache_utilization", Percent, Plain, Mean, KVCache),
		metric(DemandMetric, Percent, Demand, Mean, Utilization, Waiting, Running, Finished, Tokens, TokenSeconds, KVCache,
			FirstTokenSeconds, PromptTokens, Steps, Deferred),
		latency("inference_time_to_first_token_seconds", TimeToFirstToken),
		latency("inference_time_per_token_seconds", TimePerToken),
		metric("inference_gateway_requests_held", Requests, HeldAtGateway, Sum, GatewayHeld, GatewayWitness),
		atGateway,
		// No one signal covers every device: a MIG slice may lack either of the first two.
		metric(CountMetric, Devices, DeviceCount, Sum, Utilization, MemoryUsed, Temperature),
		metric(AllocatedMetric, Devices, AllocatedCount, Sum, Utilization, MemoryUsed, Temperature),
	}
}

// LookupMetric finds a built-in metric.
func LookupMetric(name string) (Metric, bool) {
	for _, metric := range Metrics() {
		if metric.Name == name {
			return metric, true
		}
	}
	return Metric{}, false
}
