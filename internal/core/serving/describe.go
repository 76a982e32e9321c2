package serving

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/buildinfo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func (s *Server) describe(asked []rollup.Query) report.Adapter {
	adapter := report.Adapter{
		Version:      buildinfo.Version(),
		Window:       metav1.Duration{Duration: s.Rules.Window},
		MaxWindow:    metav1.Duration{Duration: s.Rules.MaxWindow},
		MaxSampleAge: metav1.Duration{Duration: s.Rules.MaxSampleAge},
		Warmup:       metav1.Duration{Duration: s.Rules.Warmup},
		PodCombines:  rollup.PodCombines(),
		Forwarding:   s.Forwarding,
	}
	for _, metric := range s.Samples.Catalog().Metrics() {
		q := rollup.NewQuery(metric, s.Rules)
		if i := slices.IndexFunc(asked, func(q rollup.Query) bool { return q.Metric.Name == metric.Name }); i >= 0 {
			q = asked[i]
		}
		adapter.Metrics = append(adapter.Metrics, s.describeMetric(q))
	}
	return adapter
}

func (s *Server) describeMetric(q rollup.Query) report.Metric {
	described := report.Metric{
		Name:    q.Metric.Name,
		Unit:    q.Metric.Unit,
		Combine: q.Metric.Combine,
		Left:    slices.Contains(s.Left, q.Metric.Name),
		Signal:  q.Metric.Signals[0],
		Ceiling: rollup.Ceiling(q),
	}
	if q.Metric.Scope.Outside() {
		described.Object = string(lookup.KindsOf(q.Metric)[0])
	}
	return described
}

func sources(snapshot samples.Snapshot, signals []gpu.Signal) []report.Source {
	var found []report.Source
	for _, signal := range signals {
		for _, h := range snapshot[signal] {
			if h.Len() == 0 {
				continue
			}
			found = append(found, report.Source{
				Signal:         signal,
				Dialect:        h.Source().Dialect,
				Name:           h.Source().Name,
				Series:         h.Len(),
				Newest:         h.Newest().Wall(),
				ScrapeInterval: metav1.Duration{Duration: h.ScrapeInterval().Round(100 * time.Millisecond)},
			})
		}
	}
	return found
}

func scrapes(snapshot samples.Snapshot, signals []gpu.Signal) []report.Scrape {
	var found []report.Scrape
	for _, signal := range signals {
		for _, h := range snapshot[signal] {
			for _, s := range samples.Scrapes(h) {
				interval := metav1.Duration{Duration: s.Interval}
				found = append(found, report.Scrape{Name: h.Source().Name, Job: s.Job, Interval: interval, LacksLabels: s.LacksLabels})
			}
		}
	}
	return found
}
