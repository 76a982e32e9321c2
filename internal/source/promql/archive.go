package promql

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/turns"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// Client is the querier's. It lacks Range, whose Retry-After stops the polls.
type Client interface {
	Past(ctx context.Context, selector string, span, ago time.Duration, visit func(*querier.Series)) error
	Steps(ctx context.Context, query string, first, last time.Time, step time.Duration, visit func(*querier.Series)) error
	Names(ctx context.Context, span time.Duration) ([]string, error)
}

// Store is one configuration's backend.
type Store struct {
	Client
	Catalog *dialect.Catalog
}

// Range streams the raw samples of the last span.
func (s *Store) Range(ctx context.Context, selector string, span time.Duration, visit func(*querier.Series)) error {
	return s.Past(ctx, selector, span, 0, visit)
}

// Selector picks the series of one name that have the given labels, in this cluster.
func (s *Store) Selector(name string, labels map[string]string) string {
	source := dialect.Source{Series: dialect.Series{Name: name, Match: slices.Clone(s.Catalog.Match())}}
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		source.Match = append(source.Match, dialect.Matcher{Label: label, Op: dialect.Equal, Value: labels[label]})
	}
	return source.Selector()
}

// Archive is the way to the past. It keeps that work from taking the memory and the cores that HPAs need.
// It is safe for concurrent use.
type Archive struct {
	store atomic.Pointer[Store]
	turns *turns.Turns[string]
}

// reportLimits give each namespace one report at a time. Few run together, since each may take 32 MiB.
var reportLimits = turns.Limits{Each: 1, Waiting: 7, Quick: 2, Slow: 1, SlowAfter: 15 * time.Second}

// workLimit is under the minute after which kube-apiserver gives up.
const workLimit = 50 * time.Second

// NewArchive returns an archive that needs a store before its first use.
func NewArchive() *Archive { return &Archive{turns: turns.New[string](reportLimits)} }

// Use puts a store in force.
func (a *Archive) Use(store *Store) { a.store.Store(store) }

// Store returns the one in force.
func (a *Archive) Store() *Store { return a.store.Load() }

// InTurn runs a report in its namespace's turn. It turns the backend's faults into the API's errors.
func InTurn[Reply any](ctx context.Context, a *Archive, namespace string, work func(context.Context, *Store) (*Reply, error)) (*Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, workLimit)
	defer cancel()
	var reply *Reply
	var err error
	if busy := a.turns.Run(ctx, namespace, func() { reply, err = work(ctx, a.Store()) }); busy != nil {
		return nil, apierrors.NewTooManyRequests("the adapter is busy with other reports about the past; try again in a minute", 0)
	}
	return reply, asStatus(err)
}

// LessMayWork reports whether a query for a shorter time may get past the fault.
func LessMayWork(fault querier.Fault) bool {
	return fault == querier.Timeout || fault == querier.TooLarge || fault == querier.Refused
}

// asStatus gives 413 where a shorter span may work. It keeps the backend's own words, which may name other tenants, for the log.
func asStatus(err error) error {
	failure, isBackends := errors.AsType[*querier.Error](err)
	if !isBackends {
		return err
	}
	klog.ErrorS(err, "Cannot read the past")
	fault := failure.Fault
	if LessMayWork(fault) {
		return wire.Error(http.StatusRequestEntityTooLarge, "%s; ask for a shorter time, or see the adapter's log", fault.Cause())
	}
	return wire.Error(http.StatusBadGateway, "%s; %s", fault.Cause(), fault.NextStep())
}
