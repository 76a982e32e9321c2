package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// paceCollector lets the heap grow by a fixed amount between collections, within
// bounds. Go's default of doubling collects a small heap too often under load,
// and doubles a large one, which with 100,000 GPUs costs hundreds of MiB.
func paceCollector(ctx context.Context) {
	const headroom, minPercent, maxPercent = 40 << 20, 30, 200
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	current := 100
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(live)
		if percent := int(min(maxPercent, max(minPercent, 100*headroom/max(1, live[0].Value.Uint64())))); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}, time.Second)
}
