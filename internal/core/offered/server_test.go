package offered

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func engineWith(samples ...gpu.Sample) attribution.Found {
	source := &dialect.Source{Series: dialect.Series{EachToken: true}}
	return attribution.Found{Tracks: []attribution.Track{{Source: source, Samples: samples}}}
}

// After an outage, one counter may still be that of a replaced model while the other is of the new one.
func TestCountersOfDifferentTimesAreNotCompared(t *testing.T) {
	s := server{
		running:      engineWith(gpu.Sample{At: 1000, Value: 5}, gpu.Sample{At: 2000, Value: 3}),
		tokenSeconds: engineWith(gpu.Sample{At: 1000, Value: 5}),
		tokens:       engineWith(gpu.Sample{At: 2000, Value: 100}),
	}
	history := s.history()
	if len(history) != 2 || history[0].Tokens != 0 || history[1].Tokens != 0 {
		t.Errorf("got %+v, want two intervals with unknown tokens", history)
	}
}
