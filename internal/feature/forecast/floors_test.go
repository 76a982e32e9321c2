package forecast

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/hpalog"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func mirrorWith(metrics ...string) *cluster.Mirror {
	autoscaler := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "h"}}
	autoscaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}
	for _, name := range metrics {
		source := &autoscalingv2.PodsMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: name}}
		autoscaler.Spec.Metrics = append(autoscaler.Spec.Metrics, autoscalingv2.MetricSpec{Pods: source})
	}
	mirror := cluster.NewMirror()
	mirror.PutAutoscaler(autoscaler)
	return mirror
}

// peakDays has a peak that begins in ten minutes, on each of the last days.
func peakDays(days int) *promql.Archive {
	const name = hpalog.Load + "{hpa_namespace=ml,workload=Deployment/web,metric=gpu_demand}"
	var series []fixture.Series
	for back := days; back > 0; back-- {
		peak := time.Now().AddDate(0, 0, -back).Add(10 * time.Minute)
		series = append(series, fixture.Steady(name, peak, peak.Add(time.Hour), 900), fixture.Steady(name, peak.Add(time.Hour), peak.Add(24*time.Hour), 100))
	}
	past := promql.NewArchive()
	past.Use(fixture.Store(series...))
	return past
}

func explain(t *testing.T, f *Floors, options string) string {
	selector, _ := labels.Parse(options)
	x, err := f.Explain(t.Context(), schema.ParseGroupResource("deployments.apps"), gpu.Ref{Namespace: "ml", Name: "web"}, selector)
	switch {
	case err != nil:
		return err.Error()
	case x.Problem != nil:
		return fmt.Sprint(x.Value, " ", x.Problem.Reason)
	default:
		return fmt.Sprint(x.Value)
	}
}

func TestServedFloor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, test := range []struct {
			metric  string
			days    int
			options string
			want    string
		}{
			{"gpu_demand", 5, "", "900"},
			{"gpu_demand", 5, "lead=3m,timezone=Europe.Berlin", "100"},
			{"gpu_demand", 0, "", "0 ShortHistory"},
			{"gpu_utilization", 5, "", "0 ShortHistory"},
			{"gpu_temperature", 5, "", "0 NoLoadMetric"},
			{wire.ForecastMetric, 5, "", "gpu_load_forecast is only a floor"},
			{"gpu_demand", 5, "timezone=Mars", "timezone=Mars is not valid"},
			{"gpu_demand", 5, "window=1m", `"window=1m" is not valid`},
		} {
			f := NewFloors(mirrorWith(test.metric, wire.ForecastMetric), peakDays(test.days))
			askFor(t, f, 2*confirmAfter)
			if got := explain(t, f, test.options); !strings.HasPrefix(got, test.want) {
				t.Errorf("%+v: got %s", test, got)
			}
		}
	})
}

func TestAnotherClustersLoadIsNoFloor(t *testing.T) {
	const name = hpalog.Load + "{hpa_namespace=ml,workload=Deployment/web,metric=gpu_demand,"
	from, until := time.Now().Add(-time.Hour), time.Now()
	past := promql.NewArchive()
	past.Use(fixture.Store(fixture.Steady(name+"cluster=staging}", from, until, 10), fixture.Steady(name+"cluster=prod}", from, until, 900)))
	if got := explain(t, NewFloors(mirrorWith("gpu_demand"), past), ""); got != "0 MixedClusters" {
		t.Errorf("got %s", got)
	}
}

func TestAFaultOfTheBackendNeverGivesZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		past := peakDays(5)
		running := NewFloors(mirrorWith("gpu_demand"), past)
		explain(t, running, "")

		broken := &fixture.Backend{}
		broken.Fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
		past.Use(&promql.Store{Client: broken.Client(), Catalog: past.Store().Catalog})
		time.Sleep(Refresh + time.Minute) // on the fake clock, into the peak
		if got := explain(t, running, ""); got != "900" {
			t.Errorf("with an earlier history, got %s", got)
		}
		if got := explain(t, NewFloors(mirrorWith("gpu_demand"), past), ""); !strings.Contains(got, "its history cannot be read") {
			t.Errorf("with none, got %s", got)
		}
	})
}

// askFor asks as an HPA does, on the fake clock. It returns the answers, without repeats.
func askFor(t *testing.T, f *Floors, span time.Duration) (answers []string) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(15 * time.Second) {
		answers = append(answers, explain(t, f, ""))
	}
	return slices.Compact(answers)
}

func TestAnEmptyReadNeverGivesZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		past := peakDays(5)
		whole, empty := past.Store(), fixture.Store()
		past.Use(empty)
		f := NewFloors(mirrorWith("gpu_demand"), past)
		first := explain(t, f, "")
		past.Use(whole)
		if got := askFor(t, f, time.Minute); !strings.Contains(first, "being read again") || !slices.Equal(got, []string{first, "900"}) {
			t.Errorf("after an empty first read, got %s and then %q", first, got)
		}

		past.Use(empty)
		time.Sleep(Refresh)
		if got := askFor(t, f, 3*time.Minute); !slices.Equal(got, []string{"900"}) {
			t.Errorf("with an earlier history, got %q", got)
		}
	})
}

func TestReadsAreSpreadAndNamespacesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := newQueue(), time.Now()
		var crowd sync.WaitGroup
		for range 100 {
			crowd.Go(func() { q.run("crowded", func() {}) })
		}
		synctest.Wait()
		q.run("quiet", func() {})
		if waited := time.Since(start); waited > 2*readPause {
			t.Errorf("the quiet namespace waited %s", waited)
		}
		crowd.Wait()
		if took := time.Since(start); took < 3*time.Minute {
			t.Errorf("100 reads took only %s", took)
		}
	})
}

func TestSlowReadsDoNotHoldUpAnotherNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := newQueue(), time.Now()
		var slow sync.WaitGroup
		for _, namespace := range []string{"a", "b", "a", "b"} {
			slow.Go(func() { q.run(namespace, func() { time.Sleep(time.Minute) }) })
		}
		synctest.Wait()
		q.run("quick", func() {})
		if waited := time.Since(start); waited > readLimits.SlowAfter {
			t.Errorf("the quick namespace waited %s", waited)
		}
		slow.Wait()
	})
}
