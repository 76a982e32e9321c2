package cluster

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// A quiet watch and a broken one look the same, and client-go reports no error
// when a load balancer closes the connection. So a feed that must be current asks
// the API server to end each watch after a few seconds. A watch that ends on time
// shows that the server was there, and had nothing more to tell.
const (
	// watchTerm is how long such a watch runs. After a break, a shorter one brings the evidence sooner.
	watchTerm   = 5 * time.Second
	catchUpTerm = time.Second
	// watchGrace is how much longer than its term a watch may take.
	watchGrace = 5 * time.Second
)

// evidence is what shows that a feed is current. It is safe for concurrent use.
type evidence struct {
	mu sync.Mutex
	// confirmed is when the feed last had every change.
	confirmed time.Time
	// broken is set if a list or a watch has failed since.
	broken bool
	// wasCurrent is set once the feed has been current.
	wasCurrent bool
}

func (e *evidence) confirm(at time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.confirmed = at
	e.broken = false
	e.wasCurrent = e.wasCurrent || e.holds()
}

func (e *evidence) refute() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.broken = true
}

// holds is called with mu held.
func (e *evidence) holds() bool {
	return !e.broken && time.Since(e.confirmed) < watchTerm+watchGrace
}

func (e *evidence) current() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.holds()
}

func (e *evidence) everCurrent() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.wasCurrent
}

func (e *evidence) lastConfirmed() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.confirmed
}

// nextTerm is the full term only if the evidence is new enough to last through it.
func (e *evidence) nextTerm() time.Duration {
	if e.current() && time.Since(e.lastConfirmed()) < watchGrace/2 {
		return watchTerm
	}
	return catchUpTerm
}

type watchFunc func(context.Context, metav1.ListOptions) (watch.Interface, error)

// watch opens a watch for one term. How it ends confirms or refutes that the feed is current.
func (e *evidence) watch(ctx context.Context, open watchFunc, options metav1.ListOptions) (watch.Interface, error) {
	term := e.nextTerm()
	options.TimeoutSeconds = new(int64(term.Seconds()))
	ctx, cancel := context.WithTimeout(ctx, term+watchGrace)
	began := time.Now()
	events, err := open(ctx, options)
	if err != nil {
		cancel()
		e.refute()
		return nil, err
	}

	// On a closed connection, client-go returns an empty watch of another type.
	_, answered := events.(*watch.StreamWatcher)
	recordEnd := func() {
		defer cancel()
		onTime := time.Since(began) >= term && ctx.Err() == nil
		if answered && onTime {
			e.confirm(time.Now())
		} else {
			e.refute()
		}
	}
	return &observedWatch{Interface: events, stopped: sync.OnceFunc(recordEnd)}, nil
}

// observedWatch tells when it is stopped. The reflector does that after it has stored the last event.
type observedWatch struct {
	watch.Interface
	stopped func()
}

func (w *observedWatch) Stop() {
	w.Interface.Stop()
	w.stopped()
}
