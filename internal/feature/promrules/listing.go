package promrules

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// listing is what one seriesQuery matches. The engine's lock guards it, and a table has a copy.
type listing struct {
	// shapes are sorted, and are those of the last look that worked.
	shapes []shape
	// cut are the namespaces that had too many of them.
	cut []string
	// listed is set once a look has worked. fault is that of the last look.
	listed bool
	fault  querier.Fault

	nextLook time.Time
	underWay bool
}

const (
	// retryPause follows a look that failed through no fault of the query.
	retryPause = 5 * time.Second
)

// listShapes looks at the series of all the rules that have a seriesQuery.
func (e *Engine) listShapes(ctx context.Context, seriesQuery string) (*shapeSet, error) {
	rules := slices.DeleteFunc(e.table.Load().file.All(), func(r *Rule) bool { return r.Spec.SeriesQuery != seriesQuery })
	var namespaceLabels []string
	for _, rule := range rules {
		namespaceLabels = append(namespaceLabels, rule.namespaceLabels()...)
	}
	found := newShapeSet(func(series string) bool {
		return slices.ContainsFunc(rules, func(r *Rule) bool { return e.options.IsBuiltin(r.nameOf(series)) })
	})
	span := max(e.options.MaxAge, e.options.RelistInterval)
	err := promql.Series(ctx, e.fetcher.Load().backend, seriesQuery, span, func(labels gpu.Labels) error {
		namespace := noOneNamespace
		for _, label := range namespaceLabels {
			namespace = cmp.Or(namespace, labels[label])
		}
		found.add(namespace, labels)
		return nil
	})
	return found, err
}

// isOwnFault reports whether a fault is one query's, and not the whole backend's.
func isOwnFault(fault querier.Fault) bool {
	return fault == querier.Timeout || fault == querier.TooLarge || fault == querier.Refused
}
