// Package poller keeps the signals that are in use fresh in memory. Hosted
// backends bill by series read, so nothing else is polled.
package poller

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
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
	// concurrentQueries, twice over, leaves most of Prometheus's 20 slots to others.
	concurrentQueries = 4
)

// Backend reads raw samples.
type Backend interface {
	Range(ctx context.Context, selector string, span time.Duration, visit func(*querier.Series)) error
}

// Setup is the part of the configuration that can change while the poller runs.
type Setup struct {
	Catalog *dialect.Catalog
	Backend Backend
}

// Options are fixed for the poller's life.
type Options struct {
	Rules    aggregator.Rules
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
	// Looks at absent sources queue apart, so that on a slow backend they delay no live one.
	slots, probeSlots chan struct{}
	running           sync.WaitGroup
	ticked            atomic.Int64

	setup atomic.Pointer[Setup]
	state atomic.Pointer[State]
	// mu orders changes to the state and guards every feed.
	mu sync.Mutex
}

// Start runs a poller until ctx ends.
func Start(ctx context.Context, options Options, setup Setup) *Poller {
	p := &Poller{options: options, ctx: ctx, slots: make(chan struct{}, concurrentQueries), probeSlots: make(chan struct{}, concurrentQueries)}
	p.setup.Store(&setup)
	p.state.Store(&State{Snapshot: aggregator.Snapshot{}, signals: map[gpu.Signal]signalState{}, maxAge: options.Rules.MaxSampleAge})
	p.ticked.Store(time.Now().UnixMilli())
	p.running.Go(p.supervise)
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
func (p *Poller) Catalog() *dialect.Catalog { return p.setup.Load().Catalog }

// State returns what is in memory, without marking anything as in use.
func (p *Poller) State() *State { return p.state.Load() }

// LastTick is when the poller last showed that it is alive.
func (p *Poller) LastTick() time.Time { return time.UnixMilli(p.ticked.Load()) }

// Demand marks signals as in use and returns the state. For one that was not
// in use it waits briefly for a first fetch, which all callers share.
func (p *Poller) Demand(ctx context.Context, signals ...gpu.Signal) *State {
	var pending []*feed
	for _, signal := range signals {
		if f := p.use(signal); !f.answered() {
			pending = append(pending, f)
		}
	}
	for _, f := range pending {
		select {
		case <-f.firstAnswer:
		case <-time.After(time.Until(f.started.Add(firstFetchWait))):
		case <-ctx.Done():
		}
	}
	return p.State()
}

func (p *Poller) use(signal gpu.Signal) *feed {
	f := p.State().signals[signal].feed
	if f == nil {
		f = p.activate(signal)
	}
	f.asked.Store(time.Now().UnixMilli())
	return f
}

func (p *Poller) activate(signal gpu.Signal) *feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f := p.State().signals[signal].feed; f != nil {
		return f
	}
	f := &feed{poller: p, signal: signal, started: time.Now(), firstAnswer: make(chan struct{})}
	f.asked.Store(f.started.UnixMilli())
	f.follow(p.Catalog().Sources(signal))
	return f
}

// Configure switches to a new setup. Sources that it leaves unchanged keep their history.
func (p *Poller) Configure(setup Setup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setup.Store(&setup)
	for signal, s := range p.State().signals {
		s.feed.follow(setup.Catalog.Sources(signal))
	}
}

func (p *Poller) supervise() {
	ticker := time.NewTicker(min(time.Second, p.options.Interval))
	defer ticker.Stop()
	for {
		if p.options.InUse != nil {
			for _, name := range p.options.InUse() {
				metric, _ := p.Catalog().Metric(name)
				for _, signal := range metric.Signals {
					p.use(signal)
				}
			}
		}
		p.dropIdle()
		p.ticked.Store(time.Now().UnixMilli())
		select {
		case <-ticker.C:
		case <-p.ctx.Done():
			return
		}
	}
}

func (p *Poller) dropIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for signal, s := range p.State().signals {
		if time.Since(time.UnixMilli(s.feed.asked.Load())) > idleAfter {
			s.feed.stop()
			p.edit(func(next *State) {
				delete(next.signals, signal)
				delete(next.Snapshot, signal)
			})
		}
	}
}

// edit publishes a changed copy of the state. The caller holds mu.
func (p *Poller) edit(change func(*State)) {
	next := *p.State()
	next.Snapshot, next.signals = maps.Clone(next.Snapshot), maps.Clone(next.signals)
	change(&next)
	p.state.Store(&next)
}

// State is the samples in memory and the health of their polls. It is immutable.
type State struct {
	// Snapshot has a signal only once each of its sources has answered: with one
	// missing, a lower-ranked source or half a sum could pass for the value.
	Snapshot aggregator.Snapshot
	signals  map[gpu.Signal]signalState
	maxAge   time.Duration
}

type signalState struct {
	feed  *feed
	fault querier.Fault
	// succeeded is the oldest last success among the sources that have series.
	succeeded time.Time
}

// Signals lists the signals in use.
func (s *State) Signals() []gpu.Signal { return slices.Sorted(maps.Keys(s.signals)) }

// Loaded reports whether all the signals can be read.
func (s *State) Loaded(signals ...gpu.Signal) bool {
	for _, signal := range signals {
		if _, ok := s.Snapshot[signal]; !ok {
			return false
		}
	}
	return true
}

// Fault says what is wrong with the backend for any of the signals, if anything is.
func (s *State) Fault(signals ...gpu.Signal) querier.Fault {
	for _, signal := range signals {
		switch state := s.signals[signal]; {
		case state.fault != "":
			return state.fault
		case !state.succeeded.IsZero() && time.Since(state.succeeded) > s.maxAge:
			return querier.Timeout // a query is hanging and has not failed yet
		}
	}
	return ""
}
