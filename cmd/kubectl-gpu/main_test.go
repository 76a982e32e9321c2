package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// offline runs a command that must need no cluster, and returns its output or its error.
func offline(t *testing.T, input, line string) string {
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	streams, in, out, _ := genericiooptions.NewTestIOStreams()
	in.WriteString(input)
	command := newCommand(streams)
	command.SetArgs(strings.Fields(line))
	if err := command.ExecuteContext(t.Context()); err != nil {
		return "error: " + err.Error()
	}
	return out.String()
}

func want(t *testing.T, got string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) {
			t.Errorf("want %q in:\n%s", phrase, got)
		}
	}
}

func TestAutoscale(t *testing.T) {
	for flags, phrases := range map[string][]string{
		"":                                 {"name: gpu_utilization", `averageValue: "55"`, "namespace: default", "stabilizationWindowSeconds: 300"},
		"--profile=training -n ml":         {`averageValue: "75"`, "namespace: ml"},
		"--profile=llm":                    {"name: gpu_demand", `averageValue: "70"`},
		"--profile=llm --target=8":         {"name: inference_requests_waiting", `averageValue: "8"`},
		"--tpot=50ms":                      {"name: gpu_demand", "tpot: 50ms"},
		"--profile=llm --capacity=16":      {"name: gpu_demand", `capacity: "16"`, `averageValue: "70"`},
		"--target=90 --window=90s":         {`averageValue: "90"`, "window: 1m30s"},
		"--metric=gpu_demand --target=150": {`averageValue: "150"`},
		"--target=70% --forecast --timezone=America/New_York": {"name: gpu_load_forecast", "lead: 20m", "timezone: America.New_York", `averageValue: "70"`},
		"--forecast --timezone=Mars":                          {"timezone=Mars is not valid"},
		"--forecast --timezone=Etc/GMT+5":                     {"timezone=Etc.GMT+5 is not valid"},
		"--lead=5m":                                           {"go with --forecast"},
		"--metric=gpu_temperature --target=70%":               {"gpu_temperature is not a percentage"},
		"--keda": {
			"kind: ScaledObject", "deployments.apps/web/gpu_utilization?metricLabelSelector=pods%3Dtotal", "behavior: currentReplicasIfHigher",
			"- deployments.apps/gpu_utilization", "kind: TriggerAuthentication",
		},
		"--target=91":                {"error: a target of 91 can never scale up"},
		"--target=NaN":               {"error: give a --target above 0"},
		"--metric=gpu_temperature":   {"error: give a --target above 0"},
		"--min=0 --activation=1":     {"--activation needs a signal from outside"},
		"--min=0 --profile=training": {"--min=0 needs a signal from outside the pods"},
		"--min=0":                    {"minReplicas: 0", "type: Object", "name: gpu_demand", "pods: total", `averageValue: "70"`, "stabilizationWindowSeconds: 0"},
		"--min=0 --keda": {
			"minReplicaCount: 0", "web/gpu_demand?metricLabelSelector=pods%3Dtotal", `activationTargetValue: "0"`,
			"pollingInterval: 5", "cooldownPeriod: 300", "stabilizationWindowSeconds: 0",
		},
		"--min=5 --max=2 --capacity=3 --profile=training": {"--max must be", "--capacity goes with"},
		"--profile=fast": {"error: unknown profile"},
	} {
		want(t, offline(t, "", "autoscale deploy/web --dry-run=client -o yaml "+flags), phrases...)
	}
	want(t, offline(t, "", "autoscale pod/web"), "use deployment, statefulset")
}

func TestReplay(t *testing.T) {
	const step = "time,load\n0,2\n360,12\n1500,2\n2000,2"
	page := filepath.Join(t.TempDir(), "page.html")
	want(t, offline(t, step, "replay deploy/chat --trace - --capacity=16 --price=2 --max-late=25 --report "+page),
		"Simulated 33m of load", "COST", "Recommended: gpu_demand", "name: chat", `capacity: "16"`)
	html, err := os.ReadFile(page)
	if err != nil || strings.Contains(string(html), "http") || strings.Contains(string(html), "NaN") || strings.Contains(string(html), "ZgotmplZ") {
		t.Errorf("the page is missing, broken or not self-contained: %v", err)
	}
	want(t, string(html), "<polyline", "<circle", "kind: HorizontalPodAutoscaler")

	// One pod for 2,001 seconds, with two GPUs at 3 an hour.
	want(t, offline(t, step, "replay --trace - --mean-pods=0.5 --max=1 --gpus-per-pod=2 --price=3 --metric=gpu_utilization --window=1m --target=70 -o json"),
		`"gpuHours": 1.111`, `"cost": 3.335`, `"scalingEvents": 0`)
	want(t, offline(t, "time,pod,utilization\n0,a,100\n300,a,50\n600,a,50", "replay --trace -"), "For 50% of the time", "lower bound")
	want(t, offline(t, step, "replay --target=3 --min=0"), "give either --trace", "--min must be", "--target must be")
}

func TestOutputIsPlain(t *testing.T) {
	var out strings.Builder
	show.Table(&out, "", [][]string{{"\x1b[2Jevil\n", show.Amount(new(19.5), gpu.Percent), show.Amount(nil, gpu.Percent), show.Amount(new(3.0*(1<<30)), gpu.Bytes), show.Sparkline([]float64{0, 50, 100})}})
	show.Findings{{Severity: show.Problem, Message: "\x1b]0;title\a"}}.Print(&out)
	if want(t, strings.Join(strings.Fields(out.String()), " "), "19.5% - 3GiB ▁▅█ PROBLEM"); strings.ContainsAny(out.String(), "\x1b\a") {
		t.Errorf("control characters got through: %q", out.String())
	}
}

func TestCSVCellsStayText(t *testing.T) {
	var out strings.Builder
	if err := show.CSV(&out, [][]string{{"=1+1", " @x", "a,\"b\"\n", "1.5"}}); err != nil {
		t.Fatal(err)
	}
	want(t, out.String(), `'=1+1,' @x,"a,""b""`, ",1.5\n")
}

func TestReplayShowsWhatAForecastSaves(t *testing.T) {
	days := "time,load\n"
	for day := range 6 {
		days += fmt.Sprintf("%d,0.1\n%d,3\n%d,0.1\n", day*86400, day*86400+30000, day*86400+31000)
	}
	const flags = "replay --trace - --forecast --cold-start=10m --metric=gpu_utilization --window=1m --target=70"
	want(t, offline(t, days, flags), "The forecast does best", "name: gpu_load_forecast", "lead: 20m")
	want(t, offline(t, "time,load\n0,1\n600,1", flags), "needs four days")
}
