package promrules

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/metrics/pkg/apis/external_metrics"
)

func TestValuesAndStatusCodes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve(map[string]string{`{"pod":"web-0"}`: "1.2345", `{"pod":"web-1"}`: "+Inf", `{"pod":"quiet"}`: "NaN"})
		w.want(w.get("pods/app=web/http_requests:rate", ""), "[web-0=1234m]")
		w.want(w.sent()[0], `sum(rate(http_requests_total{namespace="a",pod=~"web-0|web-1"}[1m])) by (pod)`)
		w.want(w.get("pods/app=idle/http_requests:rate", ""), "[]")
		w.want(w.get("pods/web-1/http_requests:rate", ""), "404", "NaN")
		w.want(w.get("pods/quiet/http_requests:rate", ""), "[quiet=0]")
		w.want(w.get("pods/gone/http_requests:rate", ""), "404", "gives nothing")
		w.want(w.get("pods/web-0/http_requests:rate", "size>3"), "400", "compared by size")
		w.want(w.get("services/web/gpu_utilization", ""), "404", "only for", "pods in a namespace")
		w.want(w.get("services/app=web/http_requests:rate", ""), "may not list services", "rbac.extraResources")
		if w.Defines("http_debug:rate") {
			t.Error("a series that the filter drops is served")
		}
	})
}

func TestACallerStaysInItsNamespace(t *testing.T) {
	inWorld(t, func(w *world) {
		w.get(`pods/x"} or up{a="/http_requests:rate`, "namespace=b")
		w.want(w.sent()[0], `{namespace="b",namespace="a",pod="x\"} or up{a=\""}`)

		// This rule puts the values between quotes of its own.
		w.get("pods/web-0/gpu_utilization", "ns=b")
		w.want(w.sent()[0], `{name=~"web-0",ns="a"}`)
		w.want(w.get(`pods/x"}/gpu_utilization`, ""), "400", "cannot go into this rule's query")
	})
}

func TestHPAsShareOneQuery(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve(map[string]string{`{"pod":"a-0"}`: "1", `{"pod":"b-0"}`: "2", `{"pod":"c-0"}`: "3"})
		askAll := func() string {
			return w.get("pods/app=a/http_requests:rate", "") + w.get("pods/app=b/http_requests:rate", "") + w.get("pods/app=c/http_requests:rate", "")
		}
		w.want(askAll(), "[a-0=1][b-0=2][c-0=3]")
		w.sent()

		w.serve(map[string]string{`{"pod":"a-0"}`: "4"})
		time.Sleep(resultLife + time.Millisecond) // on the fake clock
		w.want(askAll(), "[a-0=4][][]")
		if sent := w.sent(); len(sent) != 1 {
			t.Errorf("three HPAs sent %q", sent)
		}
	})
}

func TestASlowRuleHarmsNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		release := make(chan struct{})
		defer close(release)
		w.answerWith(func(query string) map[string]string {
			if strings.HasPrefix(query, "topk") {
				<-release
			}
			return map[string]string{`{"pod":"web-0"}`: "1"}
		})
		for i := range 3 * queryLimits.Each {
			w.want(w.get(fmt.Sprintf("pods/web-%d/gpu_utilization", i), ""), "500", "takes over 5s")
			synctest.Wait()
		}
		if sent := w.sent(); len(sent) != queryLimits.Each {
			t.Errorf("%d queries of one rule run at once", len(sent))
		}
		w.want(w.get("pods/web-0/http_requests:rate", ""), "[web-0=1]")
	})
}

func TestAnExternalMetricIsWholeOrNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		get := func(namespace string) (*external_metrics.ExternalMetricValueList, error) {
			return w.ExternalValues(w.t.Context(), Request{Namespace: namespace, Metric: "queue", Series: labels.Everything()})
		}
		w.serve(map[string]string{`{"q":"x"}`: "1", `{"q":"y"}`: "2"})
		if list, err := get("a"); err != nil || len(list.Items) != 2 {
			t.Errorf("got %v, %v", list, err)
		}
		w.want(w.sent()[0], `queue{namespace="a"}`)

		w.serve(map[string]string{`{"q":"x"}`: "1", `{"q":"y"}`: "+Inf"})
		if _, err := get("b"); !apierrors.IsNotFound(err) {
			t.Errorf("got %v, want no value", err)
		}
	})
}

func TestExplain(t *testing.T) {
	inWorld(t, func(w *world) {
		request := Request{Namespace: "a", Metric: "http_requests:rate", Resource: schema.GroupResource{Resource: "pods"}, Name: "web-0", Series: labels.Everything()}
		x := w.Explain(w.t.Context(), request, false)
		w.want(fmt.Sprint(x.Replaced, x.Names), "[gpu_utilization] []")
		w.want(x.Metric.Query, `pod="web-0"`)
		w.want(x.Metric.Problem.Cause, `no series http_requests_total{} has namespace="a"`)

		w.serve(map[string]string{"{}": "1"})
		request.Metric = "gpu_utilization"
		w.want(w.Explain(w.t.Context(), request, false).Metric.Problem.Cause, "lacks the label name")
	})
}

func TestAReloadChangesTheNames(t *testing.T) {
	inWorld(t, func(w *world) {
		file, err := Parse("f", []byte(strings.Replace(testRules, ":rate", "_per_second", 1)))
		if err != nil {
			t.Fatal(err)
		}
		w.SetFile(file)
		if w.Defines("http_requests:rate") || !w.Defines("http_requests_per_second") {
			t.Error("the new rules are not in force at once")
		}
	})
}

func TestExplainAsksAboutNoOtherNamespace(t *testing.T) {
	r := &reading{binding: &binding{objectLabel: "namespace"}, selected: []matcher{equals("pod", "theirs")}, scope: []matcher{equals("namespace", "a")}}
	if got := joinMatchers(r.matchersByReach([]string{"a"})); got != `namespace="a",pod="theirs"` {
		t.Errorf("the questions are asked in the order %s", got)
	}
}
