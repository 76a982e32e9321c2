package poller

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// probeEvery is how many intervals pass between looks at a source that has no series.
const probeEvery = 4

// loop polls one source. Only its own goroutine changes it, and holds the poller's mu to do so.
type loop struct {
	feed    *feed
	stop    context.CancelFunc
	started time.Time

	history *history.History
	// succeeded is when the last good poll began.
	succeeded time.Time
	err       error
}

func (l *loop) hasAnswered() bool { return !l.succeeded.IsZero() }

func (l *loop) run(ctx context.Context) {
	options := l.feed.poller.options
	failures, skipped := 0, 0
	for ctx.Err() == nil {
		if failures == 0 && skipped < probeEvery-1 && l.canSkip() {
			skipped++
			sleep(ctx, options.Interval)
			continue
		}
		skipped = 0
		began := time.Now()
		err := l.poll(ctx)
		wait := options.Interval - time.Since(began)
		if err == nil {
			failures = 0
		} else {
			failures++
			wait = backoff(options, failures, err)
		}
		// A backend that needs the whole interval to answer still gets a pause.
		sleep(ctx, max(wait, options.Interval/10))
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// canSkip is true for a source with no series while another has live ones.
func (l *loop) canSkip() bool {
	l.feed.poller.mu.Lock()
	defer l.feed.poller.mu.Unlock()
	return l.hasAnswered() && l.history.Len() == 0 && l.feed.hasLiveSource()
}

// backoff starts below the interval, to ride out a blip, and stays well below
// the age limit. The jitter keeps replicas and sources from returning all at once.
func backoff(options Options, failures int, err error) time.Duration {
	if failure, ok := errors.AsType[*querier.Error](err); ok && failure.RetryAfter > 0 {
		return failure.RetryAfter + rand.N(options.Interval/2+1)
	}
	doubled := options.Interval << min(failures, 8) / 4
	longest := max(options.Interval, options.Rules.MaxSampleAge/4)
	wait := min(doubled, longest)
	return wait - rand.N(wait/2+1)
}

func (l *loop) poll(ctx context.Context) error {
	p := l.feed.poller
	slots := p.slots
	if tried := l.hasAnswered() || l.err != nil; tried && l.history.Len() == 0 {
		slots = p.probeSlots
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return ctx.Err()
	}

	began := time.Now()
	next, dropped, err := l.fetch(ctx, began)

	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil { // a reload may have replaced this loop
		return ctx.Err()
	}
	l.err = err
	if err == nil {
		l.history = next
		l.succeeded = began
	}
	p.publish(p.State().clone(), l.feed)
	if p.options.Observe != nil {
		p.options.Observe(Poll{Source: l.history.Source(), Took: time.Since(began), Dropped: dropped, Err: err})
	}
	return err
}

// fetch reads what is new, and again any sample that is still young enough to serve, however late it arrived.
func (l *loop) fetch(ctx context.Context, now time.Time) (next *history.History, dropped int, err error) {
	p := l.feed.poller
	rules := p.options.Rules
	span := min(now.Sub(l.succeeded), rules.MaxWindow) + rules.MaxSampleAge
	update := l.history.Update(rules)
	err = p.setup.Load().Backend.Range(ctx, l.history.Source().Selector(), span, func(s *querier.Series) {
		update.Add(s.ID(), s.Labels, s.Samples, gpu.At(time.Now()))
	})
	if err != nil {
		return nil, 0, err
	}
	next, dropped = update.Finish(gpu.At(time.Now()))
	return next, dropped, nil
}
