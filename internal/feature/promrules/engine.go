package promrules

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// Cluster is what the rules need to know of Kubernetes.
type Cluster interface {
	Refresh(context.Context) (*lookup.List, error)
	Objects(ctx context.Context, r lookup.Resource, namespace string, selector labels.Selector) ([]gpu.Ref, error)
}

// Options are fixed for an engine's life.
type Options struct {
	Cluster Cluster
	// RelistInterval is the time between two looks at a rule's series.
	RelistInterval time.Duration
	// MaxAge is how long a metric stays listed after its last sample. It counts as at least RelistInterval.
	MaxAge time.Duration
	// IsBuiltin reports whether the core has a metric of that name.
	IsBuiltin func(name string) bool
}

// Engine keeps the table of names up to date, and reads values. It is safe for concurrent use.
type Engine struct {
	options Options
	table   atomic.Pointer[table]
	fetcher atomic.Pointer[fetcher]

	// listingChanged holds a signal while the table lags behind the listings.
	listingChanged chan struct{}

	// mu guards the rest, and orders changes to the table. No request takes it, since a large table is slow to build.
	mu      sync.Mutex
	file    *File
	cluster *lookup.List
	// listings are by seriesQuery, so rules with the same one share it, also across a reload.
	listings map[string]*listing
}

// NewEngine does not touch the network. It has no names until Run has listed them.
func NewEngine(options Options, file *File, backend promql.Backend) *Engine {
	e := &Engine{options: options, listingChanged: make(chan struct{}, 1)}
	e.SetBackend(backend)
	e.SetFile(file)
	return e
}

// SetBackend drops the kept results, since they may be another tenant's.
func (e *Engine) SetBackend(backend promql.Backend) { e.fetcher.Store(newFetcher(backend)) }

// SetFile puts new rules in force.
func (e *Engine) SetFile(file *File) {
	e.mu.Lock()
	defer e.mu.Unlock()
	listings := map[string]*listing{}
	for _, rule := range file.All() {
		query := rule.Spec.SeriesQuery
		listings[query] = e.listings[query]
		if listings[query] == nil {
			listings[query] = &listing{}
		}
	}
	e.file, e.listings = file, listings
	e.rebuild()
}

// rebuild is called with mu held.
func (e *Engine) rebuild() {
	next := newTable(e.file, e.cluster, e.listings)
	previous := e.table.Load()
	if previous == nil {
		previous = &table{file: &File{}}
	}
	for _, problem := range next.problems {
		if !slices.Contains(previous.problems, problem) {
			klog.InfoS("A part of the rules file does not work", "problem", problem)
		}
	}
	e.table.Store(next)
}

// resourceInterval lets a rule work soon after its kind is installed.
const resourceInterval = 15 * time.Second

// Run lists the cluster's resources and the rules' series until ctx ends.
func (e *Engine) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { e.followResources(ctx) })
	running.Go(func() { e.followListings(ctx) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		e.fetcher.Load().forgetOld()
		for query, l := range e.claimDueListings() {
			running.Go(func() { e.relist(ctx, query, l) })
		}
	}, time.Second)
}

// followListings builds one table for all the listings that have changed meanwhile, and not 500 tables for 500 rules.
func (e *Engine) followListings(ctx context.Context) {
	// Resting this many times as long as a build took keeps the builds to a fifth of a core.
	const restFactor = 4
	for {
		select {
		case <-e.listingChanged:
		case <-ctx.Done():
			return
		}
		e.mu.Lock()
		start := time.Now()
		e.rebuild()
		e.mu.Unlock()
		select {
		case <-time.After(min(restFactor*time.Since(start), retryPause)):
		case <-ctx.Done():
		}
	}
}

func (e *Engine) followResources(ctx context.Context) {
	for {
		pause := resourceInterval
		if cluster, err := e.options.Cluster.Refresh(ctx); err == nil {
			e.setResources(cluster)
		} else if ctx.Err() == nil {
			klog.ErrorS(err, "Keeping the last list of the cluster's resources")
			pause = retryPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (e *Engine) setResources(cluster *lookup.List) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cluster == nil || !slices.Equal(e.cluster.All, cluster.All) {
		e.cluster = cluster
		e.rebuild()
	}
}

func (e *Engine) claimDueListings() map[string]*listing {
	e.mu.Lock()
	defer e.mu.Unlock()
	due := maps.Clone(e.listings)
	maps.DeleteFunc(due, func(_ string, l *listing) bool { return l.underWay || time.Now().Before(l.nextLook) })
	for _, l := range due {
		l.underWay = true
	}
	return due
}

func (e *Engine) relist(ctx context.Context, query string, l *listing) {
	pause := e.options.RelistInterval
	found, err := e.listShapes(ctx, query)
	if ctx.Err() != nil {
		return
	}
	fault := querier.FaultOf(err)
	if fault != "" && !isOwnFault(fault) {
		pause = max(min(pause, retryPause), retryAfterOf(err))
	}
	shapes := found.sorted()

	e.mu.Lock()
	defer e.mu.Unlock()
	if fault != "" && fault != l.fault {
		klog.ErrorS(err, "Cannot list a rule's series", "seriesQuery", query)
	}
	changed := fault != l.fault
	l.fault, l.underWay, l.nextLook = fault, false, time.Now().Add(pause)
	if err == nil {
		changed = changed || !l.listed || !slices.Equal(shapes, l.shapes) || !slices.Equal(found.cut, l.cut)
		l.shapes, l.cut, l.listed = shapes, found.cut, true
	}
	if changed {
		select {
		case e.listingChanged <- struct{}{}:
		default: // a build is due already
		}
	}
}

// Defines reports whether a rule gives a custom metric of that name.
func (e *Engine) Defines(name string) bool { return e.table.Load().owners[name] != nil }

// DefinesExternal is the same for an external metric.
func (e *Engine) DefinesExternal(name string) bool { return e.table.Load().externalFor(name) != nil }

// listingOf returns what a rule's seriesQuery matches.
func (e *Engine) listingOf(rule *Rule) listing { return e.table.Load().listings[rule.Spec.SeriesQuery] }
