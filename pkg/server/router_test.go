package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/provider"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// The rules give a built-in name, a name that is left to the other adapter, and one of their own.
const routerRules = `rules:
  - seriesQuery: '{__name__=~"gpu_.*|requests"}'
    resources: {template: <<.Resource>>}
    metricsQuery: <<.Series>>{<<.LabelMatchers>>}
externalRules:
  - seriesQuery: queue
    resources: {template: <<.Resource>>}
    metricsQuery: <<.Series>>{<<.LabelMatchers>>}
`

// rulesWorld is the backend and the cluster of the rules. Every query gives the pod "web" a 7.
type rulesWorld struct{}

func (rulesWorld) Fetch(_ context.Context, _ string, form url.Values, decode func(io.Reader) error) error {
	series := func(name string) string { return fmt.Sprintf(`{"__name__":%q,"namespace":"team","pod":"web"}`, name) }
	var data string
	switch {
	case form.Has("query"):
		data = `{"resultType":"vector","result":[{"metric":` + series("any") + `,"value":[1,"7"]}]}`
	case form.Get("match[]") == "queue":
		data = "[" + series("queue") + "]"
	default:
		data = "[" + series("gpu_utilization") + "," + series("gpu_power_watts") + "," + series("requests") + "]"
	}
	return decode(strings.NewReader(`{"status":"success","data":` + data + "}"))
}

func (rulesWorld) Refresh(context.Context) (*lookup.List, error) {
	version := metav1.GroupVersionForDiscovery{GroupVersion: "v1", Version: "v1"}
	core := &restmapper.APIGroupResources{
		Group: metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version},
		VersionedResources: map[string][]metav1.APIResource{
			"v1": {{Name: "namespaces", Kind: "Namespace"}, {Name: "pods", Kind: "Pod", Namespaced: true}},
		},
	}
	return lookup.NewList([]*restmapper.APIGroupResources{core}), nil
}

func (rulesWorld) Objects(context.Context, lookup.Resource, string, labels.Selector) ([]gpu.Ref, error) {
	return []gpu.Ref{{Namespace: fixture.Namespace, Name: "web"}}, nil
}

// otherAdapter gives the pod "web" a 9 for every name.
type otherAdapter struct{}

func (otherAdapter) RoundTrip(*http.Request) (*http.Response, error) {
	const reply = `{"items":[{"describedObject":{"apiVersion":"v1","kind":"Pod","name":"web"},"value":"9"}]}`
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

// newRouter has the pod "web", whose GPU reads 50 on everything. Its rules are not listed until listRules.
func newRouter(t *testing.T) *router {
	live := scene.Start(t, "DCGM_FI_DEV_GPU_UTIL{UUID=a,@web} 50\nDCGM_FI_DEV_GPU_TEMP{UUID=a,@web} 50\nDCGM_FI_DEV_POWER_USAGE{UUID=a,@web} 50", "web")
	r := &router{left: []string{"gpu_power_watts"}, floors: forecast.NewFloors(live.Mirror, promql.NewArchive())}
	forwarder, err := provider.NewForwarder(&rest.Config{Host: "http://apiserver.invalid", Transport: otherAdapter{}}, time.Second, r.left)
	if err != nil {
		t.Fatal(err)
	}
	r.core = &provider.Provider{Cluster: live.Mirror, ClusterCurrent: func() bool { return true }, Samples: live.Poller, Rules: live.Rules, Forwarder: forwarder}
	file, err := promrules.Parse("rules", []byte(routerRules))
	if err != nil {
		t.Fatal(err)
	}
	r.rules = promrules.NewEngine(promrules.Options{Cluster: rulesWorld{}, RelistInterval: time.Minute, IsBuiltin: r.isBuiltin}, file, rulesWorld{})
	r.claimant, r.hasRules = promrules.NewClaimant(r.rules), true
	return r
}

func listRules(t *testing.T, r *router) {
	go r.rules.Run(t.Context())
	synctest.Wait()
	go r.claimant.Run(t.Context())
	synctest.Wait()
}

// askRouter takes a request as scene.ParseRequest does, and returns the values or the error, as text.
func askRouter(t *testing.T, r *router, question string) string {
	ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{APIVersion: "v1beta2"})
	asked := scene.ParseRequest(question)
	info := cmprovider.CustomMetricInfo{GroupResource: asked.Resource, Namespaced: true, Metric: asked.Metric}
	if asked.Target.Name == "" {
		return scene.Reply(r.GetMetricBySelector(ctx, asked.Target.Namespace, asked.Target.Selector, info, asked.Options))
	}
	value, err := r.GetMetricByName(ctx, types.NamespacedName{Namespace: asked.Target.Namespace, Name: asked.Target.Name}, info, asked.Options)
	if err != nil {
		return scene.Reply(nil, err)
	}
	return scene.Reply(&custom_metrics.MetricValueList{Items: []custom_metrics.MetricValue{*value}}, nil)
}

func timesListed(r *router, resource, metric string) int {
	count := 0
	for _, info := range r.ListAllMetrics() {
		if info.GroupResource.Resource == resource && info.Metric == metric {
			count++
		}
	}
	return count
}

func TestEachNameGoesToItsOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRouter(t)
		listRules(t, r)
		const catalog, rule, other = "web=50.", "web=7.", "web=9."
		for question, want := range map[string]string{
			"team/pods/web/gpu_temperature": catalog,
			"team/pods/*/gpu_temperature":   catalog,
			"team/pods/web/gpu_utilization": rule,
			"team/pods/*/gpu_utilization":   rule,
			"team/pods/*/requests":          rule,
			"team/pods/web/gpu_power_watts": other,
			"team/pods/*/gpu_power_watts":   other,
			"team/pods/*/apples":            other,

			"team/pods/*/gpu_utilization?source=builtin": catalog,
			"team/pods/*/gpu_power_watts?source=builtin": catalog,
			"team/pods/*/requests?source=builtin":        rule,
			"elsewhere/pods/web/gpu_utilization":         "404",

			"team/deployments.apps/web/gpu_load_forecast": `404 no HPA scales "deployments" "web"`,
			"team/deployments.apps/*/gpu_load_forecast":   "404 gpu_load_forecast is of one workload",
		} {
			if got := askRouter(t, r, question); !strings.Contains(got, want) {
				t.Errorf("%s\ngot  %s\nwant %s", question, got, want)
			}
		}
	})
}

// The built-in metric is on another scale than the rule that may replace it.
func TestABuiltInNameWaitsForTheRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRouter(t)
		if got := askRouter(t, r, "team/pods/*/gpu_utilization"); !strings.HasPrefix(got, "503 ") {
			t.Errorf("got %s, want a 503", got)
		}
		if timesListed(r, "pods", gpu.UtilizationMetric) != 1 {
			t.Error("the name is not listed meanwhile")
		}
	})
}

func TestEachNameIsListedUnderItsOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRouter(t)
		listRules(t, r)
		for _, test := range []struct {
			resource, metric string
			want             int
		}{
			{"pods", "gpu_temperature", 1},
			{"pods", "requests", 1},
			{"pods", "gpu_utilization", 1},
			{"deployments", "gpu_utilization", 1}, // other namespaces still have the built-in metric
			{"pods", "gpu_power_watts", 0},        // only the other adapter's list can add a left name
			{"deployments", wire.ForecastMetric, 1},
		} {
			if got := timesListed(r, test.resource, test.metric); got != test.want {
				t.Errorf("%s of %s is listed %d times, want %d", test.metric, test.resource, got, test.want)
			}
		}
	})
}

func TestExternalNamesGoToTheRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRouter(t)
		listRules(t, r)
		queue := cmprovider.ExternalMetricInfo{Metric: "queue"}
		if got := r.ListAllExternalMetrics(); !slices.Equal(got, []cmprovider.ExternalMetricInfo{queue}) {
			t.Errorf("the external names are %v", got)
		}
		list, err := r.GetExternalMetric(t.Context(), fixture.Namespace, labels.Everything(), queue)
		if err != nil || len(list.Items) != 1 || list.Items[0].Value.Value() != 7 {
			t.Errorf("got %v and %v, want one 7", list, err)
		}
	})
}

func TestARuleDoesNotReplaceANameThatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRouter(t)
		listRules(t, r)
		asked := promrules.Request{Namespace: fixture.Namespace, Metric: "gpu_power_watts", Resource: schema.GroupResource{Resource: "pods"}, Name: "web", Series: labels.Everything()}
		x := r.explainRules(t.Context(), asked, false)
		if !slices.Equal(x.Replaced, []string{gpu.UtilizationMetric}) || !x.Metric.Defined || !x.Metric.Left {
			t.Errorf("the rules replace %v, and say %+v", x.Replaced, x.Metric)
		}
	})
}

func TestTheDoubtBetweenTwoHPAsDoesNotDenyTheRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRouter(t)
		listRules(t, r)
		decided := decision{
			claims: r.claimsOn(fixture.Namespace, gpu.UtilizationMetric),
			askers: []asker{{metric: gpu.UtilizationMetric, target: 70}, {metric: gpu.UtilizationMetric, target: 0.7}},
		}
		if cause := r.whyInDoubt(decided).Cause; !strings.Contains(cause, "their requests look the same") {
			t.Errorf("the cause is %q", cause)
		}
	})
}

func TestARulesZeroNeedsTheBuiltInValueToAgree(t *testing.T) {
	for series, wantDoubt := range map[string]bool{
		"DCGM_FI_DEV_GPU_UTIL{UUID=a,@web} 70": true,
		"DCGM_FI_DEV_GPU_UTIL{UUID=a,@web} 2":  false,
		"DCGM_FI_DEV_GPU_TEMP{UUID=a,@web} 70": false,
	} {
		synctest.Test(t, func(t *testing.T) {
			live := scene.Start(t, series, "web")
			r := &router{core: &provider.Provider{Cluster: live.Mirror, ClusterCurrent: func() bool { return true }, Samples: live.Poller, Rules: live.Rules}}
			decided := decision{askers: []asker{{metric: gpu.UtilizationMetric, target: 70}}}
			for _, name := range []string{"web", ""} {
				asked := promrules.Request{Namespace: fixture.Namespace, Metric: gpu.UtilizationMetric, Resource: schema.GroupResource{Resource: "pods"}, Name: name, Objects: labels.Everything()}
				if err := r.checkScale(t.Context(), asked, decided, custom_metrics.MetricValue{}); (err != nil) != wantDoubt {
					t.Errorf("%s, asked for %q: got %v", series, name, err)
				}
			}
		})
	}
}
