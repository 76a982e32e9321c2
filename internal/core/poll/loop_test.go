package poll

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// hooked runs a function before each query of DCGM's utilization. An error from it is the query's.
type hooked struct {
	Backend
	before func(context.Context) error
}

func (h hooked) Range(ctx context.Context, selector string, span time.Duration, visit func(*querier.Series)) error {
	if selector+"[" == util {
		if err := h.before(ctx); err != nil {
			return err
		}
	}
	return h.Backend.Range(ctx, selector, span, visit)
}

// pollFor polls utilization on a fake clock. The hook is told how many queries came before.
// It returns the times between the queries, and the fault at the end.
func pollFor(t *testing.T, d time.Duration, seed uint64, hook func(ctx context.Context, earlier int) error) (gaps []time.Duration, fault querier.Fault) {
	synctest.Test(t, func(t *testing.T) {
		backend := &fixture.Backend{}
		backend.Serve(oneGPU + "\nnvidia_gpu_duty_cycle{uuid=b} 5")
		var times []time.Time
		s := setup(t, backend, dialect.Choices{})
		s.Backend = hooked{s.Backend, func(ctx context.Context) error {
			times = append(times, time.Now())
			return hook(ctx, len(times)-1)
		}}
		ctx, stop := context.WithCancel(t.Context())
		p := StartSeeded(ctx, Options{Rules: timing.Default(), Interval: interval}, s, seed)
		p.Demand(ctx, gpu.Utilization)
		pass(d)
		fault = p.State().Fault(gpu.Utilization)
		stop()
		p.Wait()
		for i := 1; i < len(times); i++ {
			gaps = append(gaps, times[i].Sub(times[i-1]))
		}
	})
	return gaps, fault
}

func TestTheSeedDecidesTheJitter(t *testing.T) {
	waits := func(seed uint64) []time.Duration {
		gaps, _ := pollFor(t, 2*time.Minute, seed, func(context.Context, int) error { return &querier.Error{Fault: querier.Unavailable} })
		return gaps
	}
	if first, again, other := waits(1), waits(1), waits(2); !slices.Equal(first, again) || slices.Equal(first, other) {
		t.Errorf("one seed gives %v and %v, and another %v", first, again, other)
	}
}

func TestRetryAfterIsKept(t *testing.T) {
	gaps, _ := pollFor(t, 2*time.Minute, 1, func(context.Context, int) error {
		return &querier.Error{Fault: querier.Throttled, RetryAfter: time.Minute}
	})
	if len(gaps) != 1 || gaps[0] < time.Minute || gaps[0] > time.Minute+interval/2 {
		t.Errorf("waited %v, want a minute and some jitter", gaps)
	}
}

func TestASlowBackendGetsAPause(t *testing.T) {
	gaps, _ := pollFor(t, 3*interval, 1, func(ctx context.Context, _ int) error {
		sleep(ctx, 2*interval)
		return nil
	})
	if want := []time.Duration{2*interval + interval/10}; !slices.Equal(gaps, want) {
		t.Errorf("the queries are %v apart, want %v", gaps, want)
	}
}

func TestAQueryThatHangsIsAFault(t *testing.T) {
	_, fault := pollFor(t, timing.Default().MaxSampleAge+interval, 1, func(ctx context.Context, earlier int) error {
		if earlier > 0 {
			<-ctx.Done()
		}
		return nil
	})
	if fault != querier.Timeout {
		t.Errorf("the fault is %q, want Timeout", fault)
	}
}

// Another name has series, but the signal cannot do without this one.
func TestASourceThatMayHaveSeriesIsNeverLeftOut(t *testing.T) {
	for _, want := range []querier.Fault{querier.Refused, querier.Partial, querier.TooLarge, querier.CutOff} {
		_, fault := pollFor(t, 4*interval, 1, func(_ context.Context, earlier int) error {
			if earlier == 0 && want == querier.Refused {
				return nil // a name that is refused from the start is taken to be unused
			}
			return &querier.Error{Fault: want}
		})
		if fault != want {
			t.Errorf("the fault is %q, want %s", fault, want)
		}
	}
}

func TestEveryFourthPollReadsSamplesThatCameOutOfOrder(t *testing.T) {
	inBubble(t, []string{gpu.UtilizationMetric}, func(t *testing.T, _ *Poller, backend *fixture.Backend) {
		pass(time.Second)
		backend.Queries("")
		pass(fullReadEvery * interval)
		const short, full = util + "17s]", util + "180s]"
		if got, want := backend.Queries(util), []string{short, short, short, full}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestANameThatIsNotListedIsStillTriedNowAndThen(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, p *Poller, backend *fixture.Backend) {
		backend.ListsNames = true
		for range distrustNamesAfter/time.Minute + 1 {
			p.Demand(t.Context(), gpu.Utilization)
			pass(time.Minute)
		}
		if got := backend.Queries("nvidia_gpu_duty_cycle"); len(got) != 1 {
			t.Errorf("the queries are %v, want one", got)
		}
	})
}
