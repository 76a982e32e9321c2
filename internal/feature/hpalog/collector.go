package hpalog

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Collector writes the series at each scrape. Every replica of the adapter writes the same ones, so readers take the maximum.
type Collector struct {
	*serving.Server
	State func() *poll.State
	// Poll has the signals polled from now on, and does not wait for them.
	Poll func(...gpu.Signal)
	// IsBuiltin reports whether an HPA gets a metric from the core. IsOurs is also true for rules and forecasts.
	IsBuiltin func(*hpa.Autoscaler, hpa.Metric) bool
	IsOurs    func(*hpa.Autoscaler, hpa.Metric) bool
}

const (
	// maxMetrics keeps the series of one HPA few, whatever its author lists.
	maxMetrics = 16
	// lookupWait bounds a scrape's wait for the kinds that are not watched.
	lookupWait = 2 * time.Second
)

// Describe is for Prometheus's registry.
func (*Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range descriptions {
		descs <- desc
	}
}

// Collect is for Prometheus's registry.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	lookups, cancel := context.WithTimeout(context.Background(), lookupWait)
	defer cancel()
	state := c.State()
	for _, autoscaler := range c.Cluster.Autoscalers("") {
		isOurs := func(m hpa.Metric) bool { return c.IsOurs(autoscaler, m) }
		if slices.ContainsFunc(autoscaler.Metrics, isOurs) {
			entry{Collector: c, Autoscaler: autoscaler, state: state, out: out}.write(lookups)
		}
	}
}

// entry is one HPA in one scrape.
type entry struct {
	*Collector
	*hpa.Autoscaler
	state *poll.State
	out   chan<- prometheus.Metric
}

func (e entry) set(name string, value float64, labels ...string) {
	labels = append([]string{e.Namespace, e.Name}, labels...)
	// It fails only for a label that is not UTF-8. One such HPA must not cost the others their series.
	if metric, err := prometheus.NewConstMetric(descriptions[name], prometheus.GaugeValue, value, labels...); err == nil {
		e.out <- metric
	}
}

func (e entry) write(ctx context.Context) {
	for size, replicas := range map[string]int32{Current: e.Current, Desired: e.Desired, Min: e.Min, Max: e.Max} {
		e.set(Replicas, float64(replicas), size)
	}
	if !e.LastChange.IsZero() {
		e.set(LastChange, float64(e.LastChange.Unix()))
	}
	if resize := e.LastResize; resize != nil {
		e.set(SizeAtChange, float64(resize.Left), Left)
		e.set(SizeAtChange, float64(resize.Found), Found)
		e.set(SizeAtChange, float64(resize.Set), Set)
	}
	for _, reason := range e.Limits {
		e.set(Limited, 1, reason)
	}
	for position := range min(len(e.Metrics), maxMetrics) {
		e.writeMetric(ctx, position)
	}
}

func (e entry) writeMetric(ctx context.Context, position int) {
	m := e.Metrics[position]
	index := strconv.Itoa(position)
	pods := e.readPods(ctx, position)

	e.set(Target, m.Target, m.Name, index)
	value := m.Value
	if !e.HasStatus && pods != nil && m.Type == autoscalingv2.PodsMetricSourceType {
		value = pods.mean() // what the controller will get
	}
	if value != nil {
		e.set(Value, *value, m.Name, index)
	}
	if m.ValueAtChange != nil {
		e.set(ValueAtChange, *m.ValueAtChange, m.Name, index)
	}
	if pods == nil {
		return
	}
	e.set(PodsCounted, float64(len(pods.values)), m.Name, index)
	for reason, count := range pods.omitted {
		e.set(PodsOmitted, float64(count), m.Name, index, reason)
	}
	if pods.mistake != "" {
		e.set(Misconfigured, 1, m.Name, index, pods.mistake)
	}
	if pods.gateway != nil {
		e.writeGateway(pods.gateway)
	}
	for _, attainment := range pods.attainments {
		e.writeGoal(attainment, position)
	}
	if pods.load != nil {
		e.set(Load, *pods.load, m.Name, WorkloadOf(e.Autoscaler))
	}
}
