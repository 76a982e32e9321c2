package serving

import (
	"net/http"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// noValue builds the error whose message lands in kubectl describe hpa.
func noValue(metric gpu.Metric, who string, problem *report.Problem) error {
	if problem.Backend {
		return wire.Error(http.StatusServiceUnavailable, "no %s: %s; %s", metric.Name, problem.Cause, problem.NextStep)
	}
	return wire.Error(http.StatusNotFound, "no %s for %s: %s; %s", metric.Name, who, problem.Cause, problem.NextStep)
}

// UnknownMetric is the error for a name that nobody answers for.
func UnknownMetric(name string) error {
	advice := "use one of " + strings.Join(builtinNames(), ", ")
	if meant := likelyMeant(name); meant != "" {
		advice = "did you mean " + meant + "? Its unit may differ, so check the HPA's target"
	}
	const orElse = "A name of your own comes from --config, from --rules, or from another adapter through --forward-unknown-metrics"
	return wire.Error(http.StatusNotFound, report.UnknownMetric+" %.128q: %s. %s", name, advice, orElse)
}
