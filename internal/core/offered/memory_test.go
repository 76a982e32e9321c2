package offered_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	arithmetic "github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// fleet is a workload whose pods and series are replaced as time passes, while its memory stays.
type fleet struct {
	t      *testing.T
	memory *offered.Memory
}

// setup is what tells one pod's capacity from another's.
type setup struct{ revision, nodeCard string }

// read takes the pod's series of the last minutes, as they stand at some time after the start.
func (f fleet) read(after time.Duration, on setup, series string) rollup.Reading {
	pods := scene.Pods{"web": scene.Edit(func(pod *corev1.Pod) {
		pod.OwnerReferences = fixture.OwnedBy("StatefulSet", "web")
		pod.Labels = map[string]string{appsv1.ControllerRevisionHashLabelKey: on.revision}
	})}
	world := scene.Scenario{Pods: pods}.Build(f.t)
	world.Mirror.Put(cluster.Node, &metav1.ObjectMeta{Name: fixture.Node, Labels: map[string]string{"nvidia.com/gpu.product": on.nodeCard}})
	world.Now = world.Now.Add(after)
	all := fixture.Parse(series, world.Now)
	for _, histories := range world.Snapshot {
		for i := range histories {
			histories[i] = world.Poll(histories[i], all)
		}
	}
	aggregator := rollup.Aggregator{View: world.View, Offered: offered.Reader{Memory: f.memory}}
	return aggregator.Pod(world.Mirror.Pod(gpu.Ref{Namespace: fixture.Namespace, Name: "web"}), world.Query(f.t, gpu.DemandMetric, ""))
}

func TestCapacityIsRemembered(t *testing.T) {
	const day = 24 * time.Hour
	first := setup{"a", "T4"}
	// A batch of 2 is 18% of a limit of 16. With nothing known, it is taken to be near the limit.
	light := steady("web", 2).String()
	for name, c := range map[string]struct {
		after     time.Duration
		on        setup
		series    string
		want      float64
		limit     arithmetic.Limit
		inherited bool
	}{
		"a week later":               {7 * day, first, light, 18, arithmetic.ByQueue, false},
		"but not for ever":           {9 * day, first, light, 55, arithmetic.ByPeak, false},
		"by a new template":          {day, setup{"b", "T4"}, light, 18, arithmetic.ByQueue, true},
		"until that runs more":       {day, setup{"b", "T4"}, steady("web", 32).String(), 64, arithmetic.ByPeak, false},
		"or the same one does":       {day, first, steady("web", 32).String(), 64, arithmetic.ByPeak, false},
		"not on another kind of GPU": {day, setup{"a", "H100"}, light, 55, arithmetic.ByPeak, false},
		"with the speed, so that a batch that never changes is read right": {
			day, first, steady("web", 2).with(func(e *engine) { e.batches = []float64{8, 8, 8, 8, 8} }).String(), 60, arithmetic.ByQueue, false,
		},
	} {
		f := fleet{t, offered.NewMemory()}
		f.read(0, first, onceFull("web").String())
		reading := f.read(c.after, c.on, c.series)
		wantNear(t, name, reading, c.want)
		if got := reading.Capacity; got.Limit != c.limit || got.IsInherited != c.inherited || got.Card != c.on.nodeCard {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestMorePodsAreNotMoreWork(t *testing.T) {
	f := fleet{t, offered.NewMemory()}
	onOnePod := f.read(0, setup{}, steady("web", 32).String())
	// Each of four pods makes a quarter of the tokens with a batch of 32/7.
	onEachOfFour := f.read(time.Hour, setup{}, steady("web", 32.0/7).String())
	wantNear(t, "a quarter of the load", onEachOfFour, onOnePod.Value/4)
}

func TestTheCacheLimitOutlastsItsSeries(t *testing.T) {
	f := fleet{t, offered.NewMemory()}
	e := steady("web", 12)
	before := f.read(0, setup{}, e.String()+e.gauge("vllm:kv_cache_usage_perc", func(batch float64) float64 { return batch / 16 }))
	wantNear(t, "with the series", before, 82)
	wantNear(t, "an hour after it was dropped", f.read(time.Hour, setup{}, e.String()), 82)
}

func TestALostFirstTokenSeriesStaysMissed(t *testing.T) {
	f := fleet{t, offered.NewMemory()}
	e := steady("web", 2)
	rest := e.String() + e.counter("vllm:request_success_total", always(4))
	f.read(0, setup{}, rest+e.counter("vllm:time_to_first_token_seconds_sum", always(3)))
	if later := f.read(time.Hour, setup{}, rest); later.Omitted != gpu.Stale {
		t.Errorf("an hour later: got %.0f %s", later.Value, later.Omitted)
	}
	if rolledOut := f.read(2*time.Hour, setup{revision: "next"}, rest); rolledOut.Omitted != "" {
		t.Errorf("a template that never had it: got %s", rolledOut.Omitted)
	}
}
