// Package turns limits how much work runs at once, so that one tenant's slow work does not hold up the others.
//
// A plain limit fails at that, since slow work ends up with all the slots. Here, work that proves slow
// gives its slot back and runs on. Its tenant's next work waits for the slots that are kept for slow tenants.
package turns

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

// Limits say how much work may run at once.
type Limits struct {
	// Each is for one tenant, and Waiting is how much more of its work may wait.
	Each, Waiting int
	// Quick is for all the quick tenants together, and Slow for all the slow ones.
	Quick, Slow int
	// SlowAfter is how long a piece of work must run to make its tenant slow. One that ends sooner makes it quick again.
	SlowAfter time.Duration
}

// ErrBusy means that the work did not get a turn, and has not run.
var ErrBusy = errors.New("earlier work has all the turns")

// idleMemory is how long a tenant with no work stays slow.
const idleMemory = 10 * time.Minute

// Turns hands out turns. It is safe for concurrent use.
type Turns[Tenant comparable] struct {
	limits      Limits
	quick, slow slots

	mu      sync.Mutex
	tenants map[Tenant]*account
	swept   time.Time
}

// account is one tenant's. The lock guards all but own.
type account struct {
	own slots
	// admitted counts the work that runs or waits.
	admitted int
	isSlow   bool
	lastLeft time.Time
}

// New returns turns that are all free.
func New[Tenant comparable](limits Limits) *Turns[Tenant] {
	return &Turns[Tenant]{limits: limits, quick: make(slots, limits.Quick), slow: make(slots, limits.Slow), tenants: map[Tenant]*account{}}
}

// Run waits for a turn until ctx ends, and then does the work. Its only error is ErrBusy.
func (t *Turns[Tenant]) Run(ctx context.Context, tenant Tenant, work func()) error {
	a, isAdmitted := t.admit(tenant)
	if !isAdmitted {
		return ErrBusy
	}
	defer t.leave(a)
	if !a.own.take(ctx) {
		return ErrBusy
	}
	defer a.own.giveBack()

	shared := t.quick
	if t.isSlow(tenant) {
		shared = t.slow
	}
	if !shared.take(ctx) {
		return ErrBusy
	}
	giveBack := sync.OnceFunc(shared.giveBack)
	defer giveBack()

	provesSlow := time.AfterFunc(t.limits.SlowAfter, func() {
		t.setSlow(a, true)
		if shared == t.quick {
			giveBack()
		}
	})
	work()
	if wasQuick := provesSlow.Stop(); wasQuick {
		t.setSlow(a, false)
	}
	return nil
}

// isSlow reports whether a tenant's latest work has been slow.
func (t *Turns[Tenant]) isSlow(tenant Tenant) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.tenants[tenant]
	return a != nil && a.isSlow
}

func (t *Turns[Tenant]) setSlow(a *account, isSlow bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a.isSlow = isSlow
}

func (t *Turns[Tenant]) admit(tenant Tenant) (a *account, isAdmitted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.swept) > time.Minute {
		t.swept = time.Now()
		maps.DeleteFunc(t.tenants, func(_ Tenant, a *account) bool { return a.admitted == 0 && time.Since(a.lastLeft) > idleMemory })
	}
	a = t.tenants[tenant]
	if a == nil {
		a = &account{own: make(slots, t.limits.Each)}
		t.tenants[tenant] = a
	}
	if a.admitted-t.limits.Each >= t.limits.Waiting {
		return nil, false
	}
	a.admitted++
	return a, true
}

func (t *Turns[Tenant]) leave(a *account) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a.admitted--
	a.lastLeft = time.Now()
}

// slots are taken in the order of asking.
type slots chan struct{}

func (s slots) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s slots) giveBack() { <-s }
