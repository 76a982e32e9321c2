package hpalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// LoadSeries names the record of one workload's load. Workload is a value of WorkloadLabel.
type LoadSeries struct{ Namespace, Workload, Metric string }

// Read returns the mean load in each step of the last while, oldest first.
func (l LoadSeries) Read(ctx context.Context, store *promql.Store, since, step time.Duration) ([]gpu.Sample, error) {
	selector := store.Selector(Load, map[string]string{NamespaceLabel: l.Namespace, WorkloadLabel: l.Workload, MetricLabel: l.Metric})
	query := fmt.Sprintf("avg_over_time(%s[%s])", selector, model.Duration(step))
	now := time.Now().Truncate(step)

	// Each replica of the adapter has a series of its own, and the highest counts.
	loads := map[gpu.Time]float64{}
	var clusters promql.Clusters
	read := func(visit func(*querier.Series)) error {
		return store.Steps(ctx, query, now.Add(-since), now, step, visit)
	}
	err := newSieve(home()).pass(read, func(s series) {
		clusters.AddSamples(s.labels, s.samples)
		for _, sample := range s.samples {
			loads[sample.At] = max(loads[sample.At], sample.Value)
		}
	})
	if clusters.AreMixed() {
		return nil, promql.ErrMixedClusters
	}
	var samples []gpu.Sample
	for _, at := range slices.Sorted(maps.Keys(loads)) {
		samples = append(samples, gpu.Sample{At: at, Value: loads[at]})
	}
	return samples, err
}

// ReadLastDay returns a workload's gpu_demand by the minute, which is fine enough to show a burst.
func ReadLastDay(ctx context.Context, store *promql.Store, namespace, workload string) (*history.Load, error) {
	load := &history.Load{BusyPods: []float64{}}
	load.Step.Duration = time.Minute
	samples, err := LoadSeries{namespace, workload, gpu.DemandMetric}.Read(ctx, store, 24*time.Hour, load.Step.Duration)
	for _, sample := range samples {
		if sample.Value <= gpu.MaxValue { // JSON has no NaN
			load.BusyPods = append(load.BusyPods, sample.Value/100)
		}
	}
	return load, err
}
