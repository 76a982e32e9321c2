package memo

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersShareWorkThatOutlivesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		work := func(context.Context) (int32, error) {
			time.Sleep(time.Second) // on the fake clock
			return runs.Add(1), nil
		}
		cache := New[string, int32](time.Minute)
		hasty, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := cache.Get(hasty, "a", work); err == nil {
			t.Error("a caller waited past its deadline")
		}
		for _, step := range []struct {
			pause time.Duration
			want  int32
		}{{0, 1}, {59 * time.Second, 1}, {2 * time.Second, 2}} {
			time.Sleep(step.pause)
			if got, _ := cache.Get(t.Context(), "a", work); got != step.want {
				t.Errorf("after %s: got the answer of run %d, want %d", step.pause, got, step.want)
			}
		}

		cache.Weigh = func(int32) int { return 1 }
		first, _ := cache.Get(t.Context(), "heavy", work)
		if second, _ := cache.Get(t.Context(), "heavy", work); second == first {
			t.Error("an answer that does not fit was kept")
		}
	})
}
