package forecast

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/memo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/hpalog"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
)

// histories keeps the recorded load of the workloads that have a forecast. One takes 42 KB.
type histories struct {
	past *promql.Archive
	// reads shares a query among those who wait for it, and spaces the tries after a failure.
	reads *memo.Cache[historyKey, struct{}]
	queue *queue

	mu   sync.Mutex
	last map[historyKey]keptHistory
}

type historyKey struct{ namespace, workload, metric string }

const (
	retryPause = 30 * time.Second
	// firstWait bounds an HPA's wait for a first read. No request waits for a later one.
	firstWait = 2 * time.Second
)

var (
	errLoading     = errors.New("its history is being read")
	errUnconfirmed = errors.New("little of its history was found, so that is being read again")
)

func newHistories(past *promql.Archive) *histories {
	return &histories{past: past, reads: memo.New[historyKey, struct{}](retryPause), queue: newQueue(), last: map[historyKey]keptHistory{}}
}

func (h *histories) get(ctx context.Context, key historyKey) (*History, error) {
	var err error
	kept := h.kept(key)
	if kept.needsRead(time.Now()) {
		err = h.refresh(ctx, key, kept)
		kept = h.kept(key)
	}
	switch {
	case kept.isUsable(time.Now()):
		return kept.History, nil
	case err != nil:
		return nil, err
	default:
		return nil, errUnconfirmed
	}
}

func (h *histories) kept(key historyKey) keptHistory {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last[key]
}

func (h *histories) refresh(ctx context.Context, key historyKey, kept keptHistory) error {
	wait := firstWait
	if kept.isUsable(time.Now()) {
		wait = 0
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_, err := h.reads.Get(ctx, key, func(ctx context.Context) (struct{}, error) {
		var err error
		h.queue.run(key.namespace, func() { err = h.read(ctx, key) })
		return struct{}{}, err
	})
	if err != nil && ctx.Err() != nil {
		return errLoading
	}
	return err
}

func (h *histories) read(ctx context.Context, key historyKey) error {
	series := hpalog.LoadSeries{Namespace: key.namespace, Workload: key.workload, Metric: key.metric}
	samples, err := series.Read(ctx, h.past.Store(), Memory, Step)
	if err != nil {
		klog.ErrorS(err, "Cannot read a workload's past load", "namespace", key.namespace, "workload", key.workload)
		return err
	}
	history := &History{}
	for _, sample := range samples {
		history.Add(sample.At.Wall(), sample.Value)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.last, func(_ historyKey, kept keptHistory) bool { return time.Since(kept.readAt) > keepFor })
	h.last[key] = h.last[key].after(history, time.Now())
	return nil
}
