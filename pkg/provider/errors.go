package provider

import (
	"net/http"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/apistatus"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// noValue builds the error whose message lands in kubectl describe hpa.
func noValue(metric gpu.Metric, who string, problem *report.Problem) error {
	if problem.Backend {
		return apistatus.New(http.StatusServiceUnavailable, "no %s: %s; %s", metric.Name, problem.Cause, problem.NextStep)
	}
	return apistatus.New(http.StatusNotFound, "no %s for %s: %s; %s", metric.Name, who, problem.Cause, problem.NextStep)
}

func unknownMetric(name string) error {
	var names []string
	for _, metric := range gpu.Metrics() { // the operator's own names may tell of other tenants
		names = append(names, metric.Name)
	}
	const advice = "use one of %s, define it in --config or --rules, or get it from another adapter with --forward-unknown-metrics"
	return apistatus.New(http.StatusNotFound, report.UnknownMetric+" %.128q: "+advice, name, strings.Join(names, ", "))
}
