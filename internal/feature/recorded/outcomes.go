package recorded

import (
	"context"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// FirstTokens sorts the requests of a past by whether their first token came within a limit.
// It counts none if the servers have no histogram of that.
func FirstTokens(ctx context.Context, backend Backend, catalog *dialect.Catalog, workload Workload, past *Past, limit time.Duration) (rollup.Outcomes, error) {
	asOneStep := &Past{From: past.From, Step: past.Until().Sub(past.From), Steps: make([]Step, 1)}
	f := newFetcher(ctx, backend, catalog, workload, asOneStep)
	var outcomes rollup.Outcomes
	for _, source := range f.sourcesOf(gpu.TimeToFirstToken) {
		found, err := f.read(ctx, source, "increase", asOneStep.Step)
		if err != nil {
			return outcomes, err
		}
		// Each pod is sorted by its own bounds, which a rollout may change.
		for _, buckets := range bucketsByPod(source, found) {
			outcomes = outcomes.Plus(rollup.OutcomesOf(buckets, limit), 1)
		}
		if outcomes.All() > 0 {
			break
		}
	}
	return outcomes, nil
}

func bucketsByPod(source *dialect.Source, found []series) map[gpu.Ref]window.Buckets {
	pods := map[gpu.Ref]window.Buckets{}
	for _, s := range found {
		count, exists := s.values.at(0)
		if !exists {
			continue
		}
		if pods[s.pod] == nil {
			pods[s.pod] = window.Buckets{}
		}
		origin, _ := source.Origin(s.labels)
		pods[s.pod][origin.Bucket] += count
	}
	return pods
}
