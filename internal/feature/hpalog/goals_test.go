package hpalog

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestABusyTimeWeighsMoreInAGoalsPast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		minute := func(n int) time.Time { return time.Now().Add(time.Duration(n-60) * time.Minute) }
		series := []fixture.Series{fixture.Steady(Replicas+"{hpa_namespace=ml,hpa=web,size=desired}", minute(0), minute(60), 1)}
		during := func(from, until int, replica string, phase time.Duration, rates ...float64) {
			for i, outcome := range []string{within, unsure, missed, shed} {
				text := GoalOutcomes + "{hpa_namespace=ml,hpa=web,position=0,goal=ttft,source=gateway,instance=" + replica + ",outcome=" + outcome + "}"
				series = append(series, fixture.Steady(text, minute(from).Add(phase), minute(until), rates[i]))
			}
		}
		during(0, 30, "a", time.Second, 10, 0, 0, 0)
		during(0, 30, "b", 6*time.Second, 10, 0, 0, 0) // a second replica adds no requests
		during(30, 60, "a", time.Second, 40, 10, 20, 20)
		got, err := ReadTimeline(t.Context(), fixture.Store(series...), gpu.Ref{Namespace: "ml", Name: "web"}, Last(time.Hour))
		if err != nil || len(got.Goals) != 1 {
			t.Fatalf("got %+v, %v", got, err)
		}
		if s := got.Goals[0].Share; math.Abs(s.AtLeast-50) > 1 || math.Abs(s.AtMost-60) > 1 || math.Abs(s.Shed-20) > 1 {
			t.Errorf("got %+v, want 50 to 60, and 20 shed", s)
		}
	})
}
