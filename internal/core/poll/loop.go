package poll

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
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

	history *samples.History
	// succeeded is when the last good poll began.
	succeeded time.Time
	err       error
	// polls counts the good ones, and lastFull is when the last full one began.
	polls    int
	lastFull time.Time

	// floods are left out of its queries until floodsEnd.
	floods    samples.Floods
	floodsEnd time.Time
}

func (l *loop) hasAnswered() bool { return !l.succeeded.IsZero() }

func (l *loop) run(ctx context.Context) {
	options := l.feed.poller.options
	failures, skipped := 0, 0
	jitter := l.newJitter()
	select {
	case <-l.feed.poller.namesAsked:
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		if l.isAbsent() {
			l.noteAbsence(ctx)
			skipped = probeEvery // so that it is read as soon as it is listed
			sleep(ctx, options.Interval)
			continue
		}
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
			wait = backoff(options, failures, err, jitter)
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

// isAbsent reports whether the backend lists no such name. A source that has series is polled all the same.
func (l *loop) isAbsent() bool {
	source := l.history.Source()
	isDue := l.hasAnswered() && time.Since(l.succeeded) > distrustNamesAfter
	return !isDue && l.history.Len() == 0 && l.feed.poller.lacks(cmp.Or(source.ListedWith, source.Name))
}

// noteAbsence counts as an answer with no series.
func (l *loop) noteAbsence(ctx context.Context) {
	p := l.feed.poller
	p.mu.Lock()
	defer p.mu.Unlock()
	isNews := !l.hasAnswered() || l.err != nil
	if isNews && ctx.Err() == nil {
		l.succeeded = time.Now()
		l.err = nil
		p.publish(p.State().clone(), l.feed)
	}
}

// canSkip is true for a source with no series while another has live ones.
// One that is born with a request is never skipped, because that request may have to wake a workload.
func (l *loop) canSkip() bool {
	if l.history.Source().ListedWith != "" {
		return false
	}
	l.feed.poller.mu.Lock()
	defer l.feed.poller.mu.Unlock()
	return l.hasAnswered() && l.history.Len() == 0 && l.feed.hasLiveSource()
}

// newJitter gives each source random numbers of its own, so that they do not depend on which loop runs first.
func (l *loop) newJitter() *rand.Rand {
	source := crc32.ChecksumIEEE([]byte(l.history.Source().Selector()))
	return rand.New(rand.NewPCG(l.feed.poller.seed, uint64(source)))
}

// backoff starts below the interval, to ride out a blip, and stays well below
// the age limit. The jitter keeps replicas and sources from returning all at once.
func backoff(options Options, failures int, err error, jitter *rand.Rand) time.Duration {
	upTo := func(most time.Duration) time.Duration { return time.Duration(jitter.Int64N(int64(most) + 1)) }
	if failure, ok := errors.AsType[*querier.Error](err); ok && failure.RetryAfter > 0 {
		return failure.RetryAfter + upTo(options.Interval/2)
	}
	doubled := options.Interval << min(failures, 8) / 4
	longest := max(options.Interval, options.Rules.MaxSampleAge/4)
	wait := min(doubled, longest)
	return wait - upTo(wait/2)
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
	if err == nil && l.isFullRead() {
		l.lastFull = began
	}
	l.err = err
	if err == nil {
		l.history = next
		l.succeeded = began
		l.polls++
	}
	p.publish(p.State().clone(), l.feed)
	if p.options.Observe != nil {
		p.options.Observe(Poll{Source: l.history.Source(), Took: time.Since(began), Dropped: dropped, Err: err})
	}
	return err
}

// fetch starts again if a flood was what made the poll fail.
func (l *loop) fetch(ctx context.Context, now time.Time) (next *samples.History, dropped int, err error) {
	if now.After(l.floodsEnd) {
		l.floods = nil
	}
	for range floodRounds {
		update := l.history.Update(l.feed.poller.options.Rules)
		samples.KeepOut(update, l.floods)
		err = l.read(ctx, update, now)
		foundFlood := l.noteFloods(samples.FloodsIn(update), now)
		if err == nil {
			next, dropped = update.Finish(gpu.At(time.Now()))
			return next, dropped, nil
		}
		if !foundFlood {
			break
		}
	}
	return nil, 0, err
}

func (l *loop) noteFloods(floods samples.Floods, now time.Time) (anyNew bool) {
	if len(floods) == len(l.floods) {
		return false
	}
	if len(l.floods) == 0 {
		l.floodsEnd = now.Add(floodBan)
	}
	for who := range floods {
		if _, known := l.floods[who]; !known {
			klog.InfoS("Leaving out a flood of series", "series", l.history.Source().Name, "namespace", who.Namespace, "pod", who.Name)
		}
	}
	l.floods = floods
	return true
}

// A short read goes back to the oldest sample that some series still waits for. Every
// fullReadEvery-th poll, and the first after a failure, reads all that is young enough to serve, for samples that came out of order.
const (
	fullReadEvery = 4
	shortMargin   = 2 * time.Second
)

func (l *loop) isFullRead() bool { return l.err != nil || l.polls%fullReadEvery == 0 }

// span is how far back a poll reads.
func (l *loop) span(now time.Time) time.Duration {
	rules := l.feed.poller.options.Rules
	if l.isFullRead() {
		return min(now.Sub(l.lastFull), rules.MaxWindow) + rules.MaxSampleAge
	}
	sinceLast := min(now.Sub(l.succeeded), rules.MaxWindow)
	longest := sinceLast + rules.MaxSampleAge
	behind, hasSeries := samples.FurthestBehind(l.history, gpu.At(now).Add(-longest))
	if !hasSeries {
		return longest
	}
	// If all samples come 60 s late, only the first shows it. If the backend's clock is 20 s ahead, only the second does.
	byOurClock := gpu.At(now).Sub(behind)
	byItsClock := l.history.Newest().Sub(behind) + sinceLast
	return min(longest, max(byOurClock, byItsClock)+shortMargin)
}

func (l *loop) read(ctx context.Context, update *samples.Update, now time.Time) error {
	p := l.feed.poller
	span := l.span(now)
	add := func(s *querier.Series) { update.Add(s.ID(), s.Labels, s.Samples, gpu.At(time.Now())) }
	for _, selector := range selectorsWithout(l.history.Source(), l.floods) {
		if err := p.setup.Load().Backend.Range(ctx, selector, span, add); err != nil {
			return err
		}
	}
	return nil
}
