//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// plugin runs "kubectl gpu", and returns its output with single spaces, and its exit code.
func (c cluster) plugin(args ...string) (string, int) {
	command := c.Command("kubectl", append([]string{"gpu"}, args...)...)
	output, _ := command.CombinedOutput()
	return strings.Join(strings.Fields(string(output)), " "), command.ProcessState.ExitCode()
}

func (c cluster) pluginSays(line string, phrases ...string) {
	c.t.Helper()
	c.await(func() error {
		output, _ := c.plugin(strings.Fields(line)...)
		return contains(output, phrases...)
	})
}

func (c cluster) doctorSays(phrases ...string) {
	c.t.Helper()
	c.pluginSays("doctor", phrases...)
}

// awaitFinding waits until explain names the cause, with a next step and the exit code that goes with it.
func (w *workload) awaitFinding(reason string) {
	w.t.Helper()
	type finding struct{ Severity, Reason, NextStep string }
	w.await(func() error {
		var result struct{ Findings []finding }
		output, code := w.plugin("explain", "hpa/gpu-hpa", "-n", w.namespace, "-o", "json")
		err := json.Unmarshal([]byte(output), &result)
		problem := slices.ContainsFunc(result.Findings, func(f finding) bool { return f.Severity == "problem" })
		if !slices.ContainsFunc(result.Findings, func(f finding) bool { return f.Reason == reason && f.NextStep != "" }) || problem != (code == 2) {
			return errors.Join(fmt.Errorf("want %s, got exit code %d and %+v", reason, code, result.Findings), err)
		}
		return nil
	})
}

func TestExplainNamesTheCause(t *testing.T) {
	t.Parallel()
	type spec = autoscalingv2.HorizontalPodAutoscalerSpec
	patch := func(podSpec string) func(*workload) {
		return func(w *workload) {
			w.kubectl("patch", "deployment", name, "--type=merge", "-p", `{"spec":{"template":{"spec":`+podSpec+`}}}`)
		}
	}
	exporter := func(e lab.Exporter) func(*workload) {
		return func(w *workload) {
			w.awaitSteady(1, "gpu_utilization", 50)
			w.SetExporter(w.namespace+"-0", e)
		}
	}
	// A lab has no metrics-server.
	onlyCPU := func(s *spec) { s.Metrics = nil }
	two, half, full := func(s *spec) { s.MinReplicas = new(int32(2)) }, lab.Load{Busy: 0.5}, lab.Load{Busy: 3}
	for reason, test := range map[string]struct {
		node          lab.Node
		load          lab.Load
		workload, hpa string
		change        func(*spec)
		breaks        func(*workload)
	}{
		"NotReady":             {load: lab.Load{LoadTime: time.Hour}},
		"NoGPU":                {breaks: patch(`{"containers":[{"name":"server","image":"model"}]}`)},
		"NoExporter":           {node: lab.Node{GPUs: 1, Exporter: lab.Exporter{Dead: true}}},
		"Unattributed":         {node: lab.Node{GPUs: 1, Exporter: lab.Exporter{NoPodLabels: true}}},
		"NoProfiling":          {node: lab.Node{GPUs: 1, Slices: 2, Exporter: lab.Exporter{NoProfiling: true}}, workload: "mig-workload.yaml"},
		"SharedCard":           {node: lab.Node{GPUs: 1, Sharers: 2}, load: lab.Load{LoadTime: 2 * time.Second}, change: two},
		"Stale":                {load: half, breaks: exporter(lab.Exporter{Dead: true})},
		"Impossible":           {node: lab.Node{GPUs: 1, Exporter: lab.Exporter{Garbage: true}}},
		"FrozenExporter":       {load: half, breaks: exporter(lab.Exporter{Frozen: true})},
		"UnreachableTarget":    {change: on("gpu_utilization", "91")},
		"UnknownMetric":        {change: on("gpu_utilisation", "70")},
		"BadOption":            {hpa: "sum-hpa.yaml", change: func(s *spec) { s.Metrics[0].Object.Metric.Selector.MatchLabels["windw"] = "1m" }},
		"MeanWithAverageValue": {hpa: "sum-hpa.yaml", change: func(s *spec) { s.Metrics[0].Object.Metric.Selector = nil }},
		"PreallocatedMemory":   {load: lab.Load{Busy: 0.1, Batch: 16}, change: on("gpu_memory_utilization", "90")},
		"PinnedUtilization":    {load: lab.Load{Busy: 0.1, Batch: 16}, change: hairTrigger(1)},
		"HPAStopped":           {load: half, change: onlyCPU},
		"NoQueueSignal":        {load: half, change: on("gpu_demand", "70")},
		"AtMaximum":            {load: full, change: hairTrigger(1)},
		"PendingNoFreeGPU":     {node: lab.Node{GPUs: 1}, load: full},
		"PendingSelector":      {breaks: patch(`{"nodeSelector":{"gpu":"h100"}}`)},
		"PendingToleration":    {breaks: patch(`{"tolerations":[]}`)},
		"QuotaExceeded": {load: full, breaks: func(w *workload) {
			w.kubectl("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=1")
		}},
	} {
		t.Run(reason, func(t *testing.T) {
			c := shared(t)
			// A few at a time, since each runs the plugin again and again.
			explaining <- struct{}{}
			defer func() { <-explaining }()
			if test.node.GPUs == 0 {
				test.node.GPUs = 2
			}
			w := c.deploy("why-"+strings.ToLower(reason), cmp.Or(test.workload, "gpu-workload.yaml"), test.load, test.node)
			if test.breaks != nil {
				test.breaks(w)
			}
			if test.change == nil {
				test.change = func(*spec) {}
			}
			w.autoscale(cmp.Or(test.hpa, "gpu-hpa.yaml"), test.change)
			w.awaitFinding(reason)
			w.kubectl("delete", "hpa", "gpu-hpa")
		})
	}
}

var explaining = make(chan struct{}, 4)

func TestTopAndExplainAsANamespacesViewer(t *testing.T) {
	w := shared(t).deploy("viewer", "gpu-workload.yaml", lab.Load{}, lab.Node{GPUs: 4})
	w.hold(2)
	w.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=tenant")
	const tenant = " -n viewer --as=tenant"
	w.pluginSays("top pods --sort-by=memory"+tenant, "NAME GPUS UTILIZATION TREND MEMORY TEMP DEMAND DATA-AGE", " 1 70% ▆▆", " 43.8GiB 72°C ")
	w.pluginSays("top deployments -o wide"+tenant, "gpu-workload 2 70% ▆▆", " 87.5GiB 56% 72°C ")
	w.pluginSays("top deployments -o name"+tenant, "deployment/gpu-workload")
	if rows, _ := w.plugin(strings.Fields("top deployments --no-headers" + tenant)...); !strings.HasPrefix(rows, "gpu-workload 2 ") {
		t.Errorf("with --no-headers, got %s", rows)
	}
	w.pluginSays("version"+tenant, "Plugin Version: v", "Adapter Version: v")
	w.pluginSays("top pods -l app=other"+tenant, "No resources")
	w.pluginSays("explain deploy/gpu-workload"+tenant, "DCGM_FI_DEV_GPU_UTIL 70% 70%", "The mean of 2 pods is 70%", "stays at 2 replicas")
	w.pluginSays("doctor"+tenant, "APIServices were not checked", "HPA viewer/gpu-hpa")
	w.pluginSays("__complete explain -n viewer --as=tenant hpa/", "hpa/gpu-hpa")
	for _, line := range []string{"top pods -A", "top nodes", "explain hpa/gpu-hpa -n default"} {
		if output, code := w.plugin(strings.Fields(line + " --as=tenant")...); code != 1 || !strings.Contains(output, "forbidden") {
			t.Errorf("%s: exit code %d and %s, want it forbidden", line, code, output)
		}
	}
	w.pluginSays("top nodes", "viewer-0 4 2 35%")
	w.pluginSays("top pods -A", "viewer gpu-workload-")
}

func TestDoctor(t *testing.T) {
	c := own(t, lab.Options{})
	w := c.deploy("clinic", "gpu-workload.yaml", lab.Load{Busy: 0.5}, lab.Node{GPUs: 1})
	c.must(c.AddNamespace("silent", lab.Node{GPUs: 1, Exporter: lab.Exporter{Dead: true}}))
	w.autoscale("gpu-hpa.yaml", on("gpu_utilization", "95"))

	direct := "doctor --prometheus-url=" + c.PrometheusURL
	c.pluginSays(direct, "the slot is free", "TLS handshake with Prometheus fails")
	c.pluginSays(direct+" --prometheus-ca-file="+c.Path("ca.crt"), "Dialects found: dcgm.", "any pod on silent-0: no exporter", "Exporters cover 1 GPU node", "HPA clinic/gpu-hpa names")

	c.must(c.Install(lab.Chart, "--set", "replicas=1,window=1s"))
	c.doctorSays("is served by gpu-metrics-adapter", "a window of 1s smooths next to nothing", "HPA clinic/gpu-hpa: gpu_utilization stops at 100")
	c.Prometheus.Kill()
	c.doctorSays("No data: Prometheus is unreachable")
	c.run("kubectl", "scale", "deployment", lab.Release, "-n", lab.Release, "--replicas=0")
	c.doctorSays("is unavailable, which also blocks namespace deletion")
}
