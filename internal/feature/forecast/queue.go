package forecast

import (
	"context"
	"math"
	"time"

	"k8s.io/client-go/util/flowcontrol"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/turns"
)

const (
	// readPause spreads the reads. Azure Monitor allows 30,000 hours of range in 30 s, which is 56 histories
	// for all replicas of the adapter together. One replica reads 15 in that time, after a first readBurst.
	readPause = 2 * time.Second
	readBurst = 4
)

// readLimits bound the memory that the replies take. SlowAfter leaves room for the wait that readPause adds.
var readLimits = turns.Limits{Each: 1, Waiting: math.MaxInt, Quick: 2, Slow: 2, SlowAfter: 5 * readPause}

// queue gives out turns to read a history. A namespace with many HPAs or slow reads does not hold up the others.
type queue struct {
	pace  flowcontrol.RateLimiter
	turns *turns.Turns[string]
}

func newQueue() *queue {
	return &queue{
		pace:  flowcontrol.NewTokenBucketRateLimiter(float32(1/readPause.Seconds()), readBurst),
		turns: turns.New[string](readLimits),
	}
}

// run waits for a turn, however long that takes, and then reads.
func (q *queue) run(namespace string, read func()) {
	// With no deadline and no limit on waiting, the turn always comes.
	_ = q.turns.Run(context.Background(), namespace, func() {
		q.pace.Accept()
		read()
	})
}
