package hpalog

import (
	"context"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// Period is the time that a timeline covers.
type Period struct{ From, Until time.Time }

// Last returns the period that ends now.
func Last(length time.Duration) Period {
	now := time.Now()
	return Period{From: now.Add(-length), Until: now}
}

// read visits the raw samples of the period, and no others.
func (p Period) read(ctx context.Context, store *promql.Store, selector string, visit func(*querier.Series)) error {
	// The backend counts back from its own clock, so the query has a margin at each end.
	const margin = time.Minute
	ago := max(0, time.Since(p.Until)-margin).Truncate(time.Second)
	span := (time.Since(p.From) - ago + margin).Truncate(time.Second)
	if span <= 0 {
		return nil
	}
	return store.Past(ctx, selector, span, ago, func(s *querier.Series) {
		s.Samples = window.Before(window.Since(s.Samples, gpu.At(p.From)), gpu.At(p.Until)+1)
		visit(s)
	})
}
