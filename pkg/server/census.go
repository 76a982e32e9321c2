package server

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// census reports, when scraped, what the adapter would serve now for the signals in use.
type census struct {
	samples *poll.Poller
	server  *serving.Server
}

var (
	backendUp = prometheus.NewDesc(prefix+"backend_up", "0 while a signal in use cannot be polled.", []string{"signal"}, nil)
	dataAge   = prometheus.NewDesc(prefix+"data_age_seconds", "Age of the newest sample of a signal in use.", []string{"signal"}, nil)
	held      = prometheus.NewDesc(prefix+"series", "Series held in memory.", []string{"signal", "dialect"}, nil)
	floods    = prometheus.NewDesc(prefix+"series_floods", "Pods and namespaces that are left out for having too many series.", []string{"signal"}, nil)
	served    = prometheus.NewDesc(prefix+"pods_served", "GPU pods that have a value.", []string{"metric"}, nil)
	omitted   = prometheus.NewDesc(prefix+"pods_omitted", "GPU pods that are left out.", []string{"metric", "reason"}, nil)
)

func (c *census) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{backendUp, dataAge, held, floods, served, omitted} {
		descs <- desc
	}
}

// gauges is where a scrape's values go.
type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (c *census) Collect(metrics chan<- prometheus.Metric) {
	state := c.samples.State()
	for _, signal := range state.Signals() {
		collectSignal(metrics, state, signal)
	}

	moment := c.server.Now(context.Background(), state, c.server.ClusterCurrent())
	workloads := byWorkload(c.server.Cluster.GPUPods())
	for _, metric := range state.Catalog().Metrics() {
		servedForPods := !metric.Kind.Counts() && !metric.Scope.Outside()
		if servedForPods && isInUse(state, metric) {
			collectPods(metrics, moment, workloads, rollup.NewQuery(metric, c.server.Rules))
		}
	}
}

func isInUse(state *poll.State, metric gpu.Metric) bool {
	inUse := state.Signals()
	return !slices.ContainsFunc(metric.Signals, func(signal gpu.Signal) bool { return !slices.Contains(inUse, signal) })
}

func collectSignal(out gauges, state *poll.State, signal gpu.Signal) {
	up := 0.0
	if state.Fault(signal) == "" {
		up = 1
	}
	out.set(backendUp, up, string(signal))

	var newest gpu.Time
	flooding := 0
	seriesByDialect := map[string]int{}
	for _, h := range state.Snapshot[signal] {
		newest = max(newest, h.Newest())
		flooding += len(samples.FloodsOf(h))
		if h.Len() > 0 {
			seriesByDialect[h.Source().Dialect] += h.Len()
		}
	}
	out.set(floods, float64(flooding), string(signal))
	if newest > 0 {
		out.set(dataAge, time.Since(newest.Wall()).Seconds(), string(signal))
	}
	for dialect, count := range seriesByDialect {
		out.set(held, float64(count), string(signal), dialect)
	}
}

// workload is the pods that one HPA would ask for together.
type workload struct {
	namespace string
	owner     cluster.Owner
}

func byWorkload(pods []*cluster.Pod) map[workload][]*cluster.Pod {
	workloads := map[workload][]*cluster.Pod{}
	for _, pod := range pods {
		key := workload{pod.Namespace, pod.Owner}
		workloads[key] = append(workloads[key], pod)
	}
	return workloads
}

func collectPods(out gauges, moment *serving.Moment, workloads map[workload][]*cluster.Pod, q rollup.Query) {
	servedPods := 0
	omittedPods := map[string]int{}
	for _, pods := range workloads {
		decision := moment.Decide(lookup.PodSubjects(pods), q)
		if decision.Outage != nil {
			omittedPods[decision.Outage.Reason] += len(pods)
			continue
		}
		for i := range decision.Readings {
			if reason := decision.Readings[i].Omitted; reason != "" {
				omittedPods[string(reason)]++
			} else {
				servedPods++
			}
		}
	}
	out.set(served, float64(servedPods), q.Metric.Name)
	for reason, count := range omittedPods {
		out.set(omitted, float64(count), q.Metric.Name, reason)
	}
}
