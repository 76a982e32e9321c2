package aggregator_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// feed polls the samples that have a time in (from, w.Now] into the world's utilization.
func (w *world) feed(s fixture.Series, from gpu.Time) {
	s.Samples = slices.DeleteFunc(slices.Clone(s.Samples), func(sample gpu.Sample) bool { return sample.At <= from || sample.At > w.Now.Add(time.Hour) })
	w.Snapshot[gpu.Utilization] = []*aggregator.History{w.poll(w.dcgm(), []fixture.Series{s})}
}

func (w *world) dcgm() *aggregator.History {
	histories := w.Snapshot[gpu.Utilization]
	return histories[slices.IndexFunc(histories, func(h *aggregator.History) bool { return h.Source().Name == "DCGM_FI_DEV_GPU_UTIL" })]
}

func webSeries(samples ...gpu.Sample) fixture.Series {
	s := fixture.Parse("DCGM_FI_DEV_GPU_UTIL{UUID=a,@web} 0", 0)[0]
	s.Samples = samples
	return s
}

// A replica that has polled all along, seeing some samples late, agrees with one
// that has just started; and no poll changes what an earlier snapshot says.
func TestReplicasAgree(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		old := scenario{}.build(t)
		var all []gpu.Sample
		for at := old.Now.Add(-30 * time.Minute); at < old.Now.Add(-time.Second); at = at.Add(time.Duration(5+random.IntN(25)) * time.Second) {
			all = append(all, gpu.Sample{At: at, Value: float64(random.IntN(110))})
		}
		for old.Now = all[0].At; old.Now < gpu.At(now); old.Now = old.Now.Add(time.Duration(5+random.IntN(40)) * time.Second) {
			earlier := *old
			earlier.Snapshot = aggregator.Snapshot{gpu.Utilization: old.Snapshot[gpu.Utilization]}
			const question = "web gpu_utilization window=15m,stat=ewma"
			said := earlier.read(t, question).Value
			old.feed(webSeries(slices.DeleteFunc(slices.Clone(all), func(s gpu.Sample) bool {
				return s.At > old.Now || old.Now.Sub(s.At) < time.Minute && random.IntN(3) == 0
			})...), old.Now.Add(-165*time.Second))
			if says := earlier.read(t, question).Value; says != said {
				t.Fatalf("seed %d: a poll changed an earlier snapshot from %g to %g", seed, said, says)
			}
		}
		old.Now = gpu.At(now)
		old.feed(webSeries(all...), old.Now.Add(-165*time.Second))

		fresh := scenario{}.build(t)
		fresh.feed(webSeries(all...), fresh.Now.Add(-fresh.Rules.Retention()))
		for _, stat := range window.Stats() {
			question := fmt.Sprintf("web gpu_utilization stat=%s,window=%ds", stat, 900-random.IntN(2)*random.IntN(900))
			if a, b := old.read(t, question), fresh.read(t, question); a.Value != b.Value || a.At != b.At || a.Omitted != "" {
				t.Fatalf("seed %d: %s: the old replica says %g %s, the new one %g", seed, question, a.Value, a.Omitted, b.Value)
			}
		}
	}
}

func TestHAPairReplacesTheOverlap(t *testing.T) {
	w := scenario{}.build(t)
	at := func(secondsAgo int, value float64) gpu.Sample {
		return gpu.Sample{At: w.Now.Add(-time.Duration(secondsAgo) * time.Second), Value: value}
	}
	w.feed(webSeries(at(40, 10), at(25, 10), at(10, 10)), 0)
	w.feed(webSeries(at(45, 50), at(30, 50), at(15, 50), at(0, 50)), 0)
	if got := w.read(t, "web"); got.Value != 50 || len(got.Devices[0].Window) != 4 {
		t.Errorf("got %+v, want the second replica's four samples alone", got)
	}
}

func TestClockSkew(t *testing.T) {
	w := scenario{}.build(t)
	ahead := webSeries(gpu.Sample{At: w.Now.Add(9 * time.Minute), Value: 5}, gpu.Sample{At: w.Now.Add(10 * time.Minute), Value: 5})
	w.feed(ahead, 0)
	// Ten minutes on, the dead series' timestamps look fresh.
	w.Now = w.Now.Add(10 * time.Minute)
	if w.feed(ahead, 0); w.read(t, "web").Omitted != gpu.ClockSkew {
		t.Errorf("got %+v, want ClockSkew", w.read(t, "web"))
	}
	ahead.Samples = append(ahead.Samples, gpu.Sample{At: w.Now.Add(10 * time.Second), Value: 5})
	if w.feed(ahead, 0); w.read(t, "web").Omitted != "" {
		t.Errorf("got %+v, want a small skew tolerated", w.read(t, "web"))
	}
}

func TestEndedSeriesAreForgottenAndDropsCountedOnce(t *testing.T) {
	w := scenario{}.build(t)
	history, s := w.dcgm(), fixture.Parse("DCGM_FI_DEV_GPU_UTIL{UUID=a,@web} 1 999 1", w.Now)[0]
	for _, want := range []int{1, 0} {
		update, dropped := history.Update(w.Rules), 0
		update.Add(1, func() gpu.Labels { return s.Labels }, s.Samples, w.Now)
		if history, dropped = update.Finish(w.Now); dropped != want || history.Len() != 1 {
			t.Fatalf("dropped %d and kept %d series, want %d and 1", dropped, history.Len(), want)
		}
	}
	if history, _ = history.Update(w.Rules).Finish(w.Now.Add(w.Rules.Retention() + time.Second)); history.Len() != 0 || history.Newest() != w.Now {
		t.Errorf("%d ended series are held, and the newest sample is put at %d", history.Len(), history.Newest())
	}
}

// pollFleet moves the clock on by one scrape, and gives each of so many series its last samples.
func (w *world) pollFleet(history *aggregator.History, series uint64, depth int) *aggregator.History {
	w.Now = w.Now.Add(fixture.Step)
	samples := make([]gpu.Sample, depth)
	for i := range samples {
		samples[i] = gpu.Sample{At: w.Now.Add(time.Duration(i+1-depth) * fixture.Step), Value: 50}
	}
	update := history.Update(w.Rules)
	for id := range series {
		update.Add(id, func() gpu.Labels { return gpu.Labels{"UUID": fmt.Sprint(id)} }, samples, w.Now)
	}
	history, _ = update.Finish(w.Now)
	return history
}

// A poll that replaced every series' array would hold the whole history twice.
func TestNoPollCopiesMostSeries(t *testing.T) {
	const series, polls = 2000, 40
	w := scenario{}.build(t)
	history, depth := w.dcgm(), int(w.Rules.Retention()/fixture.Step)
	for poll := range polls {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		history = w.pollFleet(history, series, depth)
		runtime.ReadMemStats(&after)
		// At most a fifth are copied, and under the race detector each copy allocates twice.
		if made := after.Mallocs - before.Mallocs; history.Len() != series || poll > 0 && made > 2*series/3 {
			t.Fatalf("poll %d made %d allocations for %d series", poll, made, history.Len())
		}
		depth = 9
	}
}

// BenchmarkPoll applies one poll of 8,000 known series, each with a new sample.
func BenchmarkPoll(b *testing.B) {
	w := scenario{}.build(b)
	history := w.dcgm()
	for b.Loop() {
		history = w.pollFleet(history, 8000, 9)
	}
}

func TestFloodsThatNameNoOnePod(t *testing.T) {
	catalog, err := dialect.NewCatalog(dialect.Choices{})
	if err != nil {
		t.Fatal(err)
	}
	for name, labelsOf := range map[string]func(i int) gpu.Labels{
		"series that are ignored": func(i int) gpu.Labels {
			return gpu.Labels{"namespace": "team", "pod": "noisy", "server": fmt.Sprint(i)}
		},
		"series about made-up pods": func(i int) gpu.Labels {
			return gpu.Labels{"namespace": "team", "pod": "noisy", "exported_namespace": fmt.Sprint(i), "exported_pod": "x"}
		},
	} {
		update := samples.New(catalog.Sources(gpu.Waiting)[0]).Update(aggregator.DefaultRules())
		for i := 0; i <= samples.MaxSeriesPerNamespace && len(samples.FloodsIn(update)) == 0; i++ {
			update.Add(uint64(i), func() gpu.Labels { return labelsOf(i) }, []gpu.Sample{{At: gpu.At(now)}}, gpu.At(now))
		}
		held, _ := update.Finish(gpu.At(now))
		if !samples.IsFlooding(held, gpu.Ref{Namespace: "team", Name: "noisy"}) || held.Len() > 0 {
			t.Errorf("%s: %d are held, and the floods are %v", name, held.Len(), samples.FloodsOf(held))
		}
	}
}
