package serving

import (
	"fmt"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// fitToPod replaces a reason's usual words where the evidence speaks against them. The reason itself stays, since programs match it.
func (m *Moment) fitToPod(problem *report.Problem, pod *cluster.Pod) {
	reason := gpu.Reason(problem.Reason)
	if !slices.Contains(reasonsOfSetup, reason) {
		return
	}
	seen := m.aggregator.EvidenceOn(pod)
	isUnnamed := reason == gpu.Unattributed || reason == gpu.SharedCard
	switch {
	case isUnnamed && seen.TellsSharersApart:
		problem.Cause = "its node reports each pod on a shared GPU, but has no series for this one"
		problem.NextStep = "check that the pod has begun to use its GPU, and read the log of the exporter on that node"
	case isUnnamed && pod.CardPercent > 0:
		problem.Cause = "it uses a part of a GPU, and no series gives its own part"
		problem.NextStep = "have Prometheus scrape the monitor of HAMi or KAI on that node"
	case reason == gpu.Unattributed && seen.NamesOtherPods:
		problem.Cause = "the exporter of its node names other pods, but not this one"
		problem.NextStep = "compare how they ask for GPUs; dcgm-exporter needs NVIDIA_RESOURCE_NAMES for a renamed resource, and KUBERNETES_ENABLE_DRA=true for a claim"
	case reason == gpu.NoProfiling && seen.ProfilesSlices:
		problem.Cause = "the exporter of its node has the utilization of other MIG slices, but not of this one"
		problem.NextStep = "restart that exporter if the slices have changed since it started"
	case reason == gpu.NotScraped && seen.ServerIsScraped:
		problem.Cause = "its server is scraped, but Prometheus has no series of this metric from it"
		problem.NextStep = "check that the server exports it and that the scrape keeps it, or scale on another metric"
	case reason == gpu.NoServerSeries && seen.ServerIsScraped:
		problem.Cause = "its LLM server is scraped, but no series counts its running requests"
		problem.NextStep = "check that the scrape keeps that series; if the server has none, scale on a gateway's requests"
	}
}

// nameStaleSeries is for gpu_demand, which reads many series. Those of an LLM server do not come from the exporter.
func (m *Moment) nameStaleSeries(problem *report.Problem, metric gpu.Metric, pod *cluster.Pod) {
	if problem.Reason != string(gpu.Stale) || metric.Kind != gpu.Demand {
		return
	}
	isLLM := m.aggregator.RunsLLM(pod)
	names := m.aggregator.StaleSeries(pod, metric.Signals)
	ofServer := m.aggregator.StaleSeries(pod, slices.DeleteFunc(slices.Clone(metric.Signals), func(s gpu.Signal) bool { return !isOfServer(s) }))
	if len(ofServer) > 0 && (isLLM || len(ofServer) == len(names)) {
		names = ofServer
		problem.NextStep = "check that its server is scraped, that the scrape keeps that series, and that the clocks agree"
	}
	switch {
	case len(names) == 1:
		problem.Cause = fmt.Sprintf("its newest reading of %s is older than --max-sample-age", names[0])
	case len(names) > 1:
		problem.Cause = fmt.Sprintf("its newest reading of %s and of %d more series is older than --max-sample-age", names[0], len(names)-1)
	case isLLM && len(m.aggregator.View.Pod(attribution.PodScope{Pod: pod}, gpu.FirstTokenSeconds).Tracks) == 0:
		problem.Cause = "the series that sums its times to first token has stopped"
		problem.NextStep = "check that the scrape keeps that series"
	}
}

// reasonsOfSetup usually mean that a setting or a scrape is missing.
var reasonsOfSetup = []gpu.Reason{gpu.Unattributed, gpu.SharedCard, gpu.NoProfiling, gpu.NotScraped, gpu.NoServerSeries}

// fitToSignal does not blame a GPU exporter for a signal from outside the pods.
func fitToSignal(problem *report.Problem, metric gpu.Metric) {
	if problem.Reason == string(gpu.NoSeries) && metric.Scope.Outside() {
		problem.Cause = "no series of this signal has its name and its namespace"
		problem.NextStep = "compare the series' labels with the signal's object in the config file, and check that the series is scraped"
	}
}

// fitToBackend does not advise --prometheus-match to someone who has set it.
func (m *Moment) fitToBackend(problem *report.Problem) {
	catalog := m.state.Catalog()
	if problem.Reason == string(gpu.MixedClusters) && catalog != nil && len(catalog.Match()) > 0 {
		problem.NextStep = "--prometheus-match still lets several clusters through: add a matcher on the label that names this one"
	}
}
