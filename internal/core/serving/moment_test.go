package serving_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// queryOf returns a metric with no options.
func queryOf(s *serving.Server) rollup.Query {
	metric, _ := s.Samples.Catalog().Metric(gpu.UtilizationMetric)
	return rollup.NewQuery(metric, s.Rules)
}

func momentOf(ctx context.Context, s *serving.Server) *serving.Moment {
	return s.Now(ctx, s.Samples.Demand(context.Background(), gpu.Utilization), true)
}

var deployment = lookup.Target{Kind: cluster.Deployment, Namespace: fixture.Namespace, Name: "web"}

func TestAWorkloadsDeparturesReachItsSum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := start(t, "DCGM_FI_DEV_GPU_UTIL{UUID=a,@a} 40 40 40 40 40 80", "a")
		left := gpu.At(time.Now().Add(-10 * time.Second))
		subjects := s.Find(deployment)
		subjects[0].Departures = []cluster.Departure{{Pod: cluster.TrimPod(fixture.Pod("b", time.Now())), Earliest: left, Latest: left}}
		q := queryOf(s)
		q.Pods = gpu.Sum
		if got := momentOf(t.Context(), s).Decide(subjects, q).Readings[0]; got.Value != 80 || got.SteadyPods != 2 {
			t.Errorf("got %g from %d steady pods, want the 80 that two pods had", got.Value, got.SteadyPods)
		}
	})
}

func TestNothingIsServedUnderAnOldDefinition(t *testing.T) {
	s, _ := start(t, twoPods, "a")
	q := queryOf(s)
	q.Metric.Unit = gpu.Bytes
	if got := momentOf(t.Context(), s).Decide(s.Find(deployment), q); got.Outage == nil || got.Outage.Reason != report.Loading {
		t.Errorf("got %+v, want Loading", got)
	}
}

func TestAnAbandonedRequestGetsNoReadings(t *testing.T) {
	s, _ := start(t, twoPods, "a")
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if got := momentOf(gone, s).Decide(s.Find(deployment), queryOf(s)); got.Outage == nil || got.Readings != nil {
		t.Errorf("got %+v, want an outage", got)
	}
}

func TestAValueCarriesItsSamplesTimeAndItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := start(t, "DCGM_FI_DEV_GPU_UTIL{UUID=a,@a} 90 90 _ _", "a")
		list, err := s.Values(t.Context(), deployment, queryOf(s))
		if err != nil {
			t.Fatal(err)
		}
		if got := list.Items[0]; time.Since(got.Timestamp.Time) != 2*fixture.Step || *got.WindowSeconds != 60 {
			t.Errorf("the value is %s old, over %d s", time.Since(got.Timestamp.Time), *got.WindowSeconds)
		}
	})
}

func TestAnOverloadedPodIsServedOnAnyMetric(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := start(t, twoPods+"\nDCGM_FI_DEV_GPU_TEMP{UUID=b,@b} 80", "b")
		s.Cluster.PutPod(fixture.Pod("b", time.Now(), fixture.Turned(false, 20*time.Second)))
		expect(t, s, map[string]string{"team/pods/b/gpu_temperature": "v1 Pod b=80."})
	})
}

// A caller from any namespace may ask for a node.
func TestANodesErrorNamesNoPod(t *testing.T) {
	s, _ := start(t, twoPods, "secret")
	if got := ask(t.Context(), s, "other/nodes/node-1/inference_requests_waiting"); !strings.HasPrefix(got, "404 no inference") || strings.Contains(got, "secret") {
		t.Errorf("got %s", got)
	}
}
