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

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// Client is the querier's.
type Client interface {
	Range(ctx context.Context, selector string, span time.Duration, visit func(*querier.Series)) error
	Past(ctx context.Context, selector string, span, ago time.Duration, visit func(*querier.Series)) error
	Steps(ctx context.Context, query string, first, last time.Time, step time.Duration, visit func(*querier.Series)) error
	Names(ctx context.Context, span time.Duration) ([]string, error)
}

// Store is one configuration's backend.
type Store struct {
	Client
	Catalog *dialect.Catalog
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
	store    atomic.Pointer[Store]
	turn     chan struct{}
	admitted atomic.Int32
}

const (
	// maxAdmitted counts the one that runs and those that wait.
	maxAdmitted = 8
	// workLimit is under the minute after which kube-apiserver gives up.
	workLimit = 50 * time.Second
)

// NewArchive returns an archive that needs a store before its first use.
func NewArchive() *Archive { return &Archive{turn: make(chan struct{}, 1)} }

// Use puts a store in force.
func (a *Archive) Use(store *Store) { a.store.Store(store) }

// Store returns the one in force.
func (a *Archive) Store() *Store { return a.store.Load() }

// InTurn runs one report at a time. It turns the backend's faults into the API's errors.
func InTurn[Reply any](ctx context.Context, a *Archive, work func(context.Context, *Store) (*Reply, error)) (*Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, workLimit)
	defer cancel()
	busy := apierrors.NewTooManyRequests("the adapter is busy with other reports about the past; try again in a minute", 0)
	admitted := a.admitted.Add(1)
	defer a.admitted.Add(-1)
	if admitted > maxAdmitted {
		return nil, busy
	}
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return nil, busy
	}
	reply, err := work(ctx, a.Store())
	return reply, asStatus(err)
}

// asStatus gives 413 where a shorter span may work. It keeps the backend's own words, which may name other tenants, for the log.
func asStatus(err error) error {
	failure, isBackends := errors.AsType[*querier.Error](err)
	if !isBackends {
		return err
	}
	klog.ErrorS(err, "Cannot read the past")
	fault := failure.Fault
	if fault == querier.Timeout || fault == querier.TooLarge || fault == querier.Refused {
		return wire.Error(http.StatusRequestEntityTooLarge, "%s; ask for a shorter time, or see the adapter's log", fault.Cause())
	}
	return wire.Error(http.StatusBadGateway, "%s; %s", fault.Cause(), fault.NextStep())
}
