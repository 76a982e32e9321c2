package env

import (
	"context"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// RunsLLMServer asks the adapter whether the objects of a request have a batching server. It is only a hint, so an error means no.
func (e *Env) RunsLLMServer(ctx context.Context, about report.Request) bool {
	about.Metrics = []string{gpu.DemandMetric}
	about.Options = ""
	about.Detail = false
	result, err := e.Report(ctx, about)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(result.Items, func(item report.Item) bool { return item.Values[gpu.DemandMetric].LLMServer })
}
