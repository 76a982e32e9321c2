package samples_test

import (
	"fmt"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestFloodsThatNameNoOnePod(t *testing.T) {
	catalog, err := dialect.NewCatalog(dialect.Choices{})
	if err != nil {
		t.Fatal(err)
	}
	for name, labelsOf := range map[string]func(i int) gpu.Labels{
		"series that are ignored": func(i int) gpu.Labels {
			return gpu.Labels{"namespace": "team", "pod": "noisy", "server": fmt.Sprint(i)}
		},
		"series about made-up pods": func(i int) gpu.Labels {
			return gpu.Labels{"namespace": "team", "pod": "noisy", "exported_namespace": fmt.Sprint(i), "exported_pod": "x"}
		},
	} {
		update := samples.New(catalog.Sources(gpu.Waiting)[0]).Update(timing.Default())
		for i := 0; i <= samples.MaxSeriesPerNamespace && len(samples.FloodsIn(update)) == 0; i++ {
			update.Add(uint64(i), func() gpu.Labels { return labelsOf(i) }, []gpu.Sample{{At: gpu.At(scene.Now)}}, gpu.At(scene.Now))
		}
		held, _ := update.Finish(gpu.At(scene.Now))
		if !samples.IsFlooding(held, gpu.Ref{Namespace: "team", Name: "noisy"}) || held.Len() > 0 {
			t.Errorf("%s: %d are held, and the floods are %v", name, held.Len(), samples.FloodsOf(held))
		}
	}
}

func TestAPodsSeriesAreCountedAcrossPolls(t *testing.T) {
	w := scene.Scenario{}.Build(t)
	noisy := gpu.Ref{Namespace: fixture.Namespace, Name: "noisy"}
	grow := func(history *samples.History, by int) *samples.History {
		update := history.Update(w.Rules)
		for i := range by {
			id := history.Len() + i
			labelsOf := func() gpu.Labels {
				return gpu.Labels{"namespace": noisy.Namespace, "pod": noisy.Name, "UUID": fmt.Sprint(id)}
			}
			update.Add(uint64(id), labelsOf, []gpu.Sample{{At: w.Now}}, w.Now)
		}
		next, _ := update.Finish(w.Now)
		return next
	}
	atLimit := grow(dcgm(w), samples.MaxSeriesPerPod)
	if samples.IsFlooding(atLimit, noisy) {
		t.Fatal("a pod at the limit is a flood")
	}
	if !samples.IsFlooding(grow(atLimit, 1), noisy) {
		t.Error("one more series is no flood")
	}
}
