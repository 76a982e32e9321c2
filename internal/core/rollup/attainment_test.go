package rollup_test

import (
	"math"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

func TestOutcomesOf(t *testing.T) {
	buckets := window.Buckets{float64(float32(0.1)): 10, 1: 60, 2.5: 90, math.Inf(1): 100}
	for limit, want := range map[time.Duration]rollup.Outcomes{
		time.Second:            {Within: 60, Missed: 40},
		100 * time.Millisecond: {Within: 10, Missed: 90},
		2 * time.Second:        {Within: 60, Unsure: 30, Missed: 10},
		time.Millisecond:       {Unsure: 10, Missed: 90},
		time.Minute:            {Within: 90, Unsure: 10},
	} {
		if got := rollup.OutcomesOf(buckets, limit); got != want {
			t.Errorf("%s: got %+v, want %+v", limit, got, want)
		}
	}
}
