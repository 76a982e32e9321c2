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
	reads *memo.Cache[historyKey, *History]
	slots chan struct{}

	mu   sync.Mutex
	last map[historyKey]keptHistory
}

type historyKey struct{ namespace, workload, metric string }

type keptHistory struct {
	*History
	readAt time.Time
}

const (
	retryPause = time.Minute
	// firstWait bounds an HPA's wait for a first read. No request waits for a later one.
	firstWait = 2 * time.Second
	// keepFor is how long a history outlives a backend that fails. After a day it would lack yesterday.
	keepFor = 24 * time.Hour
)

var errLoading = errors.New("its history is being read")

func newHistories(past *promql.Archive) *histories {
	return &histories{
		past:  past,
		reads: memo.New[historyKey, *History](retryPause),
		slots: make(chan struct{}, 2),
		last:  map[historyKey]keptHistory{},
	}
}

func (h *histories) get(ctx context.Context, key historyKey) (*History, error) {
	h.mu.Lock()
	kept := h.last[key]
	h.mu.Unlock()
	if time.Since(kept.readAt) < Refresh {
		return kept.History, nil
	}

	canUseKept := time.Since(kept.readAt) < keepFor
	wait := firstWait
	if canUseKept {
		wait = 0
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	history, err := h.reads.Get(ctx, key, func(ctx context.Context) (*History, error) { return h.read(ctx, key) })
	switch {
	case err == nil:
		return history, nil
	case canUseKept:
		return kept.History, nil
	case history == nil: // the wait has ended first
		return nil, errLoading
	default:
		return nil, err
	}
}

// read never returns a nil history.
func (h *histories) read(ctx context.Context, key historyKey) (*History, error) {
	h.slots <- struct{}{}
	defer func() { <-h.slots }()
	series := hpalog.LoadSeries{Namespace: key.namespace, Workload: key.workload, Metric: key.metric}
	samples, err := series.Read(ctx, h.past.Store(), Memory, Step)
	history := &History{}
	for _, sample := range samples {
		history.Add(sample.At.Wall(), sample.Value)
	}
	if err != nil {
		klog.ErrorS(err, "Cannot read a workload's past load", "namespace", key.namespace, "workload", key.workload)
		return history, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.last, func(_ historyKey, kept keptHistory) bool { return time.Since(kept.readAt) > keepFor })
	h.last[key] = keptHistory{history, time.Now()}
	return history, nil
}
