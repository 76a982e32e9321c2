package past_test

import (
	"maps"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

var webPods = past.Pods{Namespace: "shop", Pattern: "web-.*"}

// runningSources returns the source of vLLM's running requests.
func runningSources(t *testing.T) []*dialect.Source {
	catalog, err := dialect.NewCatalog(dialect.Choices{})
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(slices.Clone(catalog.Sources(gpu.Running)), func(s *dialect.Source) bool { return s.Dialect != "vllm" })[:1]
}

// running returns a pod's gauge, for ten minutes from a time.
func running(labels string, from time.Time, batch float64) fixture.Series {
	return fixture.Steady("vllm:num_requests_running{"+labels+"}", from, from.Add(10*time.Minute), batch)
}

func newReader(series ...fixture.Series) (*past.Reader, *fixture.Backend) {
	backend := &fixture.Backend{}
	backend.ServeSeries(func() []fixture.Series { return series })
	return &past.Reader{Backend: backend.Client(), Families: new(dialect.Layout).PodFamilies()}, backend
}

func viewAt(now time.Time) *attribution.View {
	return &attribution.View{Snapshot: samples.Snapshot{}, Rules: timing.Default(), Now: gpu.At(now)}
}

func TestHighestReadsOnlyTheGivenPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from := time.Now().Add(-30 * time.Minute)
		reader, backend := newReader(
			running("namespace=shop,pod=web-a", from, 4),
			running("namespace=shop,pod=web-b", from, 8),
			running("namespace=shop,pod=other", from, 50),
			running("namespace=elsewhere,pod=web-a", from, 60),
		)
		want := []gpu.Sample{{At: gpu.At(time.Now()), Value: 8}}
		for range 2 {
			backend.Queries("") // forgets the earlier ones
			got, err := reader.Highest(t.Context(), runningSources(t)[0], webPods, time.Now(), 3, time.Hour)
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %v, %v, want %v", got, err, want)
			}
		}
		if queries := backend.Queries(""); len(queries) != 1 {
			t.Errorf("the second search should know which labels name the pods, but asked %q", queries)
		}
	})
}

func TestReadShowsTheNamedPodsUpToTheTimeOfTheView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from := time.Now().Add(-24 * time.Hour)
		reader, _ := newReader(running("namespace=shop,pod=web.a", from, 4), running("namespace=shop,pod=web-a", from, 8))
		view := viewAt(from.Add(5 * time.Minute))
		pod := gpu.Ref{Namespace: "shop", Name: "web.a"} // the dot must not match the other pod's dash
		if err := reader.Read(t.Context(), view, webPods.Named([]gpu.Ref{pod}), runningSources(t)); err != nil {
			t.Fatal(err)
		}
		want := map[gpu.Ref]samples.Span{pod: {First: gpu.At(from), Last: view.Now}}
		if got := past.Lives(view, gpu.Running); !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAFailingBackendIsNotAnEmptyPast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, backend := newReader()
		backend.Fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
		if _, err := reader.Highest(t.Context(), runningSources(t)[0], webPods, time.Now(), 3, time.Hour); err == nil {
			t.Error("Highest gave no error")
		}
		if err := reader.Read(t.Context(), viewAt(time.Now()), webPods, runningSources(t)); err == nil {
			t.Error("Read gave no error")
		}
	})
}
