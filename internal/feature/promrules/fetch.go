package promrules

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/turns"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// answerWait bounds how long a request waits. The HPA controller has five workers for the
// whole cluster. A slower query goes on, and the HPA's next request gets its result.
const answerWait = 5 * time.Second

// fetcher reads results from one backend, and shares them within a lane.
type fetcher struct {
	backend promql.Backend
	turns   *turns.Turns[lane]
	results *results

	mu         sync.Mutex
	quietUntil map[lane]time.Time
	// loggedAt is by the rule's ID. askers are by the hash of a query for a whole namespace.
	loggedAt map[string]time.Time
	askers   map[uint64]*askers
}

func newFetcher(backend promql.Backend) *fetcher {
	return &fetcher{
		backend:    backend,
		turns:      turns.New[lane](queryLimits),
		results:    newResults(),
		quietUntil: map[lane]time.Time{},
		loggedAt:   map[string]time.Time{},
		askers:     map[uint64]*askers{},
	}
}

var errSlow = errors.New("the query has no result yet")

// fetch returns the result of a query, waiting for it at most that long.
func (f *fetcher) fetch(ctx context.Context, in lane, b *binding, query string, wait time.Duration) (*result, error) {
	found := f.results.find(resultKey{in, query, b.objectLabel}, func() (*result, error) {
		return f.evaluate(context.WithoutCancel(ctx), in, b, query)
	})
	// The HPA controller's workers are shared too, so none waits again for a query that has already outlasted a request.
	select {
	case <-found.done:
	case <-time.After(min(wait, time.Until(found.began.Add(answerWait)))):
	case <-ctx.Done():
	}
	select {
	case <-found.done:
		return found.result, found.err
	default:
		return nil, errSlow
	}
}

// evaluate never returns a nil result.
func (f *fetcher) evaluate(ctx context.Context, in lane, b *binding, query string) (*result, error) {
	r := &result{query: query, at: time.Now(), byObject: map[string][]promql.Row{}}
	rows, err := f.ask(ctx, in, query)
	if err != nil {
		f.logFailure(b.rule, query, err)
		return r, err
	}
	r.rows = rows
	for _, row := range rows {
		object := row.Labels[b.objectLabel]
		r.byObject[object] = append(r.byObject[object], row)
	}
	return r, nil
}

// askers records who wants a part of one namespace's result. With a single HPA, the whole would be more work, not less.
type askers struct {
	// lastHash is that of the last query for a part.
	lastHash  uint64
	lastAsked time.Time
	// shareUntil is set when two differ, and avoidUntil when the whole fails.
	shareUntil, avoidUntil time.Time
}

const (
	askerMemory = time.Minute
	avoidFor    = 10 * time.Minute
	// wholeWait leaves time to ask for the part instead.
	wholeWait = 2 * time.Second
)

var seed = maphash.MakeSeed()

// fetchShared returns a result that covers the query for a part of a namespace. It may be that of the whole.
func (f *fetcher) fetchShared(ctx context.Context, in lane, b *binding, part, whole string) (*result, error) {
	if !f.isWorthSharing(part, whole) {
		return f.fetch(ctx, in, b, part, answerWait)
	}
	found, err := f.fetch(ctx, in, b, whole, wholeWait)
	if err == nil || ctx.Err() != nil {
		return found, err
	}
	// Another workload's series may be at fault, and that must not cost this one its value.
	if errors.Is(err, errSlow) || isOwnFault(querier.FaultOf(err)) {
		f.avoid(whole)
	}
	return f.fetch(ctx, in, b, part, answerWait-wholeWait)
}

func (f *fetcher) isWorthSharing(part, whole string) bool {
	now, asker := time.Now(), maphash.String(seed, part)
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.askersOf(whole)
	if a.lastHash != asker && now.Sub(a.lastAsked) < askerMemory {
		a.shareUntil = now.Add(askerMemory)
	}
	a.lastHash, a.lastAsked = asker, now
	return now.Before(a.shareUntil) && now.After(a.avoidUntil)
}

func (f *fetcher) avoid(whole string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.askersOf(whole).avoidUntil = time.Now().Add(avoidFor)
}

// askersOf is called with mu held.
func (f *fetcher) askersOf(whole string) *askers {
	key := maphash.String(seed, whole)
	if f.askers[key] == nil {
		f.askers[key] = &askers{}
	}
	return f.askers[key]
}

func (f *fetcher) forgetOld() {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.askers, func(_ uint64, a *askers) bool { return time.Since(a.lastAsked) > askerMemory })
	maps.DeleteFunc(f.quietUntil, func(_ lane, until time.Time) bool { return time.Now().After(until) })
}
