package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// start runs a provider for a Deployment "web" with the named pods.
func start(t testing.TB, series string, pods ...string) (*Provider, *fixture.Backend) {
	backend, mirror, rules := &fixture.Backend{}, cluster.NewMirror(), aggregator.DefaultRules()
	backend.Serve(series)
	mirror.Put(cluster.Node, &metav1.ObjectMeta{Name: fixture.Node})
	mirror.Put(cluster.Namespace, &metav1.ObjectMeta{Name: fixture.Namespace})
	mirror.Put(cluster.Deployment, &metav1.ObjectMeta{Namespace: fixture.Namespace, Name: "web", UID: "web-uid"})
	mirror.Put(cluster.ReplicaSet, &metav1.ObjectMeta{Namespace: fixture.Namespace, Name: "web-1", UID: "web-1-uid", OwnerReferences: fixture.OwnedBy("Deployment", "web")})
	for _, name := range pods {
		pod := fixture.Pod(name, time.Now())
		pod.OwnerReferences = fixture.OwnedBy("ReplicaSet", "web-1")
		mirror.PutPod(pod)
	}
	catalog, _ := dialect.NewCatalog(dialect.Choices{})
	samples := poller.Start(t.Context(), poller.Options{Rules: rules, Interval: fixture.Step}, poller.Setup{Catalog: catalog, Backend: backend.Client()})
	t.Cleanup(samples.Wait)
	return &Provider{Cluster: mirror, ClusterCurrent: func() bool { return true }, Samples: samples, Rules: rules}, backend
}

// ask takes "NAMESPACE/RESOURCE/NAME/METRIC?OPTIONS", and returns the values or the error, as text.
func ask(ctx context.Context, p *Provider, question string) string {
	path, query, _ := strings.Cut(question, "?")
	parts := strings.Split(path, "/")
	options, _ := labels.Parse(query)
	info := cmprovider.CustomMetricInfo{GroupResource: schema.ParseGroupResource(parts[1]), Metric: parts[3]}
	list, err := p.get(ctx, info, lookup.Target{Namespace: parts[0], Name: strings.TrimSuffix(parts[2], "*"), Selector: labels.Everything()}, options)
	if _, retry := apierrors.SuggestsClientDelay(err); retry {
		return "retry"
	} else if err != nil {
		return fmt.Sprint(err.(apierrors.APIStatus).Status().Code, " ", err)
	}
	var values []string
	for _, item := range list.Items {
		o := item.DescribedObject
		values = append(values, fmt.Sprintf("%s %s %s=%s", o.APIVersion, o.Kind, o.Name, &item.Value))
	}
	return strings.Join(values, ", ") + "."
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

func TestAnswers(t *testing.T) {
	p, _ := start(t, twoPods, "a", "b", "c")
	expect(t, p, map[string]string{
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
		"team/pods/a/gpu_utilisation":               `404 gpu-metrics-adapter has no metric "gpu_utilisation": did you mean gpu_utilization?`,
		"team/pods/a/apples":                        `404 gpu-metrics-adapter has no metric "apples": use one of gpu_utilization, `,
		"team/nodes/*/gpu_count":                    "404 nodes are not inside a namespace",
		"other/namespaces/team/gpu_count":           "404 namespaces are not inside a namespace",

		"team/pods/*/gpu_utilization?windw=5m":            `400 unknown option "windw": valid options are window, stat`,
		"team/pods/*/gpu_utilization?stat=avrg":           "400 stat=avrg is not valid: valid values are mean, max",
		"team/pods/*/gpu_utilization?window=16m":          "400 window=16m is not valid",
		"team/pods/*/gpu_utilization?window=0s":           "400 window=0s is not valid",
		"team/pods/*/gpu_utilization?stat!=max":           `400 option "stat" uses the operator "!="`,
		"team/pods/*/gpu_utilization?window=1m,window=2m": `400 option "window" is given twice`,
		"team/pods/*/gpu_utilization?capacity=4":          "400 option capacity is not valid for gpu_utilization",
		"team/pods/*/gpu_demand?capacity=NaN":             "400 capacity=NaN is not valid",
		"/nodes/*/gpu_count?gpus=mean":                    "400 gpus=mean is not valid for gpu_count",
	})
	p.ClusterCurrent = func() bool { return false }
	expect(t, p, map[string]string{"team/deployments.apps/web/gpu_utilization": "503 no gpu_utilization: the adapter has no current list of pods"})
}

func TestOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const all = "team/pods/*/gpu_utilization"
		p, backend := start(t, "DCGM_FI_DEV_GPU_UTIL{UUID=a,@a} 90 90 _ _\nDCGM_FI_DEV_GPU_UTIL{UUID=b,@b} 10", "a", "b")
		expect(t, p, map[string]string{all: "v1 Pod a=90, v1 Pod b=10."})
		backend.Fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
		time.Sleep(time.Minute)
		expect(t, p, map[string]string{all: "v1 Pod a=90, v1 Pod b=10.", "team/pods/*/gpu_temperature": "503 no gpu_temperature: Prometheus refuses"})
		// The busy pod has aged out first. The idle one alone would shrink the workload.
		time.Sleep(45 * time.Second)
		expect(t, p, map[string]string{all: "503 no gpu_utilization: Prometheus refuses the adapter's credentials; check"})
		result, err := p.Report(t.Context(), report.Request{Namespace: fixture.Namespace, Kind: "Pod", Metrics: []string{gpu.UtilizationMetric}})
		if err != nil || result.Items[1].Values[gpu.UtilizationMetric].Value != nil {
			t.Errorf("the report has a value that is not served: %+v, %v", result, err)
		}
		if len(p.ListAllMetrics()) == 0 {
			t.Error("discovery is empty")
		}
	})
}

func TestARefusedQueueIsNotAnEmptyOne(t *testing.T) {
	p, backend := start(t, twoPods+"\nvllm:num_requests_running{+a} 2\nvllm:num_requests_waiting{+a} 50", "a")
	backend.Fail(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.FormValue("query"), "vllm:num_requests_waiting") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		backend.Answer(w, r)
	})
	expect(t, p, map[string]string{
		"team/pods/a/gpu_demand":                 "503 no gpu_demand: Prometheus refuses",
		"team/pods/a/inference_requests_waiting": "503 no inference_requests_waiting: Prometheus refuses",
		"team/pods/a/inference_requests_running": "v1 Pod a=2.",
	})
}

func TestForwardingCannotLoop(t *testing.T) {
	p, _ := start(t, twoPods)
	p.Forwarder = &Forwarder{left: []string{gpu.TemperatureMetric}}
	for _, test := range []struct {
		version, metric string
		ours, want      bool
	}{
		{"v1beta2", "theirs", false, true}, {"v1beta2", gpu.TemperatureMetric, true, true}, {"v1beta2", gpu.UtilizationMetric, true, false},
		{"v1beta1", "theirs", false, false}, {"v1beta1", gpu.TemperatureMetric, true, false},
	} {
		if ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{APIVersion: test.version}); p.Forwarder.takes(ctx, test.metric, test.ours) != test.want {
			t.Errorf("%+v", test)
		}
	}
}

func TestReportKeepsToItsNamespace(t *testing.T) {
	p, _ := start(t, twoPods+"\nDCGM_FI_DEV_GPU_UTIL{UUID=c,Hostname=node-1,exported_namespace=secret,exported_pod=secret} 1", "a", "b", "c")
	hidden := fixture.Pod("secret", time.Now())
	hidden.Namespace = "secret"
	p.Cluster.PutPod(hidden)
	p.Cluster.Put(cluster.Namespace, &metav1.ObjectMeta{Name: "secret"})
	for _, kind := range []string{"Pod", "Deployment", "Namespace"} {
		request := report.Request{Namespace: fixture.Namespace, Kind: kind, Metrics: []string{gpu.UtilizationMetric}, Detail: true}
		if kind == "Namespace" {
			request.Name = "secret"
		}
		result, err := p.Report(t.Context(), report.ParseRequest(request.Namespace, request.Params()))
		text, _ := json.Marshal(result)
		if err != nil || strings.Contains(string(text), "secret") || !strings.Contains(string(text), `"series":"DCGM_FI_DEV_GPU_UTIL","raw":19.5`) || result.Adapter.Sources != nil {
			t.Errorf("%s: %v, %s", kind, err, text)
		}
	}
	if _, err := p.Report(t.Context(), report.Request{Namespace: fixture.Namespace, Kind: "Node"}); !apierrors.IsBadRequest(err) {
		t.Errorf("got %v for nodes in a namespace", err)
	}
}

func TestReportCarriesTheDecisions(t *testing.T) {
	p, _ := start(t, "DCGM_FI_DEV_GPU_UTIL{UUID=x,vgpu=0,@a} 80\nDCGM_FI_DEV_GPU_UTIL{UUID=x,vgpu=1,@b} 80", "a", "b")
	for kind, phrases := range map[string][]string{
		"Deployment": {`"value":160`, `"combine":"total"`, `"part":"card","sharing":"copy","presence":"reporting"`, `"ceiling":100`},
		"Node":       {`"value":80`, `"combine":"total"`},
	} {
		result, err := p.Report(t.Context(), report.Request{Kind: kind, Metrics: []string{gpu.UtilizationMetric}, Options: "pods=total", Detail: true})
		text, _ := json.Marshal(result)
		for _, phrase := range phrases {
			if err != nil || !strings.Contains(string(text), phrase) {
				t.Errorf("%s: want %s in %s, %v", kind, phrase, text, err)
			}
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
