package promrules

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/memo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

const (
	// resultLife is the most that a value lags behind a query of its own.
	resultLife = 10 * time.Second
	// answerWait bounds how long a request waits. The HPA controller has five workers for the
	// whole cluster. A slower query goes on, and the HPA's next request gets its result.
	answerWait = 5 * time.Second
	// slotsPerRule keeps a slow rule from filling the 20 query slots of Prometheus.
	slotsPerRule   = 4
	maxResultBytes = 32 << 20
)

// fetcher reads results from one backend, and shares them.
type fetcher struct {
	backend promql.Backend
	results *memo.Cache[resultKey, *result]

	mu sync.Mutex
	// lanes are by the rule's ID. askers are by the hash of a query for a whole namespace.
	lanes  map[string]*lane
	askers map[uint64]*askers
}

type resultKey struct{ query, objectLabel string }

// result is immutable.
type result struct {
	query string
	at    time.Time
	rows  []promql.Row
	// byObject has the rows for each value of the object's label.
	byObject map[string][]promql.Row
}

func (r *result) bytes() int {
	const perEntry = 100
	size := perEntry + len(r.query)
	for _, row := range r.rows {
		size += 4 * perEntry
		for name, value := range row.Labels {
			size += perEntry + len(name) + len(value)
		}
	}
	return size
}

func newFetcher(backend promql.Backend) *fetcher {
	results := memo.New[resultKey, *result](resultLife)
	results.Weigh, results.MaxWeight = (*result).bytes, maxResultBytes
	return &fetcher{backend: backend, results: results, lanes: map[string]*lane{}, askers: map[uint64]*askers{}}
}

var errSlow = errors.New("the query has no result yet")

// fetch returns the result of a query, waiting for it at most that long.
func (f *fetcher) fetch(ctx context.Context, b *binding, query string, wait time.Duration) (*result, error) {
	lane := f.laneOf(b.rule)
	if lane.isStuck() {
		wait = 0
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	found, err := f.results.Get(ctx, resultKey{query, b.objectLabel}, func(ctx context.Context) (*result, error) {
		r := &result{query: query, at: time.Now(), byObject: map[string][]promql.Row{}}
		err := lane.run(func() (err error) {
			r.rows, err = promql.Instant(ctx, f.backend, query)
			return err
		})
		for _, row := range r.rows {
			object := row.Labels[b.objectLabel]
			r.byObject[object] = append(r.byObject[object], row)
		}
		lane.log(b.rule, query, err)
		return r, err
	})
	if found == nil { // the wait has ended first
		return nil, errSlow
	}
	return found, err
}

// lane holds one rule's queries to a few at a time.
type lane struct {
	slots chan struct{}
	// overdue counts the running queries that no request waits for any longer.
	overdue  atomic.Int32
	loggedAt atomic.Int64
}

func (f *fetcher) laneOf(rule *Rule) *lane {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lanes[rule.ID] == nil {
		f.lanes[rule.ID] = &lane{slots: make(chan struct{}, slotsPerRule)}
	}
	return f.lanes[rule.ID]
}

func (l *lane) isStuck() bool { return l.overdue.Load() >= slotsPerRule }

func (l *lane) run(query func() error) error {
	if l.isStuck() {
		return errSlow
	}
	select {
	case l.slots <- struct{}{}:
	case <-time.After(answerWait):
		return errSlow
	}
	timer := time.AfterFunc(answerWait, func() { l.overdue.Add(1) })
	err := query()
	if !timer.Stop() {
		l.overdue.Add(-1)
	}
	<-l.slots
	return err
}

// log writes one line a minute at most, since in an outage every query fails in the same words.
func (l *lane) log(rule *Rule, query string, err error) {
	now := time.Now().Unix()
	if err != nil && now-l.loggedAt.Load() >= 60 {
		l.loggedAt.Store(now)
		klog.ErrorS(err, "A rule's query failed", "rule", rule.place(), "query", query[:min(len(query), 1000)])
	}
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
func (f *fetcher) fetchShared(ctx context.Context, b *binding, part, whole string) (*result, error) {
	if !f.isWorthSharing(part, whole) {
		return f.fetch(ctx, b, part, answerWait)
	}
	found, err := f.fetch(ctx, b, whole, wholeWait)
	if err == nil || ctx.Err() != nil {
		return found, err
	}
	// Another workload's series may be at fault, and that must not cost this one its value.
	if errors.Is(err, errSlow) || isOwnFault(querier.FaultOf(err)) {
		f.avoid(whole)
	}
	return f.fetch(ctx, b, part, answerWait-wholeWait)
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

func (f *fetcher) forgetOldAskers() {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.askers, func(_ uint64, a *askers) bool { return time.Since(a.lastAsked) > askerMemory })
}
