package promrules

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// labelNames are the names of one series' labels, sorted, with a comma on each side of each.
type labelNames string

func namesOf(labels gpu.Labels) labelNames {
	return labelNames("," + strings.Join(slices.Sorted(maps.Keys(labels)), ",") + ",")
}

func (n labelNames) contains(label string) bool { return strings.Contains(string(n), ","+label+",") }

// shape is what discovery keeps of a series. Thousands of series have the same one.
type shape struct {
	series string
	labels labelNames
}

// listing is what one seriesQuery matches. The engine's lock guards it.
type listing struct {
	// shapes are sorted, and are those of the last look that worked.
	shapes []shape
	// listed is set once a look has worked. fault is that of the last look.
	listed bool
	fault  querier.Fault

	nextLook time.Time
	underWay bool
}

const (
	// retryPause follows a look that failed through no fault of the query.
	retryPause    = 5 * time.Second
	maxShapeBytes = 8 << 20
)

func listShapes(ctx context.Context, backend promql.Backend, seriesQuery string, span time.Duration) ([]shape, error) {
	found := map[shape]bool{}
	size := 0
	err := promql.Series(ctx, backend, seriesQuery, span, func(labels gpu.Labels) error {
		s := shape{series: labels["__name__"], labels: namesOf(labels)}
		if !found[s] {
			found[s] = true
			size += len(s.series) + len(s.labels)
		}
		if size > maxShapeBytes {
			return &querier.Error{Fault: querier.TooLarge, Err: errors.New("too many different names")}
		}
		return nil
	})
	byName := func(a, b shape) int { return strings.Compare(a.series+string(a.labels), b.series+string(b.labels)) }
	return slices.SortedFunc(maps.Keys(found), byName), err
}

// isOwnFault reports whether a fault is one query's, and not the whole backend's.
func isOwnFault(fault querier.Fault) bool {
	return fault == querier.Timeout || fault == querier.TooLarge || fault == querier.Refused
}
