package forecast

import (
	"sync"
	"time"

	"k8s.io/client-go/util/flowcontrol"
)

const (
	// readPause spreads the reads. Azure Monitor allows 30,000 hours of range in 30 s, which is 56 histories
	// for all replicas of the adapter together. One replica reads 15 in that time, after a first readBurst.
	readPause = 2 * time.Second
	readBurst = 4
	// readsAtOnce bounds the memory that the replies take.
	readsAtOnce = 2
)

// queue gives out turns to read a history. Each namespace has one place in it, so one with many HPAs delays only itself.
type queue struct {
	pace  flowcontrol.RateLimiter
	slots chan struct{}

	mu     sync.Mutex
	places map[string]*place
}

type place struct {
	taken chan struct{}
	// wanted counts the read that has it and those that wait.
	wanted int
}

func newQueue() *queue {
	return &queue{
		pace:   flowcontrol.NewTokenBucketRateLimiter(float32(1/readPause.Seconds()), readBurst),
		slots:  make(chan struct{}, readsAtOnce),
		places: map[string]*place{},
	}
}

// enter waits for a turn.
func (q *queue) enter(namespace string) (leave func()) {
	own := q.want(namespace, 1)
	own.taken <- struct{}{}
	q.slots <- struct{}{}
	q.pace.Accept()
	return func() {
		<-q.slots
		<-own.taken
		q.want(namespace, -1)
	}
}

// want changes how many reads want a namespace's place. It forgets a place that none wants.
func (q *queue) want(namespace string, change int) *place {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.places[namespace] == nil {
		q.places[namespace] = &place{taken: make(chan struct{}, 1)}
	}
	p := q.places[namespace]
	p.wanted += change
	if p.wanted == 0 {
		delete(q.places, namespace)
	}
	return p
}
