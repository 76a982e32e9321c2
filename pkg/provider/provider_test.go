package provider

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// start runs a provider for a Deployment "web" with the named pods.
func start(t testing.TB, series string, pods ...string) (*Provider, *fixture.Backend) {
	live := scene.Start(t, series, pods...)
	return &Provider{Cluster: live.Mirror, ClusterCurrent: func() bool { return true }, Samples: live.Poller, Rules: live.Rules}, live.Backend
}

// ask takes a request as scene.ParseRequest does, and returns the values or the error, as text.
func ask(ctx context.Context, p *Provider, question string) string {
	r := scene.ParseRequest(question)
	return scene.Reply(p.get(ctx, cmprovider.CustomMetricInfo{GroupResource: r.Resource, Metric: r.Metric}, r.Target, r.Options))
}

func expect(t *testing.T, p *Provider, answers map[string]string) {
	t.Helper()
	for question, want := range answers {
		if got := ask(t.Context(), p, question); !strings.HasPrefix(got, want) {
			t.Errorf("%s\ngot  %s\nwant %s", question, got, want)
		}
	}
}

const twoPods = "DCGM_FI_DEV_GPU_UTIL{UUID=a,@a} 19.5\nDCGM_FI_DEV_GPU_UTIL{UUID=b,@b} 60"

// The decisions are tested in internal/core/serving. This checks that each kind of answer comes through.
func TestAnswers(t *testing.T) {
	p, _ := start(t, twoPods, "a", "b", "c")
	expect(t, p, map[string]string{
		"team/pods/*/gpu_utilization":                        "v1 Pod a=19500m, v1 Pod b=60.",
		"team/deployments.apps/web/gpu_utilization?pods=sum": "apps/v1 Deployment web=119250m.",
		"team/nodes/*/gpu_count":                             "404 nodes are not inside a namespace",
		"team/pods/a/gpu_utilisation":                        `404 gpu-metrics-adapter has no metric "gpu_utilisation": did you mean gpu_utilization?`,
		"team/pods/a/apples":                                 `404 gpu-metrics-adapter has no metric "apples": use one of gpu_utilization, `,
		"team/pods/*/gpu_utilization?windw=5m":               `400 unknown option "windw": valid options are window, stat`,
	})
	result, err := p.Report(t.Context(), report.Request{Namespace: fixture.Namespace, Kind: "Pod", Metrics: []string{gpu.UtilizationMetric}})
	if err != nil || len(result.Items) != 3 {
		t.Errorf("got %+v and %v, want a report of 3 pods", result, err)
	}
	p.ClusterCurrent = func() bool { return false }
	expect(t, p, map[string]string{"team/pods/*/gpu_utilization": "503 no gpu_utilization: the adapter has no current list of pods"})
}

func TestDiscoveryOutlastsAnOutage(t *testing.T) {
	p, backend := start(t, twoPods, "a")
	backend.Fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	expect(t, p, map[string]string{"team/pods/*/gpu_utilization": "503 no gpu_utilization: Prometheus refuses"})
	if len(p.ListAllMetrics()) == 0 {
		t.Error("discovery is empty")
	}
}

func TestForwardingCannotLoop(t *testing.T) {
	p, _ := start(t, twoPods)
	p.Forwarder = &Forwarder{left: []string{gpu.TemperatureMetric}}
	for _, test := range []struct {
		version, metric string
		ours            bool
		want            serving.Owner
	}{
		{"v1beta2", "theirs", false, serving.OtherAdapter},
		{"v1beta2", gpu.TemperatureMetric, true, serving.OtherAdapter},
		{"v1beta2", gpu.UtilizationMetric, true, serving.Catalog},
		{"v1beta1", "theirs", false, serving.Nobody},
		{"v1beta1", gpu.TemperatureMetric, true, serving.InDoubt},
	} {
		ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{APIVersion: test.version})
		if got := p.Forwarder.ownerOf(ctx, test.metric, test.ours, labels.Everything()); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func FuzzOptions(f *testing.F) {
	for _, seed := range []string{"window=90s,stat=p95,gpus=max,pods=sum,container=main", "capacity=1e400", "window=", "!stat", "window>3", "window=1ns"} {
		f.Add(seed)
	}
	p, _ := start(f, twoPods+"\nvllm:num_requests_waiting{+a} 1 9\nvllm:num_requests_running{+a} 2", "a")
	f.Fuzz(func(t *testing.T, options string) {
		if _, err := labels.Parse(options); err == nil {
			if got := ask(t.Context(), p, "team/pods/*/gpu_demand?"+options); got[0] != '4' && !strings.HasPrefix(got, "v1 Pod a=") || strings.Contains(got, "a=-") {
				t.Errorf("%q gives %s", options, got)
			}
		}
	})
}

// hpaRequest returns the request of an HPA with ten pods of four GPUs.
func hpaRequest(t testing.TB) (func(), *fixture.Backend) {
	var series, pods []string
	for i := range 40 {
		pods, series = append(pods, fmt.Sprint("web-", i/4)), append(series, fmt.Sprintf("DCGM_FI_DEV_GPU_UTIL{UUID=%d,Hostname=node-1,@web-%d} 50", i, i/4))
	}
	p, backend := start(t, strings.Join(series, "\n"), pods...)
	info := cmprovider.CustomMetricInfo{GroupResource: schema.GroupResource{Resource: "pods"}, Metric: gpu.UtilizationMetric}
	selector := labels.SelectorFromSet(labels.Set{"app": "web"})
	return func() {
		if list, err := p.GetMetricBySelector(t.Context(), fixture.Namespace, selector, info, labels.Everything()); err != nil || len(list.Items) != 10 {
			t.Fatal(list, err)
		}
	}, backend
}

func TestARequestIsCheap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		request, backend := hpaRequest(t)
		request()
		backend.Queries("")
		if allocations := testing.AllocsPerRun(20, request); allocations > 200 || len(backend.Queries("")) > 0 {
			t.Errorf("%g allocations, want at most 200 and no query", allocations)
		}
	})
}

func BenchmarkServe(b *testing.B) {
	request, _ := hpaRequest(b)
	request()
	for b.Loop() {
		request()
	}
}
