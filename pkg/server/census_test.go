package server

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestCensusCountsNoPodAsServedDuringA503(t *testing.T) {
	backend := &fixture.Backend{}
	backend.Serve("DCGM_FI_DEV_GPU_UTIL{UUID=a,@web} 50")
	catalog, _ := dialect.NewCatalog(dialect.Choices{})
	options := poll.Options{Rules: timing.Default(), Interval: fixture.Step}
	samples := poll.Start(t.Context(), options, poll.Setup{Catalog: catalog, Backend: backend.Client()})
	t.Cleanup(samples.Wait)
	samples.Demand(t.Context(), gpu.Utilization)
	mirror := cluster.NewMirror()
	mirror.PutPod(fixture.Pod("web", time.Now()))

	for current, want := range map[bool]float64{true: 1, false: 0} {
		registry := prometheus.NewRegistry()
		registry.MustRegister(&census{samples: samples, server: &serving.Server{Directory: lookup.Directory{Cluster: mirror}, ClusterCurrent: func() bool { return current }, Rules: options.Rules}})
		families, err := registry.Gather()
		got := -1.0
		for _, family := range families {
			if strings.HasSuffix(family.GetName(), "pods_served") {
				got = family.GetMetric()[0].GetGauge().GetValue()
			}
		}
		if err != nil || got != want {
			t.Errorf("with the list of pods current=%t: %g pods are served, want %g (%v)", current, got, want, err)
		}
	}
}
