package docs

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/hpalog"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func writeMetrics(t *testing.T, p *page) {
	p.paragraph("# List of metrics")
	p.paragraph("## Metrics for HPAs")
	p.paragraph("[Metrics](../metrics.md) explains the options, and when there is a value. The last column says how a pod's GPUs, and a group's pods, become one value by default.")
	p.table("Name", "Unit", "Combined by")
	for _, metric := range gpu.Metrics() {
		p.row(code(metric.Name), string(metric.Unit), string(metric.Combine))
	}
	p.row("["+code(wire.ForecastMetric)+"](../forecast.md)", string(gpu.Percent), string(gpu.Total))

	p.paragraph("## The adapter's own metrics")
	p.paragraph("Each name begins with `gpu_metrics_adapter_`. [The runbook](../runbook.md#the-adapters-own-metrics) says how to read them.")
	p.table("Name", "Labels", "Meaning")
	own := ownMetrics(t)
	for _, name := range slices.Sorted(maps.Keys(own)) {
		p.row(code(name), code(own[name].labels), own[name].help)
	}
}

type ownMetric struct{ labels, help string }

var (
	// Package server keeps its collectors to itself, so they are read from its source.
	serverMetric = regexp.MustCompile(`prefix ?\+ ?"(\w+)", (?:Help: )?"([^"]+)"(?:,(?:\s+Buckets: .*)?\s+(?:\}, )?\[\]string\{([^}]*)\})?`)
	description  = regexp.MustCompile(`fqName: "gpu_metrics_adapter_(\w+)", help: "([^"]+)".*variableLabels: \{(.*)\}\}`)
)

func ownMetrics(t *testing.T) map[string]ownMetric {
	found := map[string]ownMetric{}
	add := func(parts []string) {
		labels := regexp.MustCompile(`\w+`).FindAllString(parts[3], -1)
		found[parts[1]] = ownMetric{labels: strings.Join(labels, ", "), help: parts[2]}
	}
	for _, parts := range serverMetric.FindAllStringSubmatch(sourceOf(t, "pkg/server"), -1) {
		add(parts)
	}
	descs := make(chan *prometheus.Desc, 100)
	(&hpalog.Collector{}).Describe(descs)
	close(descs)
	for desc := range descs {
		add(description.FindStringSubmatch(desc.String()))
	}
	return found
}
