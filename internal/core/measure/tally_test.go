package measure_test

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func TestASumFillsInUpToHalfOfItsParts(t *testing.T) {
	var parts measure.Tally
	parts.Add(10, 1000)
	parts.Add(30, 2000)
	parts.AddSilent(gpu.Stale)
	parts.AddSilent(gpu.Stale)
	if got := parts.Combine(gpu.Sum); got.Value != 80 || got.Filled != 2 || got.At != 1000 {
		t.Errorf("got %+v, want 80 with 2 filled in, as of the older part", got)
	}
	parts.AddSilent(gpu.Stale)
	if got := parts.Combine(gpu.Sum); got.Omitted != gpu.TooFewValues {
		t.Errorf("got %+v, want TooFewValues", got)
	}
	if got := parts.Combine(gpu.Mean); got.Value != 20 || got.Filled != 0 {
		t.Errorf("got %+v, want the mean of the two that report", got)
	}
}
