// Package poll keeps the signals that are in use fresh in memory. Hosted
// backends bill by series read, so nothing else is polled.
package poll

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

const (
	// idleAfter is how long a signal stays polled after the last request for it.
	idleAfter = 10 * time.Minute
	// firstFetchWait bounds how long requests wait for a signal that was not in
	// use. The HPA controller has five workers for the whole cluster.
	firstFetchWait = 5 * time.Second
	// concurrentQueries bounds the polls of live sources and, separately, the looks at absent ones.
	// Together they leave most of Prometheus's 20 slots to others.
	concurrentQueries = 4
)

// Backend reads raw samples.
type Backend interface {
	Range(ctx context.Context, selector string, span time.Duration, visit func(*querier.Series)) error
}

// A Backend may also have a scope, such as its tenant. Samples of one scope say nothing about another.
type scopedBackend interface{ Scope() string }

func scopeOf(backend Backend) string {
	if scoped, ok := backend.(scopedBackend); ok {
		return scoped.Scope()
	}
	return ""
}

// Setup is the part of the configuration that can change while the poller runs.
type Setup struct {
	Catalog *dialect.Catalog
	Backend Backend
}

// Options are fixed for the poller's life.
type Options struct {
	Rules    timing.Rules
	Interval time.Duration
	// InUse, if set, names the metrics to keep polled even if nobody asks.
	InUse func() []string
	// Observe, if set, is told of every poll.
	Observe func(Poll)
}

// Poll is the outcome of polling one source.
type Poll struct {
	Source  *dialect.Source
	Took    time.Duration
	Dropped int
	Err     error
}

// Poller is safe for concurrent use. Reading it takes no lock.
type Poller struct {
	options Options
	ctx     context.Context
	// seed decides the jitter after a failed poll.
	seed uint64
	// Looks at absent sources queue apart, so that on a slow backend they delay no live one.
	slots, probeSlots chan struct{}
	running           sync.WaitGroup
	ticked            atomic.Int64

	setup atomic.Pointer[Setup]
	state atomic.Pointer[State]
	// names is nil while the backend does not list them.
	names atomic.Pointer[nameList]
	// firstUse is told of a signal's start. namesAsked is closed after the first question for the names.
	firstUse, namesAsked chan struct{}

	// mu orders changes to the state, and guards every feed and lastNames.
	mu        sync.Mutex
	lastNames []string
}

// Start runs a poller until ctx ends.
func Start(ctx context.Context, options Options, setup Setup) *Poller {
	return StartSeeded(ctx, options, setup, rand.Uint64())
}

// StartSeeded is Start for a test that must be able to repeat a run. One seed always gives the same jitter.
func StartSeeded(ctx context.Context, options Options, setup Setup, seed uint64) *Poller {
	p := &Poller{
		options:    options,
		ctx:        ctx,
		seed:       seed,
		slots:      make(chan struct{}, concurrentQueries),
		probeSlots: make(chan struct{}, concurrentQueries),
		firstUse:   make(chan struct{}, 1),
		namesAsked: make(chan struct{}),
	}
	p.setup.Store(&setup)
	p.state.Store(&State{
		Snapshot: samples.Snapshot{},
		catalog:  setup.Catalog,
		signals:  map[gpu.Signal]signalState{},
		maxAge:   options.Rules.MaxSampleAge,
	})
	p.ticked.Store(time.Now().UnixMilli())
	p.running.Go(p.supervise)
	p.running.Go(p.watchNames)
	return p
}

// Wait returns once the context has ended and every query has stopped.
func (p *Poller) Wait() {
	<-p.ctx.Done()
	p.mu.Lock() // no feed starts after this
	defer p.running.Wait()
	p.mu.Unlock()
}

// Catalog returns the catalog in force.
func (p *Poller) Catalog() *dialect.Catalog { return p.State().catalog }

// State returns what is in memory, without marking anything as in use.
func (p *Poller) State() *State { return p.state.Load() }

// LastTick is when the poller last showed that it is alive.
func (p *Poller) LastTick() time.Time { return time.UnixMilli(p.ticked.Load()) }

// Demand marks signals as in use and returns the state. For one that was not
// in use it waits briefly for a first fetch, which all callers share.
func (p *Poller) Demand(ctx context.Context, signals ...gpu.Signal) *State {
	p.Use(signals...)
	for _, signal := range signals {
		fetch := p.State().signals[signal].firstFetch
		if fetch == nil {
			continue
		}
		select {
		case <-fetch.done:
		case <-time.After(time.Until(fetch.began.Add(firstFetchWait))):
		case <-ctx.Done():
		}
	}
	return p.State()
}

// Use marks signals as in use, and does not wait for them.
func (p *Poller) Use(signals ...gpu.Signal) {
	for _, signal := range signals {
		p.use(signal)
	}
}

func (p *Poller) use(signal gpu.Signal) {
	f := p.State().signals[signal].feed
	if f == nil {
		f = p.activate(signal)
	}
	f.asked.Store(time.Now().UnixMilli())
}

func (p *Poller) activate(signal gpu.Signal) *feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f := p.State().signals[signal].feed; f != nil {
		return f
	}
	f := &feed{poller: p, signal: signal}
	f.asked.Store(time.Now().UnixMilli())
	select {
	case p.firstUse <- struct{}{}:
	default:
	}
	f.follow(p.sourcesOf(p.Catalog(), signal))
	p.publish(p.State().clone(), f)
	return f
}

// Configure switches to a new setup. Sources that it leaves unchanged keep their history.
// The new definitions and the loss of the old samples are published in one step.
func (p *Poller) Configure(setup Setup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sameScope := scopeOf(p.setup.Load().Backend) == scopeOf(setup.Backend)
	p.setup.Store(&setup)

	next := p.State().clone()
	next.catalog = setup.Catalog
	var feeds []*feed
	for signal, s := range next.signals {
		if !sameScope {
			s.feed.stop()
		}
		s.feed.follow(p.sourcesOf(setup.Catalog, signal))
		feeds = append(feeds, s.feed)
	}
	p.publish(next, feeds...)
}

// publish brings the feeds' part of a state up to date, and puts it in force. The caller holds mu.
func (p *Poller) publish(next *State, feeds ...*feed) {
	var fetched []*feed
	for _, f := range feeds {
		if f.publishTo(next) {
			fetched = append(fetched, f)
		}
	}
	p.state.Store(next)
	for _, f := range fetched {
		f.endFirstFetch()
	}
}

func (p *Poller) supervise() {
	for p.ctx.Err() == nil {
		p.keepInUse()
		p.dropIdle()
		p.ticked.Store(time.Now().UnixMilli())
		sleep(p.ctx, min(time.Second, p.options.Interval))
	}
}

func (p *Poller) keepInUse() {
	if p.options.InUse == nil {
		return
	}
	for _, name := range p.options.InUse() {
		metric, _ := p.Catalog().Metric(name)
		for _, signal := range metric.Signals {
			p.use(signal)
		}
	}
}

func (p *Poller) dropIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for signal, s := range p.State().signals {
		if time.Since(time.UnixMilli(s.feed.asked.Load())) <= idleAfter {
			continue
		}
		s.feed.stop()
		next := p.State().clone()
		delete(next.signals, signal)
		delete(next.Snapshot, signal)
		p.publish(next)
	}
}
