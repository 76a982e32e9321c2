package demand

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// SharedSince is the time from which a workload's pods have shared the load about as they do now.
// It takes the times at which they began to work, oldest first, and ignores the few newest.
func SharedSince(began []gpu.Time) gpu.Time {
	if len(began) == 0 {
		return 0
	}
	ignored := int((1 - nearly) * float64(len(began)))
	return began[len(began)-1-ignored]
}

// busyWindow leaves out the time before new pods took their share. They report that share now, so it would count twice.
// When 4 pods at 75 have just become 6 at 50, a whole window of the first 4 would make the total up to 400, and not 300.
func (b Batching) busyWindow() time.Duration {
	newest := b.History.Intervals[len(b.History.Intervals)-1].At
	return min(b.Window, newest.Sub(b.SharedSince))
}
