package hpalog

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// pageOf returns what a scrape would show of a gateway, without the names' prefix and the HPA's labels.
func pageOf(t *testing.T, g *report.Gateway) []string {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		entry{Autoscaler: &hpa.Autoscaler{Ref: gpu.Ref{Namespace: "ml", Name: "web"}}, out: out}.writeGateway(g)
	}))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&page, family); err != nil {
			t.Fatal(err)
		}
	}
	return strings.Split(strings.NewReplacer(prefix, "", `,hpa="web",hpa_namespace="ml"`, "").Replace(page.String()), "\n")
}

func TestGatewaySeries(t *testing.T) {
	g := &report.Gateway{Name: "chat", ReadyPods: 2, ScrapedPods: 1, Arrived: 30, Served: 20, Shed: 4, Held: 40}
	g.Roles = []report.PoolRole{{Role: "prefill", Pods: 3, Running: 5, Waiting: 9}}
	page := pageOf(t, g)
	for _, want := range []string{
		`hpa_gateway_requests_per_second{gateway="chat",stage="arrived"} 30`,
		`hpa_gateway_requests_per_second{gateway="chat",stage="served"} 20`,
		`hpa_gateway_requests_per_second{gateway="chat",stage="shed"} 4`,
		`hpa_gateway_requests_held{gateway="chat"} 40`,
		`hpa_gateway_pods{gateway="chat",state="scraped"} 1`,
		`hpa_role_pods{gateway="chat",role="prefill"} 3`,
		`hpa_role_requests{gateway="chat",role="prefill",state="waiting"} 9`,
	} {
		if !slices.Contains(page, want) {
			t.Errorf("want %s in %q", want, page)
		}
	}
	g.ScrapedPods = 0
	if page := strings.Join(pageOf(t, g), "\n"); strings.Contains(page, "hpa_gateway_requests") {
		t.Errorf("a gateway that is not scraped has traffic:\n%s", page)
	}
}

func TestANightsSleepIsNoTrouble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		minute := func(n int) time.Time { return time.Now().Add(time.Duration(n-60) * time.Minute) }
		during := func(from, until int, name, labels string, value float64) fixture.Series {
			return fixture.Steady(name+"{hpa_namespace=ml,hpa=web,"+labels+"}", minute(from).Add(time.Second), minute(until), value)
		}
		const ofGateway, ofPods = "metric=gateway_requests,position=0", "metric=gpu_utilization,position=1"
		store := fixture.Store(
			during(0, 20, Replicas, "size=desired", 1),
			during(20, 60, Replicas, "size=desired", 0),
			during(0, 60, Replicas, "size=max", 1),
			during(0, 60, Replicas, "size=min", 0),
			during(0, 60, Target, ofGateway, 10),
			during(0, 20, Value, ofGateway, 5),
			during(20, 60, Value, ofGateway, -9223372036854775.808), // as an earlier release wrote it
			during(0, 60, Target, ofPods, 70),
			during(0, 20, Value, ofPods, 50),
		)
		got, err := ReadTimeline(t.Context(), store, gpu.Ref{Namespace: "ml", Name: "web"}, Last(time.Hour))
		if err != nil || len(got.Spans) > 0 {
			t.Fatalf("got %+v, %v", got, err)
		}
		if values := got.Metrics[0].Values; *values[len(values)-2] != 0 {
			t.Errorf("the sleeping workload reads %g", *values[len(values)-2])
		}
	})
}
