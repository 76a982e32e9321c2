package hpalog

import (
	"context"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// earlierSizes are the series of kube-state-metrics that stand in for ours. Its desired size goes stale
// while an HPA has no values, so the current one takes that place.
var earlierSizes = []struct{ name, size string }{
	{"kube_horizontalpodautoscaler_status_current_replicas", Desired},
	{"kube_horizontalpodautoscaler_spec_min_replicas", Min},
	{"kube_horizontalpodautoscaler_spec_max_replicas", Max},
}

// readEarlier reads an HPA's sizes from kube-state-metrics.
func readEarlier(ctx context.Context, store *promql.Store, autoscaler gpu.Ref, period Period) (*record, error) {
	// A scrape without honor_labels renames the HPA's namespace.
	spellings := []map[string]string{
		{"horizontalpodautoscaler": autoscaler.Name, "namespace": autoscaler.Namespace, "exported_namespace": ""},
		{"horizontalpodautoscaler": autoscaler.Name, "exported_namespace": autoscaler.Namespace},
	}
	r := &record{}
	samples := 0
	var clusters promql.Clusters
	for _, labels := range spellings {
		for _, wanted := range earlierSizes {
			err := period.read(ctx, store, store.Selector(wanted.name, labels), func(s *querier.Series) {
				samples += len(s.Samples)
				if len(s.Samples) > 0 && samples <= maxSamples {
					clusters.AddSamples(s.Labels(), s.Samples)
					r.addSize(wanted.size, withoutNaN(s.Samples))
				}
			})
			switch {
			case err != nil:
				return nil, err
			case samples > maxSamples:
				return nil, errTooManySamples
			case clusters.AreMixed():
				return nil, promql.ErrMixedClusters
			}
			if len(r.sizes) == 0 {
				break
			}
		}
		if len(r.sizes) > 0 {
			break
		}
	}
	// A new HPA reads 0 until the controller has looked at it.
	for len(r.sizes) > 0 && r.sizes[0].Value == 0 && r.isOutOfBounds(0, r.sizes[0].At) {
		r.sizes = r.sizes[1:]
	}
	return r, nil
}

// asEarlier lists the changes in a record of kube-state-metrics, up to the adapter's first scrape if there is one.
func (r *record) asEarlier(own []scrape) *history.Earlier {
	if len(r.sizes) == 0 {
		return nil
	}
	earlier := &history.Earlier{From: r.sizes[0].At.Wall(), To: window.Newest(r.sizes).At.Wall(), Changes: []history.Change{}}
	var scrapes []scrape
	for _, size := range r.sizes {
		scrapes = append(scrapes, scrape{at: size.At, size: int(size.Value)})
	}
	scrapes = slices.Concat(scrapes, own[:min(1, len(own))])
	before := scrapes[0]
	for i, now := range scrapes {
		isInDoubt := i+1 < len(scrapes) && r.isReplicaBehind(before, now, scrapes[i+1])
		if now.size == before.size || isInDoubt {
			continue
		}
		earlier.Changes = append(earlier.Changes, history.Change{Time: now.at.Wall(), From: before.size, To: now.size, By: history.Unknown})
		before = now
	}
	return earlier
}
