package turns

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowTenantsWaitOnlyForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := New[int](Limits{Each: 1, Waiting: 1, Quick: 2, Slow: 1, SlowAfter: time.Second})
		var running sync.WaitGroup
		startSlowWork := func() {
			for tenant := range 2 {
				running.Go(func() { _ = turns.Run(t.Context(), tenant, func() { time.Sleep(time.Minute) }) })
			}
			synctest.Wait()
		}
		waitOfAnother := func() time.Duration {
			start := time.Now()
			if err := turns.Run(t.Context(), 9, func() {}); err != nil {
				t.Error(err)
			}
			return time.Since(start)
		}

		start := time.Now()
		startSlowWork()
		startSlowWork()
		if err := turns.Run(t.Context(), 0, func() {}); !errors.Is(err, ErrBusy) {
			t.Errorf("a tenant's third piece of work: got %v", err)
		}
		if waited := waitOfAnother(); waited != time.Second {
			t.Errorf("waited %s, want only until the others prove slow", waited)
		}
		time.Sleep(time.Minute)
		if waited := waitOfAnother(); waited != 0 {
			t.Errorf("waited %s for tenants that are known to be slow", waited)
		}
		running.Wait()
		if took := time.Since(start); took != 3*time.Minute {
			t.Errorf("took %s, want the second pieces one after the other", took)
		}
		if err := turns.Run(t.Context(), 0, func() {}); err != nil || turns.isSlow(0) {
			t.Errorf("quick work left its tenant slow, with %v", err)
		}
	})
}
