package attribution_test

import (
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestAnExporterMayHaveSeenTheIdleGPUJustBeforeReady(t *testing.T) {
	scene.Run(t, map[string]scene.Scenario{
		"a 0 that no scrape had shown": {
			Pods:   scene.Pods{"web": scene.With(fixture.Turned(true, 47*time.Second))},
			Series: "UTIL{UUID=a,@web} 5 5 5 0 80 80",
			Want:   scene.Want{"web": "80"},
		},
	})
}

func TestASamplesAgeIsTakenAtTheEndOfThePeriod(t *testing.T) {
	w := scene.Scenario{Series: "UTIL{UUID=a,@web} 60 60" + scene.Silent}.Build(t)
	scope := attribution.PodScope{Pod: w.Mirror.PodsOn(fixture.Node)[0]}
	if got := w.Pod(scope, gpu.Utilization).Tracks[0].Omitted; got != gpu.Stale {
		t.Errorf("now the track is %q, want Stale", got)
	}
	scope.Period.Until = w.Now.Add(-time.Minute)
	if got := w.Pod(scope, gpu.Utilization).Tracks[0].Omitted; got != "" {
		t.Errorf("a minute ago the track was %s", got)
	}
}
