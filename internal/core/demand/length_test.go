package demand

import (
	"math"
	"slices"
	"testing"
	"time"
)

func TestRequestSeconds(t *testing.T) {
	for title, test := range map[string]struct {
		interval Interval
		want     float64
	}{
		"20 inside, and one ends in 2 s": {Interval{Starting: 2, Generating: 18, Requests: 0.5}, 40},
		"only the gauge shows them":      {Interval{MeanRunning: 10, Requests: 2}, 5},
		"too few have ended":             {Interval{Generating: 8, Requests: 0.005}, 0},
		"idle":                           {Interval{}, 0},
	} {
		test.interval.Length = 15 * time.Second
		history := History{Intervals: slices.Repeat([]Interval{test.interval}, 20)}
		if got := history.RequestSeconds(); !(math.Abs(got-test.want) < 1e-9) {
			t.Errorf("%s: got %g s, want %g s", title, got, test.want)
		}
	}
}
