package scene

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

var fields = strings.NewReplacer(
	"\tUTIL{", "DCGM_FI_DEV_GPU_UTIL{", "\tUSED{", "DCGM_FI_DEV_FB_USED{", "\tFREE{", "DCGM_FI_DEV_FB_FREE{",
	"\tTEMP{", "DCGM_FI_DEV_GPU_TEMP{", "\tPOWER{", "DCGM_FI_DEV_POWER_USAGE{", "\tENGINE{", "DCGM_FI_PROF_GR_ENGINE_ACTIVE{",
)

// World is a scenario's samples and cluster. A test may replace the view's snapshot, and move its clock.
type World struct {
	attribution.View
	Mirror  *cluster.Mirror
	Catalog *dialect.Catalog
	// group has no pods. They come from the mirror at each read.
	group  rollup.Group
	series []fixture.Series
}

// Build polls the scenario's series once.
func (s Scenario) Build(t testing.TB) *World {
	t.Helper()
	w := &World{Mirror: s.mirror(), Catalog: s.catalog(t), group: rollup.Group{Role: s.Role, Departures: s.departures()}}
	w.View = attribution.View{Snapshot: samples.Snapshot{}, Cluster: w.Mirror, Rules: timing.Default(), Now: gpu.At(Now)}
	w.series = fixture.Parse(fields.Replace("\t"+s.Series), w.Now)
	for _, metric := range w.Catalog.Metrics() {
		for _, signal := range metric.Signals {
			w.Load(signal)
		}
	}
	return w
}

// Load polls one signal. Build has done that for those that a metric lists.
func (w *World) Load(signal gpu.Signal) {
	w.Snapshot[signal] = nil
	for _, source := range w.Catalog.Sources(signal) {
		w.Snapshot[signal] = append(w.Snapshot[signal], w.Poll(samples.New(source), w.series))
	}
}

func (s Scenario) catalog(t testing.TB) *dialect.Catalog {
	t.Helper()
	settings, err := config.Parse("test", []byte("version: 1\n"+s.Config))
	if err != nil {
		t.Fatal(err)
	}
	if s.Choose != nil {
		s.Choose(&settings.Choices)
	}
	catalog, err := dialect.NewCatalog(settings.Choices)
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

func (s Scenario) mirror() *cluster.Mirror {
	mirror := cluster.NewMirror()
	for _, node := range []string{fixture.Node, "node-2"} {
		mirror.Put(cluster.Node, &metav1.ObjectMeta{Name: node})
	}
	if s.Pods == nil {
		s.Pods = Pods{"web": nil}
	}
	for name, options := range s.Pods {
		mirror.PutPod(fixture.Pod(name, Now, options...))
		for _, version := range s.Later[name] {
			mirror.PutPod(fixture.Pod(name, Now, version...))
		}
	}
	return mirror
}

func (s Scenario) departures() []cluster.Departure {
	var all []cluster.Departure
	for _, name := range slices.Sorted(maps.Keys(s.Left)) {
		gone := s.Left[name]
		learned := gpu.At(Now.Add(-gone.Ago))
		pod := cluster.TrimPod(fixture.Pod(name, Now, gone.Pod...))
		all = append(all, cluster.Departure{Pod: pod, Earliest: learned.Add(-gone.Unwatched), Latest: learned})
	}
	return all
}

// Poll returns a history's successor, with those of the series that its source selects.
func (w *World) Poll(history *samples.History, all []fixture.Series) *samples.History {
	update := history.Update(w.Rules)
	for id, s := range all {
		if s.Matches(history.Source().Name, history.Source().Match) {
			update.Add(uint64(id), func() gpu.Labels { return s.Labels }, s.Samples, w.Now)
		}
	}
	history, _ = update.Finish(w.Now)
	return history
}

// Read answers a question in the form of Want's keys.
func (w *World) Read(t testing.TB, question string) rollup.Reading {
	t.Helper()
	words := append(strings.Fields(question), "", "")
	object, q := words[0], w.Query(t, cmp.Or(words[1], gpu.UtilizationMetric), words[2])
	aggregator := rollup.Aggregator{View: w.View}
	switch object {
	case "group":
		group := w.group
		group.Pods = w.Mirror.Pods(fixture.Namespace, labels.Everything())
		return aggregator.Group(group, q)
	case "node":
		return aggregator.Node(fixture.Node, w.Mirror.PodsOn(fixture.Node), q)
	case "outside":
		return aggregator.Outside(gpu.Ref{Namespace: fixture.Namespace, Name: "web"}, q)
	}
	pod := w.Mirror.Pod(gpu.Ref{Namespace: fixture.Namespace, Name: object})
	reading := aggregator.Pod(pod, q)
	reading.Omitted = aggregator.WhyPodLacks(pod, q.Metric, reading.Omitted)
	return reading
}

// Query returns a metric of the catalog with options such as "stat=max,pods=sum".
func (w *World) Query(t testing.TB, name, options string) rollup.Query {
	t.Helper()
	metric, known := w.Catalog.Metric(name)
	if !known {
		t.Fatalf("there is no metric %q", name)
	}
	selector, err := labels.Parse(options)
	if err != nil {
		t.Fatal(err)
	}
	q, err := rollup.ParseQuery(metric, selector, w.Rules)
	if err != nil {
		t.Fatal(err)
	}
	return q
}
