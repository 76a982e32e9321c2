package hpalog

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestForgedSeriesAreLeftOut(t *testing.T) {
	realHome := home
	home = func() string { return "adapter" }
	defer func() { home = realHome }()
	synctest.Test(t, func(t *testing.T) {
		load := func(labels string, fromHoursAgo, untilHoursAgo time.Duration, value float64) fixture.Series {
			name := Load + "{hpa_namespace=ml,workload=Deployment/web,metric=gpu_demand," + labels + "}"
			return fixture.Steady(name, time.Now().Add(-fromHoursAgo*time.Hour), time.Now().Add(-untilHoursAgo*time.Hour), value)
		}
		own := load("namespace=adapter", 2, 0, 100)
		for name, test := range map[string]struct {
			series []fixture.Series
			want   []float64
		}{
			"a tenant's":                {[]fixture.Series{load("namespace=tenant", 1, 0, 900), own}, []float64{1}},
			"one of another cluster":    {[]fixture.Series{own, load("namespace=tenant,cluster=x", 1, 0, 900)}, []float64{1}},
			"beside a fixed address":    {[]fixture.Series{load("job=a", 2, 0, 100), load("kubernetes_namespace=tenant", 1, 0, 900)}, []float64{1}},
			"the adapter has moved":     {[]fixture.Series{load("namespace=old", 4, 2, 200), own}, []float64{2, 1}},
			"all series are relabelled": {[]fixture.Series{load("namespace=monitoring", 2, 0, 300)}, []float64{3}},
		} {
			got, err := ReadLastDay(t.Context(), fixture.Store(test.series...), "ml", "Deployment/web")
			if loads := slices.Compact(got.BusyPods); err != nil || !slices.Equal(loads, test.want) {
				t.Errorf("%s: got %v, %v, want %v", name, loads, err, test.want)
			}
		}
	})
}
