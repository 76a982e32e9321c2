package server

import (
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/buildinfo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

const prefix = "gpu_metrics_adapter_"

// monitor records what the adapter does. No label here comes from a request or a
// series, so the number of series is bounded by the configuration.
type monitor struct {
	duration    *prometheus.HistogramVec
	errors      *prometheus.CounterVec
	dropped     *prometheus.CounterVec
	configValid prometheus.Gauge
	rulesValid  prometheus.Gauge
	build       prometheus.Gauge

	// logged is when each fault was last logged. The poller makes one call at a time.
	logged map[querier.Fault]time.Time
}

func newMonitor() *monitor {
	m := &monitor{
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "poll_duration_seconds", Help: "Time to read one metric name from Prometheus.",
			Buckets: prometheus.ExponentialBuckets(0.005, 4, 8),
		}, []string{"signal"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "poll_errors_total", Help: "Polls that failed.",
		}, []string{"signal", "fault"}),
		dropped: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "dropped_samples_total", Help: "Samples dropped as not finite or physically impossible.",
		}, []string{"signal"}),
		configValid: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: prefix + "config_valid", Help: "0 while the config file is bad and an earlier version is in force.",
		}),
		rulesValid: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: prefix + "rules_valid", Help: "0 while the rules file is bad and an earlier version is in force.",
		}),
		build: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: prefix + "build_info", Help: "Always 1.",
			ConstLabels: prometheus.Labels{"version": buildinfo.Version(), "go_version": runtime.Version()},
		}),
		logged: map[querier.Fault]time.Time{},
	}
	m.build.Set(1)
	return m
}

func (m *monitor) collectors() []prometheus.Collector {
	return []prometheus.Collector{m.duration, m.errors, m.dropped, m.configValid, m.rulesValid, m.build}
}

func (m *monitor) polled(result poll.Poll) {
	signal := string(result.Source.Signal)
	m.duration.WithLabelValues(signal).Observe(result.Took.Seconds())
	m.dropped.WithLabelValues(signal).Add(float64(result.Dropped))
	if result.Err == nil {
		return
	}
	fault := querier.FaultOf(result.Err)
	m.errors.WithLabelValues(signal, string(fault)).Inc()
	// In an outage every source fails at every poll, in the same words.
	if time.Since(m.logged[fault]) > time.Minute {
		m.logged[fault] = time.Now()
		klog.ErrorS(result.Err, "Cannot poll", "series", result.Source.Name, "next", fault.NextStep())
	}
}
