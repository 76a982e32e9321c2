package server

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/provider"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// These tests hold the promise of test/promise for names. One pod's GPU is 60% busy. The built-in
// gpu_utilization reads 60, and a rule or the other adapter reads 0.6. The routers, the rules and the
// poller are real. Prometheus, the other adapter, the API server's routing and the HPA are simulated.

// namedRules are the rules files that an adapter may have.
var namedRules = []string{
	ruleFile(`'{namespace!=""}'`, ""),
	ruleFile(`'{namespace!="",pod!=""}'`, ""),
	ruleFile("share", "name: {as: gpu_utilization}"),
	ruleFile("unrelated", ""),
}

func ruleFile(seriesQuery, name string) string {
	const text = "rules:\n- seriesQuery: %s\n  resources: {template: <<.Resource>>}\n  metricsQuery: <<.Series>>{<<.LabelMatchers>>}\n  %s\n"
	return fmt.Sprintf(text, seriesQuery, name)
}

// nameWorld has two pods of the adapter, and one HPA.
type nameWorld struct {
	rulesWorld
	t    *testing.T
	live scene.Live
	pods [2]*adapterPod
	// exporter is the namespace that has a series gpu_utilization, or "".
	exporter atomic.Value
	// listsSlowly makes a list of series take 25 s. With otherIsGone, v1beta1 is this adapter's too.
	listsSlowly, otherIsGone atomic.Bool

	target  string
	options labels.Set
}

type adapterPod struct {
	*router
	stop func()
}

func inNameWorld(t *testing.T, target string, options labels.Set, test func(*nameWorld)) {
	synctest.Test(t, func(t *testing.T) {
		w := &nameWorld{t: t, live: scene.Start(t, "DCGM_FI_DEV_GPU_UTIL{UUID=a,@web} 60", "web"), target: target, options: options}
		w.exporter.Store("")
		w.putHPA(nil)
		test(w)
	})
}

func (w *nameWorld) Fetch(ctx context.Context, _ string, form url.Values, decode func(io.Reader) error) error {
	series := func(name, namespace any) string {
		return fmt.Sprintf(`{"__name__":%q,"namespace":%q,"pod":"web"}`, name, namespace)
	}
	reply := func(data string) error { return decode(strings.NewReader(`{"status":"success","data":` + data + "}")) }
	if form.Has("query") {
		return reply(`{"resultType":"vector","result":[{"metric":` + series("any", fixture.Namespace) + `,"value":[1,"0.6"]}]}`)
	}
	if w.listsSlowly.Load() {
		select {
		case <-time.After(25 * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	switch match := form.Get("match[]"); {
	case match == "share":
		return reply("[" + series(match, fixture.Namespace) + "]")
	case match == "unrelated", w.exporter.Load() == "":
		return reply("[]")
	default:
		return reply("[" + series(gpu.UtilizationMetric, w.exporter.Load()) + "]")
	}
}

// RoundTrip is v1beta1 of the API server.
func (w *nameWorld) RoundTrip(*http.Request) (*http.Response, error) {
	value, err := 0.6, error(nil)
	if w.otherIsGone.Load() {
		value, err = w.ask(0, "v1beta1")
	}
	if err != nil {
		return nil, err
	}
	reply := fmt.Sprintf(`{"items":[{"describedObject":{"apiVersion":"v1","kind":"Pod","name":"web"},"value":"%g"}]}`, value)
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

func (w *nameWorld) parse(rules string) *promrules.File {
	file, err := promrules.Parse("rules", []byte(rules))
	if err != nil {
		w.t.Fatal(err)
	}
	return file
}

// start replaces one pod of the adapter.
func (w *nameWorld) start(pod int, rules string, left ...string) {
	if old := w.pods[pod]; old != nil {
		old.stop()
	}
	r := &router{left: left, hasRules: true}
	r.core = &provider.Provider{Cluster: w.live.Mirror, ClusterCurrent: func() bool { return true }, Samples: w.live.Poller, Rules: w.live.Rules}
	if left != nil {
		var err error
		if r.core.Forwarder, err = provider.NewForwarder(&rest.Config{Host: "http://apiserver.invalid", Transport: w}, time.Second, left); err != nil {
			w.t.Fatal(err)
		}
	}
	r.rules = promrules.NewEngine(promrules.Options{Cluster: w, RelistInterval: time.Minute, IsBuiltin: r.isBuiltin}, w.parse(rules), w)
	r.claimant = promrules.NewClaimant(r.rules)

	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.rules.Run(ctx) })
	running.Go(func() { r.claimant.Run(ctx) })
	w.pods[pod] = &adapterPod{router: r, stop: func() {
		cancel()
		running.Wait()
	}}
}

func (w *nameWorld) putHPA(value *resource.Quantity) {
	metric := autoscalingv2.MetricIdentifier{Name: gpu.UtilizationMetric, Selector: &metav1.LabelSelector{MatchLabels: w.options}}
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse(w.target))}
	h := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: fixture.Namespace, Name: "web"}}
	h.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}
	h.Spec.Metrics = []autoscalingv2.MetricSpec{{Type: autoscalingv2.PodsMetricSourceType, Pods: &autoscalingv2.PodsMetricSource{Metric: metric, Target: target}}}
	if value != nil {
		status := &autoscalingv2.PodsMetricStatus{Metric: metric, Current: autoscalingv2.MetricValueStatus{AverageValue: value}}
		h.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{Type: autoscalingv2.PodsMetricSourceType, Pods: status}}
	}
	w.live.Mirror.PutAutoscaler(h)
}

func (w *nameWorld) ask(pod int, version string) (float64, error) {
	ctx := request.WithRequestInfo(w.t.Context(), &request.RequestInfo{APIVersion: version})
	info := cmprovider.CustomMetricInfo{GroupResource: schema.GroupResource{Resource: "pods"}, Namespaced: true, Metric: gpu.UtilizationMetric}
	list, err := w.pods[pod].GetMetricBySelector(ctx, fixture.Namespace, labels.SelectorFromSet(labels.Set{"app": "web"}), info, labels.SelectorFromSet(w.options))
	if err != nil {
		return 0, err
	}
	return float64(list.Items[0].Value.MilliValue()) / 1000, nil
}

// pass lets the HPA ask each pod of the adapter every 15 s. Any value must equal the target.
// It returns how many answers had no value.
func (w *nameWorld) pass(duration time.Duration) (missing int) {
	w.t.Helper()
	for range duration / (15 * time.Second) {
		for i, pod := range w.pods {
			value, err := w.ask(i, "v1beta2")
			switch {
			case err != nil:
				missing++
				w.putHPA(nil)
			case fmt.Sprint(value) != w.target:
				w.t.Fatalf("an HPA with the target %s got %g from pod %d", w.target, value, i)
			default:
				w.putHPA(new(resource.MustParse(w.target)))
			}
			pod.holdOwners()
		}
		time.Sleep(15 * time.Second)
	}
	return missing
}

func (w *nameWorld) settle(rules string, left ...string) {
	w.start(0, rules, left...)
	w.start(1, rules, left...)
	w.pass(time.Minute)
}

func (w *nameWorld) wantValuesThroughout(when string) {
	w.t.Helper()
	if missing := w.pass(3 * time.Minute); missing > 0 {
		w.t.Errorf("%s, %d answers had no value", when, missing)
	}
}

// disturb changes one thing, and says what.
func (w *nameWorld) disturb(random *rand.Rand) string {
	pod, rules := random.IntN(len(w.pods)), random.IntN(len(namedRules))
	switch random.IntN(6) {
	case 0:
		w.start(pod, namedRules[rules])
		return fmt.Sprintf("pod %d restarts with rules %d", pod, rules)
	case 1:
		if w.target != "0.6" && w.options == nil {
			return "nothing" // to leave the name would be the operator's order to change its scale
		}
		w.start(pod, namedRules[rules], gpu.UtilizationMetric)
		return fmt.Sprintf("pod %d restarts with rules %d, and leaves the name", pod, rules)
	case 2:
		w.pods[pod].rules.SetFile(w.parse(namedRules[rules]))
		return fmt.Sprintf("pod %d reloads rules %d", pod, rules)
	case 3:
		w.exporter.Store([]string{"", fixture.Namespace, "elsewhere"}[random.IntN(3)])
		return fmt.Sprintf("the series is in %q", w.exporter.Load())
	case 4:
		w.listsSlowly.Store(!w.listsSlowly.Load())
		return fmt.Sprint("listing is slow: ", w.listsSlowly.Load())
	default:
		w.otherIsGone.Store(!w.otherIsGone.Load())
		return fmt.Sprint("the other adapter is gone: ", w.otherIsGone.Load())
	}
}

func TestANameKeepsItsMeaning(t *testing.T) {
	for name, hpa := range map[string]struct {
		target  string
		options labels.Set
	}{
		"on the rule":            {target: "0.6"},
		"on the built-in metric": {target: "60"},
		"with the option":        {target: "60", options: labels.Set{"source": "builtin"}},
	} {
		for seed := range uint64(8) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
				inNameWorld(t, hpa.target, hpa.options, func(w *nameWorld) {
					random := rand.New(rand.NewPCG(seed, 0))
					w.settle(namedRules[0])
					for range 20 {
						t.Log(w.disturb(random))
						missing := w.pass(time.Duration(1+random.IntN(5)) * 15 * time.Second)
						if missing > 0 && hpa.options != nil {
							t.Fatalf("%d answers had no value", missing)
						}
					}
				})
			})
		}
	}
}

func TestAnHPAKeepsTheBuiltInMetricWhenASeriesTakesItsName(t *testing.T) {
	inNameWorld(t, "60", nil, func(w *nameWorld) {
		w.settle(namedRules[0])
		w.exporter.Store("elsewhere")
		w.wantValuesThroughout("with the series in another namespace")
		w.settle(namedRules[0])
		w.wantValuesThroughout("after a restart")
		w.exporter.Store(fixture.Namespace)
		w.wantValuesThroughout("with the series in its own namespace")
	})
}

func TestAnHPAKeepsARulesValueThroughAMove(t *testing.T) {
	inNameWorld(t, "0.6", nil, func(w *nameWorld) {
		w.exporter.Store(fixture.Namespace)
		w.settle(namedRules[0], gpu.UtilizationMetric)
		w.otherIsGone.Store(true)
		w.wantValuesThroughout("while old pods still leave the name")
		w.settle(namedRules[0])
		w.wantValuesThroughout("after the rollout")
	})
}

func TestAnHPAMovesOnWhenItsRuleIsRemoved(t *testing.T) {
	inNameWorld(t, "0.6", nil, func(w *nameWorld) {
		w.settle(namedRules[2])
		w.target = "60"
		w.putHPA(new(resource.MustParse("0.6")))
		w.pods[0].holdOwners()
		w.pass(time.Minute)
		for _, pod := range w.pods {
			pod.rules.SetFile(w.parse(namedRules[3]))
		}
		w.pass(time.Minute)
		w.wantValuesThroughout("with the new target and no rule")
	})
}
