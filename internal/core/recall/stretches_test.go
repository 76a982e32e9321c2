package recall

import (
	"slices"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func TestPickStretches(t *testing.T) {
	week := []summary{
		{end: 10, running: 64},
		{end: 20, running: 8, waiting: 90},
		{end: 30, running: 32},
		{end: 40, running: 16, waiting: 20},
		{end: 50, running: 4},
		{end: 60, running: 2},
	}
	for name, c := range map[string]struct {
		busy             []summary
		oldestPodStarted gpu.Time
		want             []gpu.Time
	}{
		"no requests":                         {},
		"one stretch is read once":            {busy: week[:1], want: []gpu.Time{10}},
		"the fullest, the queue and the last": {busy: week, oldestPodStarted: 5, want: []gpu.Time{10, 20, 60}},
		"the present pods have their own":     {busy: week, oldestPodStarted: 25, want: []gpu.Time{10, 30, 40, 60}},
		"unless they have had no requests":    {busy: week, oldestPodStarted: 70, want: []gpu.Time{10, 20, 60}},
	} {
		if got := pickStretches(c.busy, c.oldestPodStarted); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
