package serving_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// start runs a server for a Deployment "web" with the named pods.
func start(t testing.TB, series string, pods ...string) (*serving.Server, *fixture.Backend) {
	live := scene.Start(t, series, pods...)
	server := &serving.Server{
		Directory:      lookup.Directory{Cluster: live.Mirror},
		ClusterCurrent: func() bool { return true },
		Samples:        live.Poller,
		Rules:          live.Rules,
	}
	return server, live.Backend
}

// ask takes a request as scene.ParseRequest does, and returns the values or the error, as text.
func ask(ctx context.Context, s *serving.Server, question string) string {
	r := scene.ParseRequest(question)
	metric, _ := s.Samples.Catalog().Metric(r.Metric)
	q, err := rollup.ParseQuery(metric, r.Options, s.Rules)
	if err != nil {
		return err.Error()
	}
	if err := s.Resolve(ctx, &r.Target, r.Resource, metric); err != nil {
		return scene.Reply(nil, err)
	}
	return scene.Reply(s.Values(ctx, r.Target, q))
}

func expect(t *testing.T, s *serving.Server, answers map[string]string) {
	t.Helper()
	for question, want := range answers {
		if got := ask(t.Context(), s, question); !strings.HasPrefix(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", question, got, want)
		}
	}
}

const twoPods = "DCGM_FI_DEV_GPU_UTIL{UUID=a,@a} 19.5\nDCGM_FI_DEV_GPU_UTIL{UUID=b,@b} 60"

func TestAnswers(t *testing.T) {
	s, _ := start(t, twoPods, "a", "b", "c")
	expect(t, s, map[string]string{
		"team/pods/*/gpu_utilization":                        "v1 Pod a=19500m, v1 Pod b=60.",
		"team/deployments.apps/web/gpu_utilization?pods=sum": "apps/v1 Deployment web=119250m.",
		"team/ReplicaSet/*/gpu_utilization?pods==max":        "apps/v1 ReplicaSet web-1=60.",
		"/namespaces/team/gpu_count":                         "v1 Namespace team=2.",
		"team/nodes/node-1/gpu_count":                        "v1 Node node-1=2.",

		"team/pods/c/gpu_utilization":               "404 no gpu_utilization for pod c: it shares a GPU",
		"team/pods/*/gpu_power_watts":               "404 no gpu_power_watts for any of 3 pods, such as a: ",
		"team/deployments.apps/web/gpu_sm_activity": "404 no gpu_sm_activity for deployment web, nor for any of 3 pods, such as a: ",
		"team/pods/d/gpu_utilization":               `404 there is no pod "d"`,
		"other/pods/*/gpu_utilization":              "404 no pod matches",
		"team/pods/a/gpu_count":                     `404 gpu_count is not served for "pods": ask for it on namespaces, nodes`,
		"team/nodes/*/gpu_count":                    "404 nodes are not inside a namespace",
		"other/namespaces/team/gpu_count":           "404 namespaces are not inside a namespace",
	})
	s.ClusterCurrent = func() bool { return false }
	expect(t, s, map[string]string{"team/deployments.apps/web/gpu_utilization": "503 no gpu_utilization: the adapter has no current list of pods"})
}

func TestOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const all = "team/pods/*/gpu_utilization"
		s, backend := start(t, "DCGM_FI_DEV_GPU_UTIL{UUID=a,@a} 90 90 _ _\nDCGM_FI_DEV_GPU_UTIL{UUID=b,@b} 10", "a", "b")
		expect(t, s, map[string]string{all: "v1 Pod a=90, v1 Pod b=10."})
		backend.Fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
		time.Sleep(time.Minute)
		expect(t, s, map[string]string{all: "v1 Pod a=90, v1 Pod b=10.", "team/pods/*/gpu_temperature": "503 no gpu_temperature: Prometheus refuses"})
		// The busy pod has aged out first. The idle one alone would shrink the workload.
		time.Sleep(45 * time.Second)
		expect(t, s, map[string]string{all: "503 no gpu_utilization: Prometheus refuses the adapter's credentials; check"})
		expect(t, s, map[string]string{"team/deployments.apps/web/gpu_utilization": "503 no gpu_utilization: Prometheus refuses"})
		result, err := s.Report(t.Context(), report.Request{Namespace: fixture.Namespace, Kind: "Pod", Metrics: []string{gpu.UtilizationMetric}}, &sync.Mutex{})
		if err != nil || result.Items[1].Values[gpu.UtilizationMetric].Value != nil {
			t.Errorf("the report has a value that is not served: %+v, %v", result, err)
		}
	})
}

func TestARefusedQueueIsNotAnEmptyOne(t *testing.T) {
	s, backend := start(t, twoPods+"\nvllm:num_requests_running{+a} 2\nvllm:num_requests_waiting{+a} 50", "a")
	backend.Fail(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.FormValue("query"), "vllm:num_requests_waiting") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		backend.Answer(w, r)
	})
	expect(t, s, map[string]string{
		"team/pods/a/gpu_demand":                 "503 no gpu_demand: Prometheus refuses",
		"team/pods/a/inference_requests_waiting": "503 no inference_requests_waiting: Prometheus refuses",
		"team/pods/a/inference_requests_running": "v1 Pod a=2.",
	})
}

func TestAFloodCostsOnlyItsOwnPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const name, question = "vllm:num_requests_waiting", "team/pods/%s/inference_requests_waiting"
		s, backend := start(t, "", "good", "noisy")
		lines := []string{name + "{+good} 3"}
		for i := range samples.MaxSeriesPerPod + 1 {
			lines = append(lines, fmt.Sprintf("%s{model_name=%d,+noisy} 1 1", name, i))
		}
		flood := fixture.Parse(strings.Join(lines, "\n"), gpu.At(time.Now()))
		backend.ServeSeries(func() []fixture.Series { return flood })

		if got := ask(t.Context(), s, fmt.Sprintf(question, "*")); !strings.Contains(got, "good=3") || strings.Contains(got, "noisy") {
			t.Errorf("got %s, want only the good pod", got)
		}
		if got := ask(t.Context(), s, fmt.Sprintf(question, "noisy")); !strings.Contains(got, gpu.TooManySeries.Cause()) {
			t.Errorf("got %s", got)
		}

		backend.Serve(lines[0] + "\n" + name + "{+noisy} 2")
		backend.Queries("")
		time.Sleep(fixture.Step + time.Second)
		want := []string{name + `{namespace!="team"}[17s]`, name + `{pod!="noisy",namespace="team"}[17s]`}
		if got := backend.Queries(name); !slices.Equal(got, want) {
			t.Errorf("the queries are %v, want %v", got, want)
		}
		for range 11 {
			time.Sleep(time.Minute)
			ask(t.Context(), s, fmt.Sprintf(question, "good"))
		}
		if got := ask(t.Context(), s, fmt.Sprintf(question, "noisy")); !strings.Contains(got, "noisy=2") {
			t.Errorf("after the flood, got %s", got)
		}
	})
}
