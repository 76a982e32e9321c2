package explain

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// The metric's name is one that no rule knows, so the checks can go only by what the report says.
const name = "m"

var percent = report.Metric{Name: name, Unit: gpu.Percent, Ceiling: 100, Signal: gpu.Utilization}

func metricOf(info report.Metric, items ...report.Item) *Metric {
	m := &Metric{Name: name}
	adapter := report.Adapter{Metrics: []report.Metric{info}, PodCombines: rollup.PodCombines()}
	m.take(&report.Report{Adapter: adapter, Items: items})
	return m
}

func item(kind, itemName string, value report.Value) report.Item {
	return report.Item{Kind: kind, Name: itemName, Values: map[string]report.Value{name: value}}
}

func podAt(podName string, value float64, devices ...report.Device) report.Item {
	return item("Pod", podName, report.Value{Value: &value, History: []float64{value}, Devices: devices})
}

func podWithout(podName string, reason gpu.Reason) report.Item {
	return item("Pod", podName, report.Value{Problem: &report.Problem{Reason: string(reason)}})
}

func deployment(combine gpu.Combine, value float64, pods ...report.Item) report.Item {
	return item("Deployment", "web", report.Value{Value: &value, Combine: combine, Pods: pods})
}

func summary(findings show.Findings) string {
	var words []string
	for _, f := range findings {
		words = append(words, string(f.Severity)+" "+f.Reason)
	}
	return strings.Join(words, ", ")
}

func TestCheckTarget(t *testing.T) {
	perPod := hpaTarget{value: 70, averaged: true}
	averaged := hpaTarget{value: 70, onObject: true, averaged: true}
	plain := hpaTarget{value: 70, onObject: true}
	sharer := podAt("a", 80, report.Device{Sharing: "copy"})
	for title, test := range map[string]struct {
		metric *Metric
		target hpaTarget
		want   string
	}{
		"a usual target":              {metricOf(percent, podAt("a", 70)), perPod, ""},
		"too near the ceiling":        {metricOf(percent), hpaTarget{value: 91, averaged: true}, "problem UnreachableTarget"},
		"no ceiling":                  {metricOf(report.Metric{Name: name, Unit: gpu.Percent}), hpaTarget{value: 150, averaged: true}, ""},
		"a ratio":                     {metricOf(percent), hpaTarget{value: 0.7, averaged: true}, "warning RatioTarget"},
		"a total that is divided":     {metricOf(percent, deployment(gpu.Total, 140, sharer)), averaged, ""},
		"a mean that is divided":      {metricOf(percent, deployment(gpu.Mean, 70)), averaged, "problem MeanWithAverageValue"},
		"a total that is not divided": {metricOf(percent, deployment(gpu.Total, 140)), plain, "problem SumWithValue"},
		"a sum over a shared card":    {metricOf(percent, deployment(gpu.Sum, 80, sharer)), averaged, "problem SharedCardInSum"},
		"a sum over whole cards":      {metricOf(percent, deployment(gpu.Sum, 80, podAt("a", 80))), averaged, ""},
	} {
		var findings show.Findings
		test.target.tolerance = hpa.Stock()
		checkTarget(&findings, test.metric, test.target)
		if got := summary(findings); got != test.want {
			t.Errorf("%s: got %q, want %q", title, got, test.want)
		}
	}
}

func TestAdviceSuitsTheAdapter(t *testing.T) {
	for want, combines := range map[string][]gpu.Combine{"pods: total": rollup.PodCombines(), "pods: sum": gpu.Combines()} {
		m := metricOf(percent, deployment(gpu.Mean, 70))
		m.adapter.PodCombines = combines
		var findings show.Findings
		checkTarget(&findings, m, hpaTarget{value: 70, onObject: true, averaged: true, tolerance: hpa.Stock()})
		if !strings.Contains(findings[0].NextStep, want) {
			t.Errorf("got %q, want %q in it", findings[0].NextStep, want)
		}
	}
}

func TestCheckValues(t *testing.T) {
	frozen := metricOf(percent, podAt("a", 50))
	frozen.power = trends{"a": slices.Repeat([]float64{71.234}, 10)}
	preallocated := metricOf(percent, podAt("a", 50))
	preallocated.memoryFill = trends{"a": {0, 0, 95, 95, 95, 95}}
	settling := item("Deployment", "web", report.Value{Problem: &report.Problem{Reason: string(gpu.Settling)}, Pods: []report.Item{podAt("a", 50)}})
	for want, m := range map[string]*Metric{
		"":                           metricOf(percent, podAt("a", 100), podAt("b", 50)),
		"warning PinnedUtilization":  metricOf(percent, podAt("a", 100), podAt("b", 99)),
		"note WarmingUp":             metricOf(percent, podAt("a", 50), podWithout("b", gpu.WarmingUp)),
		"warning NotReady":           metricOf(percent, podWithout("b", gpu.NotReady)),
		"problem Stale":              metricOf(percent, podAt("a", 50), podWithout("b", gpu.Stale)),
		"warning Settling":           metricOf(percent, settling),
		"warning FrozenExporter":     frozen,
		"warning PreallocatedMemory": preallocated,
	} {
		var findings show.Findings
		checkValues(&findings, m)
		if got := summary(findings); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPropose(t *testing.T) {
	w := workload{replicas: 3, existing: 3}
	for _, podName := range []string{"a", "b", "c"} {
		w.pods = append(w.pods, *fixture.Pod(podName, time.Now()))
	}
	for want, test := range map[string]struct {
		metric *Metric
		target hpaTarget
	}{
		"ceil(1.43 x 3) = 5 replicas":   {metricOf(percent, podAt("a", 100), podAt("b", 100), podAt("c", 100)), hpaTarget{averaged: true}},
		"so it stays at 3 replicas":     {metricOf(percent, podAt("a", 100), podAt("b", 100)), hpaTarget{averaged: true}},
		"shows <unknown>":               {metricOf(percent), hpaTarget{averaged: true}},
		"ceil(300% / 70%) = 5":          {metricOf(percent, deployment(gpu.Total, 300)), hpaTarget{onObject: true, averaged: true}},
		"ceil(35% / 70% x 3 ready) = 2": {metricOf(percent, deployment(gpu.Mean, 35)), hpaTarget{onObject: true}},
	} {
		test.target.value = 70
		test.target.tolerance = hpa.Stock()
		test.metric.propose(test.target, w)
		if got := strings.Join(test.metric.Arithmetic, " "); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestWhyPending(t *testing.T) {
	for verdict, want := range map[string]string{
		"2 Insufficient nvidia.com/gpu.": "PendingNoFreeGPU",
		"1 Insufficient nvidia.com/gpu, 2 node(s) had untolerated taint {nvidia.com/gpu: }": "PendingToleration",
		"3 node(s) didn't match Pod's node affinity/selector.":                              "PendingSelector",
		"3 Insufficient cpu.": "Pending",
	} {
		if got := causeOf(verdict, &corev1.Pod{}).reason; got != want {
			t.Errorf("%s: got %s, want %s", verdict, got, want)
		}
	}
}

func TestLLMServers(t *testing.T) {
	learned := func(c report.Capacity) *Metric {
		value := report.Value{Value: new(50.0), Capacity: &c, Terms: &report.Terms{Queue: true, Basis: report.FromRequests}}
		return metricOf(percent, item("Pod", "a", value), item("Pod", "b", value))
	}
	onLLM := func(signal gpu.Signal) *Metric {
		m := metricOf(report.Metric{Name: name, Signal: signal}, podAt("a", 30))
		m.onLLMServer = true
		return m
	}
	measured := report.Capacity{Batch: 48, Limit: "queue", TokensPerSecond: 960, TokenSecondsAlone: 0.02, TokenSecondsFull: 0.05, Confidence: 0.93, Pods: 2, Samples: 120}
	tooSlow := measured
	tooSlow.TargetIgnored = true
	for want, m := range map[string]*Metric{
		"":                           learned(measured),
		"warning UnreachableLatency": learned(tooSlow),
		"note NoTokenSeries":         learned(report.Capacity{Batch: 16, Limit: "capacity", LacksTokenSeries: true}),
		"warning CapacityTooLow":     learned(report.Capacity{Batch: 8, Peak: 37, Limit: "capacity", TokensPerSecond: 300}),
		"warning TightLatency":       learned(report.Capacity{Batch: 2, Limit: "tpot", TokensPerSecond: 110, TokenSecondsAlone: 0.017, TokenSecondsFull: 0.018}),
		"warning PinnedUtilization":  onLLM(gpu.Utilization),
		"warning QueueAlone":         onLLM(gpu.Waiting),
	} {
		var findings show.Findings
		checkValues(&findings, m)
		if got := summary(findings); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	text := strings.Join(learned(measured).describeCapacities(), "\n")
	for _, want := range []string{"48 requests at once", "while requests waited", "960 tokens a second", "20ms alone", "120 scrapes of 2 pods", "93% measured"} {
		if strings.Count(text, want) != 1 {
			t.Errorf("want %q once in:\n%s", want, text)
		}
	}
}
