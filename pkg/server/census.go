package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
)

// census reports, when scraped, what the adapter would serve now for the signals in use.
type census struct {
	samples *poller.Poller
	cluster *cluster.Mirror
	rules   aggregator.Rules
}

var (
	backendUp = prometheus.NewDesc(prefix+"backend_up", "0 while a signal in use cannot be polled.", []string{"signal"}, nil)
	dataAge   = prometheus.NewDesc(prefix+"data_age_seconds", "Age of the newest sample of a signal in use.", []string{"signal"}, nil)
	held      = prometheus.NewDesc(prefix+"series", "Series held in memory.", []string{"signal", "dialect"}, nil)
	served    = prometheus.NewDesc(prefix+"pods_served", "GPU pods that have a value.", []string{"metric"}, nil)
	omitted   = prometheus.NewDesc(prefix+"pods_omitted", "GPU pods that are left out.", []string{"metric", "reason"}, nil)
)

func (c *census) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{backendUp, dataAge, held, served, omitted} {
		descs <- desc
	}
}

func (c *census) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	state := c.samples.State()
	view := aggregator.View{Snapshot: state.Snapshot, Cluster: c.cluster, Rules: c.rules, Now: gpu.At(time.Now())}
	for _, signal := range state.Signals() {
		up, newest, series := 0.0, gpu.Time(0), map[string]int{}
		if state.Fault(signal) == "" {
			up = 1
		}
		gauge(backendUp, up, string(signal))
		for _, h := range state.Snapshot[signal] {
			newest = max(newest, h.Newest())
			if h.Len() > 0 {
				series[h.Source().Dialect] += h.Len()
			}
		}
		if newest > 0 {
			gauge(dataAge, view.Now.Sub(newest).Seconds(), string(signal))
		}
		for dialect, n := range series {
			gauge(held, float64(n), string(signal), dialect)
		}
	}

	pods := c.cluster.GPUPods()
	for _, metric := range c.samples.Catalog().Metrics() {
		if metric.Kind.Counts() || metric.Scope.Outside() || !state.Loaded(metric.Signals...) {
			continue
		}
		q, reasons := aggregator.NewQuery(metric, c.rules), map[gpu.Reason]int{}
		for _, pod := range pods {
			reasons[view.Pod(pod, q).Omitted]++
		}
		gauge(served, float64(reasons[""]), metric.Name)
		delete(reasons, "")
		for reason, n := range reasons {
			gauge(omitted, float64(n), metric.Name, string(reason))
		}
	}
}
