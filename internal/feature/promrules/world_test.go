package promrules

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/metrics/pkg/apis/custom_metrics"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const testRules = `rules:
  - seriesQuery: '{__name__=~"http_.*"}'
    seriesFilters: [{isNot: debug}]
    resources: {template: <<.Resource>>}
    name: {matches: "^(.*)_total$", as: "${1}:rate"}
    metricsQuery: sum(rate(<<.Series>>{<<.LabelMatchers>>}[1m])) by (<<.GroupBy>>)
  - seriesQuery: util
    resources: {overrides: {ns: {resource: namespace}, name: {resource: pod}}}
    name: {as: gpu_utilization}
    metricsQuery: topk(9, <<.Series>>{name=~"<<index .LabelValuesByName "name">>",ns="<<index .LabelValuesByName "ns">>"})
externalRules:
  - seriesQuery: queue
    resources: {overrides: {namespace: {resource: namespace}}}
    metricsQuery: <<.Series>>{<<.LabelMatchers>>}
`

// world is an engine with a scripted backend. The end-to-end tests have a real one.
type world struct {
	*Engine
	t *testing.T

	mu      sync.Mutex
	queries []string
	// answer gives the values of a query's result, by the labels as JSON.
	answer func(query string) map[string]string
}

var listed = map[string]string{
	`{__name__=~"http_.*"}`: `{"__name__":"http_requests_total","namespace":"a","pod":"p","service":"s"},{"__name__":"http_debug_total","namespace":"a","pod":"p"}`,
	"util":                  `{"__name__":"util","ns":"a","name":"p"}`,
	"queue":                 `{"__name__":"queue","namespace":"a"}`,
}

func (w *world) Fetch(_ context.Context, _ string, form url.Values, decode func(io.Reader) error) error {
	if !form.Has("query") {
		return decode(strings.NewReader(`{"status":"success","data":[` + listed[form.Get("match[]")] + "]}"))
	}
	w.mu.Lock()
	w.queries = append(w.queries, form.Get("query"))
	answer := w.answer
	w.mu.Unlock()
	var rows []string
	for labels, value := range answer(form.Get("query")) {
		rows = append(rows, fmt.Sprintf(`{"metric":%s,"value":[1,%q]}`, labels, value))
	}
	return decode(strings.NewReader(`{"status":"success","data":{"resultType":"vector","result":[` + strings.Join(rows, ",") + "]}}"))
}

func (*world) Refresh(context.Context) (*lookup.List, error) {
	pods := metav1.APIResource{Name: "pods", Kind: "Pod", Namespaced: true}
	services := metav1.APIResource{Name: "services", Kind: "Service", Namespaced: true}
	return coreCluster(pods, services), nil
}

// Objects gives the selector app=NAME the pods NAME-0 and NAME-1.
func (*world) Objects(_ context.Context, r lookup.Resource, namespace string, selector labels.Selector) ([]gpu.Ref, error) {
	if r.Resource != "pods" {
		return nil, &lookup.MissingRight{Verb: "list", Resource: r.GroupResource()}
	}
	app, _ := selector.RequiresExactMatch("app")
	return []gpu.Ref{{Namespace: namespace, Name: app + "-0"}, {Namespace: namespace, Name: app + "-1"}}, nil
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		file, err := Parse("f", []byte(testRules))
		if err != nil {
			t.Fatal(err)
		}
		w := &world{t: t}
		w.serve(nil)
		options := Options{Cluster: w, RelistInterval: time.Minute, IsBuiltin: func(name string) bool { return name == gpu.UtilizationMetric }}
		w.Engine = NewEngine(options, file, w)
		go w.Run(t.Context())
		synctest.Wait()
		test(w)
	})
}

func (w *world) serve(values map[string]string) {
	w.answerWith(func(string) map[string]string { return values })
}

func (w *world) answerWith(answer func(query string) map[string]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer = answer
}

// sent returns the queries since the last call.
func (w *world) sent() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	queries := w.queries
	w.queries = nil
	return queries
}

// get asks for a path such as pods/web-0/name, or pods/app=web/name, in namespace a. It returns the values, or the status.
func (w *world) get(path, selector string) string {
	parts := strings.SplitN(path, "/", 3)
	series, _ := labels.Parse(selector)
	request := Request{Namespace: "a", Metric: parts[2], Resource: schema.ParseGroupResource(parts[0]), Series: series}
	var items []custom_metrics.MetricValue
	if objects, err := labels.Parse(parts[1]); err == nil && strings.HasPrefix(parts[1], "app=") {
		request.Objects = objects
		list, err := w.Values(w.t.Context(), request)
		if err != nil {
			return statusOf(err)
		}
		items = list.Items
	} else {
		request.Name = parts[1]
		item, err := w.Value(w.t.Context(), request)
		if err != nil {
			return statusOf(err)
		}
		items = append(items, *item)
	}
	var values []string
	for _, item := range items {
		values = append(values, item.DescribedObject.Name+"="+item.Value.String())
	}
	return "[" + strings.Join(values, " ") + "]"
}

func statusOf(err error) string {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	return fmt.Sprint(status.ErrStatus.Code, " ", err)
}

func (w *world) want(got string, phrases ...string) {
	w.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) {
			w.t.Errorf("want %s in: %s", phrase, got)
		}
	}
}
