package poller

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// probeEvery is how many intervals pass between looks at a source that has no series.
const probeEvery = 4

// feed is one signal in use. Each of its sources has a loop of its own, so one
// that fails or hangs delays no other.
type feed struct {
	poller  *Poller
	signal  gpu.Signal
	started time.Time
	asked   atomic.Int64
	// firstAnswer is closed once the signal is loaded or a query has failed.
	firstAnswer chan struct{}
	loops       []*loop
}

type loop struct {
	stop    context.CancelFunc
	history *aggregator.History
	// succeeded is when the last good poll began.
	succeeded time.Time
	err       error
}

func (l *loop) absent() bool { return !l.succeeded.IsZero() && l.history.Len() == 0 }

func (f *feed) answered() bool {
	select {
	case <-f.firstAnswer:
		return true
	default:
		return false
	}
}

// follow makes the loops match sources. The caller holds the poller's mu.
func (f *feed) follow(sources []*dialect.Source) {
	var loops []*loop
	for _, source := range sources {
		if i := slices.IndexFunc(f.loops, func(l *loop) bool { return reflect.DeepEqual(l.history.Source(), source) }); i >= 0 {
			loops = append(loops, f.loops[i])
			f.loops = slices.Delete(f.loops, i, i+1)
			continue
		}
		ctx, stop := context.WithCancel(f.poller.ctx)
		l := &loop{stop: stop, history: aggregator.NewHistory(source)}
		loops = append(loops, l)
		if ctx.Err() == nil {
			f.poller.running.Go(func() { f.run(ctx, l) })
		}
	}
	f.stop()
	f.loops = loops
	f.publish()
}

func (f *feed) stop() {
	for _, l := range f.loops {
		l.stop()
	}
}

// publish is called with the poller's mu held.
func (f *feed) publish() {
	state, loaded := signalState{feed: f}, true
	histories := make([]*aggregator.History, len(f.loops))
	for i, l := range f.loops {
		histories[i], loaded = l.history, loaded && !l.succeeded.IsZero()
		state.fault = cmp.Or(state.fault, querier.FaultOf(l.err))
		if l.history.Len() > 0 && (state.succeeded.IsZero() || l.succeeded.Before(state.succeeded)) {
			state.succeeded = l.succeeded
		}
	}
	f.poller.edit(func(next *State) {
		if next.signals[f.signal] = state; loaded {
			next.Snapshot[f.signal] = histories
		}
	})
	if (loaded || state.fault != "") && !f.answered() {
		close(f.firstAnswer)
	}
}

func (f *feed) run(ctx context.Context, l *loop) {
	options := f.poller.options
	for failures, skipped := 0, 0; ctx.Err() == nil; {
		wait := options.Interval
		if failures == 0 && skipped < probeEvery-1 && f.canSkip(l) {
			skipped++
		} else {
			began := time.Now()
			err := f.poll(ctx, l)
			if skipped, wait = 0, wait-time.Since(began); err == nil {
				failures = 0
			} else {
				failures++
				wait = backoff(options, failures, err)
			}
		}
		select {
		// A backend that needs the whole interval to answer still gets a pause.
		case <-time.After(max(wait, options.Interval/10)):
		case <-ctx.Done():
		}
	}
}

// canSkip is true for a source with no series while another has live ones.
func (f *feed) canSkip(l *loop) bool {
	f.poller.mu.Lock()
	defer f.poller.mu.Unlock()
	live := gpu.At(time.Now().Add(-f.poller.options.Rules.MaxSampleAge))
	return l.absent() && slices.ContainsFunc(f.loops, func(other *loop) bool { return other.history.Newest() > live })
}

// backoff starts below the interval, to ride out a blip, and stays well below
// the age limit. The jitter keeps replicas and sources from returning all at once.
func backoff(options Options, failures int, err error) time.Duration {
	wait := min(options.Interval<<min(failures, 8)/4, max(options.Interval, options.Rules.MaxSampleAge/4))
	wait -= rand.N(wait/2 + 1)
	if failure, ok := errors.AsType[*querier.Error](err); ok && failure.RetryAfter > 0 {
		return failure.RetryAfter + rand.N(options.Interval/2+1)
	}
	return wait
}

// poll reads the loop's fields without the lock, since only it writes them.
func (f *feed) poll(ctx context.Context, l *loop) error {
	p, slots := f.poller, f.poller.slots
	if l.absent() {
		slots = p.probeSlots
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Any sample that is still young enough to serve is read again, however late it arrived.
	began, rules, source := time.Now(), p.options.Rules, l.history.Source()
	span := min(began.Sub(l.succeeded), rules.MaxWindow) + rules.MaxSampleAge
	update := l.history.Update(rules)
	err := p.setup.Load().Backend.Range(ctx, source.Selector(), span, func(s *querier.Series) {
		update.Add(s.ID(), s.Labels, s.Samples, gpu.At(time.Now()))
	})
	history, succeeded, dropped := l.history, l.succeeded, 0
	if err == nil {
		history, dropped = update.Finish(gpu.At(time.Now()))
		succeeded = began
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	l.history, l.succeeded, l.err = history, succeeded, err
	f.publish()
	if p.options.Observe != nil {
		p.options.Observe(Poll{Source: source, Took: time.Since(began), Dropped: dropped, Err: err})
	}
	return err
}
