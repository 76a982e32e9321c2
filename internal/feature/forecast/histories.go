package forecast

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/memo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/hpalog"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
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
	store := h.past.Store()
	series := store.Selector(hpalog.Load, map[string]string{hpalog.NamespaceLabel: key.namespace, hpalog.WorkloadLabel: key.workload, hpalog.MetricLabel: key.metric})
	query := fmt.Sprintf("avg_over_time(%s[%s])", series, model.Duration(Step))
	now := time.Now().Truncate(Step)

	// Each replica of the adapter has a series of its own, and the highest counts.
	loads := map[gpu.Time]float64{}
	var clusters promql.Clusters
	err := store.Steps(ctx, query, now.Add(-Memory), now, Step, func(s *querier.Series) {
		clusters.Add(s)
		for _, sample := range s.Samples {
			loads[sample.At] = max(loads[sample.At], sample.Value)
		}
	})
	history := &History{}
	for _, at := range slices.Sorted(maps.Keys(loads)) {
		history.Add(at.Wall(), loads[at])
	}
	if clusters.AreMixed() {
		err = promql.ErrMixedClusters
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
