package hpalog

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestTimeline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		minute := func(n int) time.Time { return time.Now().Add(time.Duration(n-60) * time.Minute) }
		var series []fixture.Series
		// Two replicas of the adapter are scraped, at different moments.
		during := func(from, until int, name, labels string, value float64) {
			for i, replica := range []string{"a", "b"} {
				phase := time.Duration(1+5*i) * time.Second
				text := fmt.Sprintf("%s{hpa_namespace=ml,hpa=web,instance=%s,%s}", name, replica, labels)
				series = append(series, fixture.Steady(text, minute(from).Add(phase), minute(until).Add(phase), value))
			}
		}
		const metric = "metric=gpu_utilization,position=0"
		during(10, 20, Replicas, "size=desired", 2)
		during(20, 50, Replicas, "size=desired", 4)
		during(50, 60, Replicas, "size=desired", 3)
		during(10, 60, Replicas, "size=max", 4)
		during(20, 60, LastChange, "", float64(minute(20).Unix()))
		during(20, 30, Limited, "reason=TooManyReplicas", 1)
		during(10, 60, Target, metric, 70)
		during(10, 40, Value, metric, 60)
		during(45, 60, Value, metric, 60)
		during(20, 60, ValueAtChange, metric, 99)
		during(10, 20, PodsCounted, metric, 1)
		during(10, 20, PodsOmitted, metric+",reason=NotReady", 1)
		during(40, 45, PodsOmitted, metric+",reason=Stale", 4)
		store := fixture.Store(series...)

		got, err := ReadTimeline(t.Context(), store, gpu.Ref{Namespace: "ml", Name: "web"}, Last(time.Hour))
		if err != nil || len(got.Changes) != 2 {
			t.Fatalf("got %+v, %v", got, err)
		}
		up, byHand := got.Changes[0], got.Changes[1]
		want := history.Cause{Metric: "gpu_utilization", Unit: gpu.Percent, Value: 99, Target: 70, Counted: 1, LeftOut: map[string]int{"NotReady": 1}}
		if !up.Time.Equal(minute(20)) || up.From != 2 || up.To != 4 || !reflect.DeepEqual(up.Cause, &want) || fmt.Sprint(up.Limits) != "[TooManyReplicas]" {
			t.Errorf("got %+v with %+v", up, up.Cause)
		}
		if byHand.ByHPA || byHand.To != 3 {
			t.Errorf("got %+v", byHand)
		}
		var spans []string
		for _, s := range got.Spans {
			spans = append(spans, fmt.Sprint(s.Kind, " ", s.To.Sub(s.From).Round(time.Minute), s.Reasons))
		}
		if got, want := strings.Join(spans, ", "), "NotRecorded 10m0s [], AtMaximum 30m0s [], NoValue 5m0s [Stale]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}

		other, err := ReadTimeline(t.Context(), store, gpu.Ref{Namespace: "other", Name: "web"}, Last(time.Hour))
		if err != nil || other.Problem.Reason != AdapterNotScraped {
			t.Errorf("got %+v, %v", other, err)
		}
	})
}
