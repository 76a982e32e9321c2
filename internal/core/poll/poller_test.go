package poll

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

const (
	interval = 15 * time.Second
	util     = "DCGM_FI_DEV_GPU_UTIL["
	oneGPU   = "DCGM_FI_DEV_GPU_UTIL{UUID=a,@web} 50"
)

// inBubble runs a test on a fake clock, where sleeping takes no time.
func inBubble(t *testing.T, inUse []string, test func(*testing.T, *Poller, *fixture.Backend)) {
	synctest.Test(t, func(t *testing.T) {
		backend := &fixture.Backend{}
		backend.Serve(oneGPU)
		ctx, stop := context.WithCancel(t.Context())
		p := Start(ctx, Options{Rules: timing.Default(), Interval: interval, InUse: func() []string { return inUse }}, setup(t, backend, dialect.Choices{}))
		defer p.Wait()
		defer stop()
		test(t, p, backend)
	})
}

func setup(t *testing.T, backend *fixture.Backend, choices dialect.Choices) Setup {
	catalog, err := dialect.NewCatalog(choices)
	if err != nil {
		t.Fatal(err)
	}
	return Setup{Catalog: catalog, Backend: backend.Client()}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func dialectsFound(p *Poller) (names []string) {
	for _, h := range p.State().Snapshot[gpu.Utilization] {
		if h.Len() > 0 {
			names = append(names, h.Source().Dialect)
		}
	}
	return names
}

func TestPollsOnlyWhatIsInUse(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, p *Poller, backend *fixture.Backend) {
		if pass(time.Minute); len(backend.Queries("")) > 0 {
			t.Fatal("polled with nobody asking")
		}
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				if !p.Demand(t.Context(), gpu.Utilization).Loaded(gpu.Utilization) {
					t.Error("the first request was not answered")
				}
			})
		}
		callers.Wait()
		pass(interval)
		if got, want := backend.Queries(util), []string{util + "1020s]", util + "17s]"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want one shared backfill and one overlapping poll: %v", got, want)
		}
		pass(idleAfter)
		backend.Queries("")
		if pass(time.Minute); len(backend.Queries("")) > 0 || len(p.State().Snapshot) > 0 {
			t.Error("an idle signal is still polled or held")
		}
	})
}

func TestAnHPAKeepsItsSignalAndAbsentDialectsAreCheap(t *testing.T) {
	inBubble(t, []string{gpu.UtilizationMetric, "not_ours"}, func(t *testing.T, p *Poller, backend *fixture.Backend) {
		pass(2 * idleAfter)
		backend.Queries("")
		if pass(8 * interval); len(backend.Queries("nvidia_gpu_duty_cycle")) != 8/probeEvery {
			t.Error("an absent dialect is not probed at every fourth poll")
		}
		backend.Serve(oneGPU + "\nnvidia_gpu_duty_cycle{uuid=b} 5")
		if pass(probeEvery * interval); !slices.Equal(dialectsFound(p), []string{"dcgm", "nvidia-gpu"}) {
			t.Errorf("found %v", dialectsFound(p))
		}
	})
}

func TestFirstFetchIsBoundedAndWhole(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, p *Poller, backend *fixture.Backend) {
		backend.Fail(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.FormValue("query"), "hami_container") {
				<-r.Context().Done()
			}
			backend.Answer(w, r)
		})
		for _, want := range []time.Duration{firstFetchWait, 0} {
			began := time.Now()
			if state := p.Demand(t.Context(), gpu.Utilization); state.Loaded(gpu.Utilization) || time.Since(began) != want {
				t.Errorf("waited %s, want %s and no snapshot while the preferred source hangs", time.Since(began), want)
			}
		}
	})
}

func TestOutage(t *testing.T) {
	inBubble(t, []string{gpu.UtilizationMetric}, func(t *testing.T, p *Poller, backend *fixture.Backend) {
		pass(time.Second)
		var attempts []time.Time
		backend.Fail(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.FormValue("query"), util) {
				attempts = append(attempts, time.Now())
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		if pass(5 * time.Minute); p.State().Fault(gpu.Utilization) != querier.Unavailable || len(dialectsFound(p)) != 1 {
			t.Fatal("want the fault reported and the history kept")
		}
		backend.Fail(nil)
		waits := map[time.Duration]bool{}
		for i := range attempts[4:] {
			wait := attempts[i+4].Sub(attempts[i+3])
			if waits[wait] = true; wait < interval || wait > 2*interval {
				t.Errorf("backed off for %s", wait)
			}
		}
		if len(waits) < 3 {
			t.Errorf("no jitter in %v", waits)
		}
		backend.Queries("")
		pass(2 * interval)
		if first := backend.Queries(util)[0]; p.State().Fault(gpu.Utilization) != "" || first < util+"420s]" {
			t.Errorf("after the outage: fault %q and query %s, want none and the whole gap", p.State().Fault(gpu.Utilization), first)
		}
	})
}

func TestSlowProbesDelayNoLiveSource(t *testing.T) {
	inBubble(t, []string{gpu.UtilizationMetric}, func(t *testing.T, _ *Poller, backend *fixture.Backend) {
		pass(time.Second)
		backend.Fail(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.FormValue("query"), util) {
				<-r.Context().Done()
			}
			backend.Answer(w, r)
		})
		backend.Queries("")
		if pass(20 * interval); len(backend.Queries(util)) != 20 {
			t.Error("the live source missed polls")
		}
	})
}

func TestConfigureKeepsUnchangedSources(t *testing.T) {
	inBubble(t, []string{gpu.UtilizationMetric}, func(t *testing.T, p *Poller, backend *fixture.Backend) {
		backend.Serve(oneGPU + "\npod_core_usage{+web} 5")
		pass(time.Second)
		backend.Queries("")
		p.Configure(setup(t, backend, dialect.Choices{Enable: []string{"tke"}}))
		if pass(time.Second); len(backend.Queries(util)) != 0 || !slices.Equal(dialectsFound(p), []string{"tke", "dcgm"}) {
			t.Errorf("found %v, want the new dialect and no second backfill", dialectsFound(p))
		}
	})
}

func TestAnUnusedNameBlocksNothing(t *testing.T) {
	for status, after := range map[int]time.Duration{http.StatusUnprocessableEntity: 0, http.StatusInternalServerError: (patience + 2) * interval} {
		inBubble(t, nil, func(t *testing.T, p *Poller, backend *fixture.Backend) {
			backend.Fail(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasPrefix(r.FormValue("query"), "amd_") {
					w.WriteHeader(status)
					return
				}
				backend.Answer(w, r)
			})
			p.Demand(t.Context(), gpu.Utilization)
			pass(after)
			if state := p.State(); !state.Loaded(gpu.Utilization) || state.Fault(gpu.Utilization) != "" {
				t.Errorf("after a %d and %s, the signal is not loaded or has the fault %q", status, after, state.Fault(gpu.Utilization))
			}
		})
	}
}

type tenant struct {
	Backend
	name string
}

func (t tenant) Scope() string { return t.name }

func TestAReloadDropsTheOldSamplesAtOnce(t *testing.T) {
	for name, change := range map[string]func(*Setup, *fixture.Backend){
		"new matchers": func(s *Setup, backend *fixture.Backend) {
			*s = setup(t, backend, dialect.Choices{Match: []dialect.Matcher{{Label: "cluster", Op: dialect.Equal, Value: "b"}}})
		},
		"a new tenant": func(s *Setup, _ *fixture.Backend) { s.Backend = tenant{s.Backend, "b"} },
	} {
		inBubble(t, []string{gpu.UtilizationMetric}, func(t *testing.T, p *Poller, backend *fixture.Backend) {
			pass(time.Second)
			backend.Fail(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
			next := setup(t, backend, dialect.Choices{})
			change(&next, backend)
			p.Configure(next)
			if state := p.State(); state.Catalog() != next.Catalog || state.Loaded(gpu.Utilization) {
				t.Errorf("%s: the new definitions are in force beside the old samples", name)
			}
		})
	}
}

func TestPollsOnlyTheNamesThatTheBackendLists(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, p *Poller, backend *fixture.Backend) {
		backend.ListsNames = true
		p.Demand(t.Context(), gpu.Utilization)
		if got := backend.Queries(""); len(got) != 2 || !strings.EqualFold(got[0], got[1]) {
			t.Errorf("the queries are %v, want only the name that exists, in both letter cases", got)
		}

		backend.Serve(oneGPU + "\nnvidia_gpu_duty_cycle{uuid=b} 5\nedge_DCGM_FI_DEV_GPU_UTIL{UUID=c} 5\nnode:sum_DCGM_FI_DEV_GPU_UTIL{UUID=d} 5")
		pass(probeEvery * interval)
		if got, want := dialectsFound(p), []string{"dcgm", "nvidia-gpu", "dcgm"}; !slices.Equal(got, want) {
			t.Errorf("found %v, want %v: a new name and a prefixed one, but no recording rule", got, want)
		}
	})
}

// One GPU's samples reach the backend 100 s late. They must be read as they come, beside those of a punctual one.
func TestLateSamplesAreRead(t *testing.T) {
	inBubble(t, []string{gpu.UtilizationMetric}, func(t *testing.T, p *Poller, backend *fixture.Backend) {
		lastScrape := func(delay time.Duration) gpu.Time { return gpu.At(time.Now().Add(-delay).Truncate(interval)) }
		const delay = 100 * time.Second
		backend.ServeSeries(func() []fixture.Series {
			late := fixture.Parse("DCGM_FI_DEV_GPU_UTIL{UUID=b,@late} 5", lastScrape(delay))
			return append(late, fixture.Parse(oneGPU, lastScrape(0))...)
		})
		pass(fullReadEvery * interval)
		for range 2 * fullReadEvery {
			pass(interval)
			var newest gpu.Time
			for _, h := range p.State().Snapshot[gpu.Utilization] {
				for s := range samples.ByOwner(h, gpu.Ref{Namespace: fixture.Namespace, Name: "late"}) {
					newest = s.Seen
				}
			}
			if want := lastScrape(delay); newest != want {
				t.Fatalf("the late series is %s behind the backend", want.Sub(newest))
			}
		}
	})
}
