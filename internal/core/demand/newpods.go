package demand

import (
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// SharedSince is the time from which nearly all of a workload's pods have taken requests.
// It takes the time at which each began, and sorts them.
func SharedSince(began []gpu.Time) gpu.Time {
	if len(began) == 0 {
		return 0
	}
	slices.Sort(began)
	nearlyAll := int(math.Ceil(nearly * float64(len(began))))
	return began[nearlyAll-1]
}

// busyWindow leaves out the time before new pods took their share. They report that share now, so it would count twice.
// When 4 pods at 75 have just become 6 at 50, a whole window of the first 4 would make the total up to 400, and not 300.
//
// A long window, or a statistic such as the maximum, is chosen to remember a burst. It stays whole, and errs high.
func (b Batching) busyWindow() time.Duration {
	if b.Stat != window.Mean || b.Window > timing.Default().Window {
		return b.Window
	}
	newest := b.History.Intervals[len(b.History.Intervals)-1].At
	return min(b.Window, newest.Sub(b.SharedSince))
}

// slowStartIn is how many times as many requests a new pod held as a warm one would have, for the same tokens.
// That is no load: the slow start is over before any pod that was added for it is Ready. It is 1 unless warm pods have been measured.
func (b Batching) slowStartIn(i Interval) float64 {
	isNew := i.At.Add(-i.Length).Sub(b.ServingSince) < SlowStart
	if !isNew || !i.isTimed() || b.Capacity.MeasuredSince == 0 {
		return 1
	}
	warm := b.Capacity.generatingAt(i.Tokens)
	return max(1, min(mostSlowStart, i.Generating/warm))
}
