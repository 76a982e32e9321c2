package promrules

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

func (w *world) askIn(namespace, pod string) error {
	request := Request{Namespace: namespace, Metric: "gpu_utilization", Resource: schema.GroupResource{Resource: "pods"}, Name: pod, Series: labels.Everything()}
	_, err := w.Value(w.t.Context(), request)
	return err
}

func TestSlowNamespacesHarmNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		w.answerWith(func(query string) map[string]string {
			if strings.Contains(query, "slow") {
				<-w.t.Context().Done()
			}
			return map[string]string{`{"name":"web-0"}`: "1"}
		})
		for i := range 40 {
			_ = w.askIn(fmt.Sprint("slow-", i%8), fmt.Sprint("web-", i))
			w.want(w.get("pods/web-0/gpu_utilization", ""), "[web-0=1]")
		}
	})
}

func TestASlowQueryGivesEachRequestTheLastResult(t *testing.T) {
	for _, takes := range []time.Duration{7 * time.Second, 25 * time.Second} {
		inWorld(t, func(w *world) {
			start := time.Now()
			w.answerWith(func(string) map[string]string {
				sentAt := time.Since(start).Seconds()
				select {
				case <-time.After(takes):
				case <-w.t.Context().Done():
				}
				return map[string]string{`{"name":"web-0"}`: fmt.Sprint(sentAt)}
			})
			for range 12 {
				got := w.get("pods/web-0/gpu_utilization", "")
				var sentAt int
				_, err := fmt.Sscanf(got, "[web-0=%d]", &sentAt)
				lag := time.Since(start) - time.Duration(sentAt)*time.Second
				if time.Since(start) > takes+answerWait && (err != nil || lag > takes+slowResultLife) {
					w.t.Errorf("a query of %s, after %s: got %s", takes, time.Since(start), got)
				}
				time.Sleep(15 * time.Second)
			}
			time.Sleep(takes + slowResultLife)
			w.want(w.get("pods/web-0/gpu_utilization", ""), "takes over")
		})
	}
}

// throttler refuses the queries of the namespace "greedy".
type throttler struct {
	*world
	refused int
}

func (b *throttler) Fetch(ctx context.Context, route string, form url.Values, decode func(io.Reader) error) error {
	if strings.Contains(form.Get("query"), "greedy") {
		b.refused++
		return &querier.Error{Fault: querier.Throttled, RetryAfter: time.Minute, Err: io.EOF}
	}
	return b.world.Fetch(ctx, route, form, decode)
}

func TestRetryAfterPausesOneNamespace(t *testing.T) {
	inWorld(t, func(w *world) {
		backend := &throttler{world: w}
		w.SetBackend(backend)
		w.serve(map[string]string{`{"name":"web-0"}`: "1"})
		for range 5 {
			_ = w.askIn("greedy", "web-0")
			w.want(w.get("pods/web-0/gpu_utilization", ""), "[web-0=1]")
			time.Sleep(16 * time.Second)
		}
		synctest.Wait()
		if backend.refused != 2 {
			w.t.Errorf("sent %d queries in 64 s, want one before the pause and one after it", backend.refused)
		}
	})
}

func TestAFloodOfNamesCostsOnlyItsNamespace(t *testing.T) {
	set := newShapeSet(func(series string) bool { return strings.HasPrefix(series, "gpu_") })
	add := func(namespace, name string) { set.add(namespace, gpu.Labels{"__name__": name}) }
	add("a", "z_before")
	add("noisy", "gpu_before")
	add("noisy", "z_shared")
	add("a", "z_shared")
	for i := range 2 * maxShapes {
		add("noisy", fmt.Sprint("flood_", i))
	}
	add("a", "z_after")
	add("noisy", "gpu_after")

	shapes := set.sorted()
	if len(shapes) > maxShapes || !slices.Equal(set.cut, []string{"noisy"}) {
		t.Errorf("kept %d shapes, and cut %q", len(shapes), set.cut)
	}
	for _, name := range []string{"z_before", "z_shared", "z_after", "gpu_before", "gpu_after"} {
		if !slices.ContainsFunc(shapes, func(s shape) bool { return s.series == name }) {
			t.Errorf("%s is lost", name)
		}
	}
}

func TestAFileCannotTakeUnboundedWork(t *testing.T) {
	withQuery := func(query string) string { return fmt.Sprintf("rules: [{seriesQuery: s, metricsQuery: %q}]", query) }
	const tooMuch = "loops too often or writes too much"
	for text, want := range map[string]string{
		withQuery(`x<<range 100000000000>><<end>>`): tooMuch,
		withQuery(`x<<if not .Series>><<with 1>><<range 99>><<range 99>><<range 99>><<end>><<end>><<end>><<end>><<end>>`):            tooMuch,
		withQuery(`<<define "a">><<template "a">><<end>>x<<template "a">>`):                                                          tooMuch,
		withQuery(`<<$x := "x">><<range 60>><<$x = print $x $x>><<end>>`):                                                            tooMuch,
		withQuery(`<<$x := printf "%999999d" 1>>x`):                                                                                  tooMuch,
		withQuery(`<<printf "%s{%s}" .Series .LabelMatchers>><<range .GroupBySlice>><<.>><<end>>`):                                   "<nil>",
		withQuery(strings.Repeat("<<.Series>>+", 8000) + "1"):                                                                        "<nil>",
		"x-q: &q {seriesQuery: s, metricsQuery: " + strings.Repeat("x", 100_000) + "}\nrules: [" + strings.Repeat("*q,", 3000) + "]": "aliases expand",
	} {
		if _, err := Parse("f", []byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100s: got %.300v, want %s", text, err, want)
		}
	}
}

func TestExternalNamesInCapitals(t *testing.T) {
	inWorld(t, func(w *world) {
		rule := func(name string) string {
			return "\n- {seriesQuery: queue, resources: {namespaced: false}, metricsQuery: of_" + name + ", name: {as: " + name + "}}"
		}
		file, err := Parse("f", []byte("externalRules:"+rule("DEPTH")+rule("Lag")+rule("LAG")+rule("Age")+rule("age")))
		if err != nil {
			t.Fatal(err)
		}
		w.SetFile(file)
		for asked, want := range map[string]string{"depth": "[of_DEPTH]", "DEPTH": "[of_DEPTH]", "age": "[of_age]", "lag": "[]"} {
			_, _ = w.ExternalValues(w.t.Context(), Request{Namespace: asked, Metric: asked, Series: labels.Everything()})
			w.want(fmt.Sprint(w.sent()), want)
		}
		w.want(fmt.Sprint(w.Explain(w.t.Context(), Request{}, true).Problems), `"LAG" and "Lag" differ only in case`)
	})
}
