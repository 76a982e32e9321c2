package promrules

import (
	"errors"
	"sync"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
)

const (
	// resultLife is how long after its end a query is not sent again.
	resultLife = 10 * time.Second
	// slowResultLife is how long the result of a slow query is served. An HPA asks every 15 s and cannot
	// wait for such a query. So each request gets the last result, and starts the query for the next request.
	slowResultLife = 45 * time.Second
	// slowQuery is the shortest time for which a request may wait in vain.
	slowQuery = answerWait - wholeWait

	// The kept results may take maxBytes in all, and a namespace's maxNamespaceBytes.
	// However much the others keep, a namespace has room for assuredBytes, or about 2,000 rows.
	maxBytes          = 32 << 20
	maxNamespaceBytes = 16 << 20
	assuredBytes      = 1 << 20
)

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

type resultKey struct {
	lane               lane
	query, objectLabel string
}

// run is one sending of a query.
type run struct {
	began time.Time
	// done is closed once the rest is set.
	done   chan struct{}
	result *result
	err    error
	ended  time.Time
	bytes  int
}

// results has the queries that are under way, and the last run of each. It is safe for concurrent use.
type results struct {
	mu            sync.Mutex
	running, kept map[resultKey]*run
	bytes         int
	bytesOf       map[string]int
}

func newResults() *results {
	return &results{running: map[resultKey]*run{}, kept: map[resultKey]*run{}, bytesOf: map[string]int{}}
}

// find returns the run that is to answer a request. It starts a new one if that is due. The query must end by itself.
func (c *results) find(key resultKey, query func() (*result, error)) *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := c.kept[key]
	isFresh := kept != nil && time.Since(kept.ended) < resultLife
	if !isFresh && c.running[key] == nil {
		next := &run{began: time.Now(), done: make(chan struct{})}
		c.running[key] = next
		go c.complete(key, next, query)
	}
	if kept != nil {
		return kept
	}
	return c.running[key]
}

func (c *results) complete(key resultKey, r *run, query func() (*result, error)) {
	defer close(r.done)
	r.result, r.err = query()
	r.ended, r.bytes = time.Now(), r.result.bytes()
	life := resultLife
	if r.err == nil && r.ended.Sub(r.began) >= slowQuery {
		life = slowResultLife
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.running, key)
	if errors.Is(r.err, errSlow) {
		return // it was never sent, so the last result stands
	}
	c.drop(key)
	if !c.hasRoom(key.lane.namespace, r.bytes) {
		return // it goes only to those who wait for it
	}
	c.kept[key] = r
	c.count(key.lane.namespace, r.bytes)
	ended := r.ended // the timer must not hold on to a result that has been replaced
	time.AfterFunc(life, func() { c.expire(key, ended) })
}

func (c *results) expire(key resultKey, ended time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept := c.kept[key]; kept != nil && kept.ended.Equal(ended) {
		c.drop(key)
	}
}

// hasRoom, drop and count are called with mu held.
func (c *results) hasRoom(namespace string, bytes int) bool {
	own := c.bytesOf[namespace] + bytes
	return own <= assuredBytes || own <= maxNamespaceBytes && c.bytes+bytes <= maxBytes
}

func (c *results) drop(key resultKey) {
	if kept := c.kept[key]; kept != nil {
		delete(c.kept, key)
		c.count(key.lane.namespace, -kept.bytes)
	}
}

func (c *results) count(namespace string, bytes int) {
	c.bytes += bytes
	c.bytesOf[namespace] += bytes
	if c.bytesOf[namespace] == 0 {
		delete(c.bytesOf, namespace)
	}
}
