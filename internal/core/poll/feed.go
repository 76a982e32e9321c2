package poll

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// feed is one signal in use. Each of its sources has a loop of its own, so one
// that fails or hangs delays no other. The poller's mu guards all but asked.
type feed struct {
	poller *Poller
	signal gpu.Signal
	// asked is when the signal was last wanted, in Unix milliseconds.
	asked      atomic.Int64
	loops      []*loop
	firstFetch *firstFetch
}

// follow makes the loops match the sources. An unchanged source keeps its loop and its samples.
func (f *feed) follow(sources []*dialect.Source) {
	var loops []*loop
	for _, source := range sources {
		i := slices.IndexFunc(f.loops, func(l *loop) bool { return reflect.DeepEqual(l.history.Source(), source) })
		if i < 0 {
			loops = append(loops, f.startLoop(source))
			continue
		}
		loops = append(loops, f.loops[i])
		f.loops = slices.Delete(f.loops, i, i+1)
	}
	f.stop()
	f.loops = loops
}

func (f *feed) startLoop(source *dialect.Source) *loop {
	ctx, stop := context.WithCancel(f.poller.ctx)
	l := &loop{feed: f, stop: stop, started: time.Now(), history: samples.New(source)}
	if f.firstFetch == nil {
		f.firstFetch = &firstFetch{began: l.started, done: make(chan struct{})}
	}
	if ctx.Err() == nil {
		f.poller.running.Go(func() { l.run(ctx) })
	}
	return l
}

func (f *feed) stop() {
	for _, l := range f.loops {
		l.stop()
	}
	f.loops = nil
}

// publishTo writes the signal into a state. It reports whether the first fetch is over.
func (f *feed) publishTo(next *State) (fetched bool) {
	state := signalState{feed: f}
	histories := make([]*samples.History, len(f.loops))
	loaded, allTried := true, true
	for i, l := range f.loops {
		if f.canDoWithout(l) {
			histories[i] = samples.NewUnreadable(l.history.Source(), l.err)
			continue
		}
		histories[i] = l.history
		loaded = loaded && l.hasAnswered()
		allTried = allTried && (l.hasAnswered() || l.err != nil)
		state.fault = cmp.Or(state.fault, querier.FaultOf(l.err))
		if l.history.Len() > 0 && (state.succeeded.IsZero() || l.succeeded.Before(state.succeeded)) {
			state.succeeded = l.succeeded
		}
	}
	if !allTried {
		state.firstFetch = f.firstFetch
	}
	next.signals[f.signal] = state
	delete(next.Snapshot, f.signal)
	if loaded {
		next.Snapshot[f.signal] = histories
	}
	return allTried
}

// endFirstFetch wakes the requests that wait. Call it after their state is published.
func (f *feed) endFirstFetch() {
	if f.firstFetch != nil {
		close(f.firstFetch.done)
		f.firstFetch = nil
	}
}

// patience is how many intervals a name must fail, in a way that may pass, before the signal goes on without it.
const patience = 2

// canDoWithout reports whether a failing source is likely to be a name that nobody here
// uses. Most names are of vendors that a cluster does not have, and must not block the rest.
func (f *feed) canDoWithout(l *loop) bool {
	if l.err == nil || l.history.Len() > 0 {
		return false
	}
	answers := func(other *loop) bool { return other.hasAnswered() && other.err == nil }
	answersWithSeries := func(other *loop) bool { return answers(other) && other.history.Len() > 0 }

	fault := querier.FaultOf(l.err)
	switch {
	case fault == querier.TooLarge, fault == querier.Partial, fault == querier.CutOff:
		return false // these replies had series, or may have had
	case fault == querier.Refused, fault == querier.Unauthorized, l.hasAnswered():
		return slices.ContainsFunc(f.loops, answers)
	default:
		waited := time.Since(l.started) >= patience*f.poller.options.Interval
		return waited && slices.ContainsFunc(f.loops, answersWithSeries)
	}
}

// hasLiveSource reports whether any source has a sample that is young enough to serve.
func (f *feed) hasLiveSource() bool {
	oldest := gpu.At(time.Now().Add(-f.poller.options.Rules.MaxSampleAge))
	return slices.ContainsFunc(f.loops, func(l *loop) bool { return l.history.Newest() > oldest })
}
