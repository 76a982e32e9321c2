package samples

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// The polls overlap, rewrite the past, leave gaps of months, and bring values that a float32 would round.
func TestNarrowSamplesReadAsWideOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var wide, packed Packed
	now := gpu.Time(420<<32 - 100_000) // the low half of the time is about to wrap
	narrowPolls := 0
	const polls = 5000
	for poll := range polls {
		fresh := slices.Clone(window.Since(wide.Unpack(), now-gpu.Time(random.IntN(60_000))))
		if len(fresh) > 0 && random.IntN(10) == 0 {
			fresh[0].Value /= 2
		}
		now += 15_000
		if random.IntN(100) == 0 {
			now = now.Add(60 * 24 * time.Hour)
		}
		value := float64(random.IntN(80_000) << 20)
		if random.IntN(50) == 0 {
			value = []float64{0.1, 1<<24 + 1, 1e300}[random.IntN(3)]
		}
		fresh = append(fresh, gpu.Sample{At: now, Value: value})

		earlier, earlierSamples := packed, slices.Clone(packed.Unpack())
		wide = splice(wide, fresh[0].At, fresh, 2*time.Minute, false)
		packed = splice(packed, fresh[0].At, fresh, 2*time.Minute, random.IntN(50) > 0)
		if !slices.Equal(earlier.Unpack(), earlierSamples) {
			t.Fatalf("poll %d has changed what a reader holds", poll)
		}
		cut := now - gpu.Time(15_000*random.IntN(12))
		if got := slices.Concat(packed.Before(cut).Unpack(), window.Since(wide.wide, cut)); !slices.Equal(got, wide.wide) {
			t.Fatalf("poll %d: before %d, got %v, want %v", poll, cut, got, wide.wide)
		}
		if got, want := packed.Since(cut).Unpack(), window.Since(wide.wide, cut); !slices.Equal(got, want) {
			t.Fatalf("poll %d: since %d, got %v, want %v", poll, cut, got, want)
		}
		if len(packed.narrow) > 0 {
			narrowPolls++
		}
	}
	if narrowPolls < polls/2 {
		t.Errorf("the samples were narrow after %d of %d polls, want most", narrowPolls, polls)
	}
}
