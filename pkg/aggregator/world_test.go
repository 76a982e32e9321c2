package aggregator_test

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/provider"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

var now = time.Unix(1_800_000_000, 0)

type pods map[string][]fixture.PodOption

// later holds the versions that pods go through after their first.
type later map[string][][]fixture.PodOption

// scenario is a fleet, and what must be read from it.
type scenario struct {
	// pods defaults to one Ready pod, "web".
	pods   pods
	later  later
	config string
	// choose changes the choices that the config has made.
	choose func(*dialect.Choices)
	// series may abbreviate DCGM's fields: UTIL, USED, FREE, TEMP, POWER and ENGINE.
	series string
	// want maps "OBJECT [METRIC [OPTIONS]]" to a reason, a number, or "about" a whole number. OBJECT is a
	// pod, or "group", "node" or "outside". METRIC defaults to gpu_utilization.
	want want
}

type want map[string]string

var fields = strings.NewReplacer(
	"\tUTIL{", "DCGM_FI_DEV_GPU_UTIL{", "\tUSED{", "DCGM_FI_DEV_FB_USED{", "\tFREE{", "DCGM_FI_DEV_FB_FREE{",
	"\tTEMP{", "DCGM_FI_DEV_GPU_TEMP{", "\tPOWER{", "DCGM_FI_DEV_POWER_USAGE{", "\tENGINE{", "DCGM_FI_PROF_GR_ENGINE_ACTIVE{",
)

type world struct {
	aggregator.View
	mirror  *cluster.Mirror
	catalog *dialect.Catalog
}

func (s scenario) build(t testing.TB) *world {
	t.Helper()
	settings, err := config.Parse("test", []byte("version: 1\n"+s.config))
	if err != nil {
		t.Fatal(err)
	}
	if s.choose != nil {
		s.choose(&settings.Choices)
	}
	w := &world{mirror: cluster.NewMirror()}
	if w.catalog, err = dialect.NewCatalog(settings.Choices); err != nil {
		t.Fatal(err)
	}
	w.View = aggregator.View{Snapshot: aggregator.Snapshot{}, Cluster: w.mirror, Rules: aggregator.DefaultRules(), Now: gpu.At(now)}
	for _, node := range []string{fixture.Node, "node-2"} {
		w.mirror.Put(cluster.Node, &metav1.ObjectMeta{Name: node})
	}
	if s.pods == nil {
		s.pods = pods{"web": nil}
	}
	for name, options := range s.pods {
		w.mirror.PutPod(fixture.Pod(name, now, options...))
		for _, version := range s.later[name] {
			w.mirror.PutPod(fixture.Pod(name, now, version...))
		}
	}
	all := fixture.Parse(fields.Replace("\t"+s.series), w.Now)
	for _, metric := range w.catalog.Metrics() {
		for _, signal := range metric.Signals {
			w.Snapshot[signal] = nil
			for _, source := range w.catalog.Sources(signal) {
				w.Snapshot[signal] = append(w.Snapshot[signal], w.poll(aggregator.NewHistory(source), all))
			}
		}
	}
	return w
}

func (w *world) poll(history *aggregator.History, all []fixture.Series) *aggregator.History {
	update := history.Update(w.Rules)
	for id, s := range all {
		if s.Matches(history.Source().Name, history.Source().Match) {
			update.Add(uint64(id), func() gpu.Labels { return s.Labels }, s.Samples, w.Now)
		}
	}
	history, _ = update.Finish(w.Now)
	return history
}

func (w *world) read(t testing.TB, question string) aggregator.Reading {
	t.Helper()
	words := append(strings.Fields(question), "", "")
	metric, known := w.catalog.Metric(cmp.Or(words[1], gpu.UtilizationMetric))
	options, _ := labels.Parse(words[2])
	q, err := provider.ParseQuery(metric, options, w.Rules)
	if err != nil || !known {
		t.Fatalf("bad question %q: %v", question, err)
	}
	switch words[0] {
	case "group":
		return w.Group(w.mirror.Pods(fixture.Namespace, labels.Everything()), q)
	case "node":
		return w.Node(fixture.Node, q)
	case "outside":
		return w.Outside(gpu.Ref{Namespace: fixture.Namespace, Name: "web"}, q)
	}
	pod := w.mirror.Pod(gpu.Ref{Namespace: fixture.Namespace, Name: words[0]})
	reading := w.Pod(pod, q)
	reading.Omitted = w.Diagnose(pod, metric, reading.Omitted)
	return reading
}

func run(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			w := s.build(t)
			for question, want := range s.want {
				reading := w.read(t, question)
				number := fmt.Sprintf("%.12g", math.Round(reading.Value*100)/100)
				if strings.HasPrefix(want, "about ") {
					number = fmt.Sprintf("about %.0f", reading.Value)
				}
				if got := cmp.Or(string(reading.Omitted), number); got != want {
					t.Errorf("%s = %s, want %s", question, got, want)
				}
				if reading.Omitted != "" && (reading.Omitted.Cause() == "" || reading.Omitted.NextStep() == "") {
					t.Errorf("%s has no explanation", reading.Omitted)
				}
			}
		})
	}
}

func with(options ...fixture.PodOption) []fixture.PodOption { return options }

func gpus(n int64) []fixture.PodOption { return with(fixture.Wants("nvidia.com/gpu", n)) }

func edit(change func(*corev1.Pod)) []fixture.PodOption {
	return with(func(pod *corev1.Pod, _ time.Time) { change(pod) })
}

// silent ends a series longer ago than the sample age limit.
const silent = " _ _ _ _ _ _ _ _ _"
