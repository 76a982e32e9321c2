package window

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func every10s(values ...float64) (samples []gpu.Sample) {
	for i, value := range values {
		samples = append(samples, gpu.Sample{At: gpu.Time(10_000 * i), Value: value})
	}
	return samples
}

func TestStats(t *testing.T) {
	// The first sample is exactly one window old, so it is out.
	samples := every10s(1000, 40, 10, 30)
	step := 1 - math.Exp(-1)
	second := 40 + step*(10-40)
	for stat, want := range map[Stat]float64{
		Mean: 80.0 / 3, Max: 40, Min: 10, Last: 30, P50: 30, P90: 40, P95: 40, P99: 40, EWMA: second + step*(30-second),
	} {
		if got := stat.Of(samples, 30*time.Second); math.Abs(got-want) > 1e-9 {
			t.Errorf("%s = %g, want %g", stat, got, want)
		}
	}
}

func TestNearestRankOfTwenty(t *testing.T) {
	samples := every10s(20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)
	for stat, want := range map[Stat]float64{P50: 10, P90: 18, P95: 19, P99: 20} {
		if got := stat.Of(samples, time.Hour); got != want {
			t.Errorf("%s = %g, want %g", stat, got, want)
		}
	}
}

func TestProperties(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var samples, moved []gpu.Sample
		at, width := gpu.Time(0), time.Duration(1+random.IntN(300_000))*time.Millisecond
		for range 1 + random.IntN(40) {
			at += gpu.Time(1 + random.IntN(30_000))
			samples = append(samples, gpu.Sample{At: at, Value: 100 * random.Float64()})
			moved = append(moved, gpu.Sample{At: at + 1e9, Value: 3*Newest(samples).Value + 7})
		}
		inside := slices.DeleteFunc(slices.Clone(samples), func(s gpu.Sample) bool { return at.Sub(s.At) >= width })
		before := slices.Clone(samples)
		for _, stat := range Stats() {
			got := stat.Of(samples, width)
			switch {
			case got < Min.Of(samples, width)-1e-9 || got > Max.Of(samples, width)+1e-9:
				t.Fatalf("seed %d: %s is outside the window's range", seed, stat)
			case got != stat.Of(inside, width):
				t.Fatalf("seed %d: %s depends on samples outside the window", seed, stat)
			case math.Abs(stat.Of(moved, width)-(3*got+7)) > 1e-9:
				t.Fatalf("seed %d: %s depends on the clock's origin or the unit", seed, stat)
			case !slices.Equal(samples, before):
				t.Fatalf("seed %d: %s changed its input", seed, stat)
			}
		}
		if !slices.Equal(Tail(samples, width), inside) {
			t.Fatalf("seed %d: the window is not (newest-width, newest]", seed)
		}
	}
}

func TestRatesSurviveAReset(t *testing.T) {
	if got, want := Rates(every10s(100, 150, 20), time.Minute), every10s(0, 5, 2)[1:]; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestQuantile(t *testing.T) {
	inf := math.Inf(1)
	for name, test := range map[string]struct {
		buckets Buckets
		want    float64
		ok      bool
	}{
		"within a bucket":          {Buckets{1: 50, 2: 100, inf: 100}, 1.8, true},
		"within the first":         {Buckets{1: 100, inf: 100}, 0.9, true},
		"beyond the last bound":    {Buckets{1: 10, 2: 20, inf: 100}, 2, true},
		"nothing observed":         {Buckets{1: 0, inf: 0}, 0, false},
		"without the total bucket": {Buckets{1: 5, 2: 9}, 0, false},
	} {
		if got, ok := test.buckets.Quantile(0.9); ok != test.ok || math.Abs(got-test.want) > 1e-9 {
			t.Errorf("%s: got %g, %t; want %g, %t", name, got, ok, test.want, test.ok)
		}
	}
}
