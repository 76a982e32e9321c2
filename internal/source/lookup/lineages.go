package lookup

import (
	"maps"
	"sync"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// lineageLife outlasts the time for which a pod that has left matters to a sum.
const lineageLife = time.Hour

// lineages remembers whose pods are whose. A replica's own owner is often deleted with it,
// and the sum must still know that the workload has lost a pod. The zero value is ready to use.
type lineages struct {
	mu    sync.Mutex
	seen  map[lineageKey]seenLineage
	swept time.Time
}

type lineageKey struct {
	wanted   kindKey
	podOwner cluster.Owner
}

type seenLineage struct {
	lineage
	at time.Time
}

// complete remembers a lineage that leads to a workload. For one that is cut, it returns what it was when it was whole.
func (l *lineages) complete(key lineageKey, found lineage, now time.Time) lineage {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetOld(now)
	if earlier, wasSeen := l.seen[key]; found.isCut && wasSeen {
		found = earlier.lineage
	}
	if found.workload == "" {
		delete(l.seen, key)
		return found
	}
	if l.seen == nil {
		l.seen = map[lineageKey]seenLineage{}
	}
	l.seen[key] = seenLineage{found, now}
	return found
}

func (l *lineages) forgetOld(now time.Time) {
	if now.Sub(l.swept) > lineageLife {
		l.swept = now
		maps.DeleteFunc(l.seen, func(_ lineageKey, seen seenLineage) bool { return now.Sub(seen.at) > lineageLife })
	}
}
