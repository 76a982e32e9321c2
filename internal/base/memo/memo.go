// Package memo lets callers that need the same answer share one piece of work.
package memo

import (
	"context"
	"sync"
	"time"
)

// Cache keeps each answer, or error, for a fixed time after its work ends. It is safe for concurrent use.
type Cache[Key comparable, Answer any] struct {
	keep time.Duration
	// Weigh and MaxWeight, if set, bound what is kept. An answer that does not fit goes only to those who wait for it.
	Weigh     func(Answer) int
	MaxWeight int

	mu      sync.Mutex
	entries map[Key]*entry[Answer]
	weight  int
}

type entry[Answer any] struct {
	// done is closed once the other fields are set.
	done   chan struct{}
	answer Answer
	err    error
}

// New returns an empty cache.
func New[Key comparable, Answer any](keep time.Duration) *Cache[Key, Answer] {
	return &Cache[Key, Answer]{keep: keep, entries: map[Key]*entry[Answer]{}}
}

// Get returns the kept answer, or waits for it until ctx ends. The work goes on after that,
// because the next caller will want it. So work must end by itself.
func (c *Cache[Key, Answer]) Get(ctx context.Context, key Key, work func(context.Context) (Answer, error)) (Answer, error) {
	e := c.find(ctx, key, work)
	select {
	case <-e.done:
	case <-ctx.Done():
	}
	select {
	case <-e.done: // an answer that is there is given, even to a caller that cannot wait
		return e.answer, e.err
	default:
		var none Answer
		return none, ctx.Err()
	}
}

func (c *Cache[Key, Answer]) find(ctx context.Context, key Key, work func(context.Context) (Answer, error)) *entry[Answer] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		return e
	}
	e := &entry[Answer]{done: make(chan struct{})}
	c.entries[key] = e
	go func() {
		e.answer, e.err = work(context.WithoutCancel(ctx))
		c.keepForAWhile(key, e.answer)
		close(e.done)
	}()
	return e
}

func (c *Cache[Key, Answer]) keepForAWhile(key Key, answer Answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	weight := 0
	if c.Weigh != nil {
		weight = c.Weigh(answer)
	}
	if c.weight+weight > c.MaxWeight {
		delete(c.entries, key)
		return
	}
	c.weight += weight
	time.AfterFunc(c.keep, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.weight -= weight
		delete(c.entries, key)
	})
}
