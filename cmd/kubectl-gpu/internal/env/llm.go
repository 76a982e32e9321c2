package env

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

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

// Capacities returns what gpu_demand, with those options, has learned of each pod. It is only a hint, so an error gives none.
func (e *Env) Capacities(ctx context.Context, target Target, options string) []report.Capacity {
	// patience bounds the wait for the adapter's first poll, which only this question may have started.
	const patience = 5 * time.Second
	request := target.Request()
	request.Metrics = []string{gpu.DemandMetric}
	request.Options = options
	request.Detail = true
	var demand report.Value
	_ = wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		result, err := e.Report(ctx, request)
		if err != nil || len(result.Items) == 0 {
			return true, err
		}
		demand = result.Items[0].Values[gpu.DemandMetric]
		return demand.Problem == nil || demand.Problem.Reason != report.Loading, nil
	})
	var capacities []report.Capacity
	for _, pod := range demand.Pods {
		if capacity := pod.Values[gpu.DemandMetric].Capacity; capacity != nil {
			capacities = append(capacities, *capacity)
		}
	}
	return capacities
}
