package samples_test

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// feed polls the samples that have a time in (from, w.Now] into the world's utilization.
func feed(w *scene.World, s fixture.Series, from gpu.Time) {
	s.Samples = slices.DeleteFunc(slices.Clone(s.Samples), func(sample gpu.Sample) bool { return sample.At <= from || sample.At > w.Now.Add(time.Hour) })
	w.Snapshot[gpu.Utilization] = []*samples.History{w.Poll(dcgm(w), []fixture.Series{s})}
}

func dcgm(w *scene.World) *samples.History {
	histories := w.Snapshot[gpu.Utilization]
	return histories[slices.IndexFunc(histories, func(h *samples.History) bool { return h.Source().Name == "DCGM_FI_DEV_GPU_UTIL" })]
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
		old := scene.Scenario{}.Build(t)
		var all []gpu.Sample
		for at := old.Now.Add(-30 * time.Minute); at < old.Now.Add(-time.Second); at = at.Add(time.Duration(5+random.IntN(25)) * time.Second) {
			all = append(all, gpu.Sample{At: at, Value: float64(random.IntN(110))})
		}
		for old.Now = all[0].At; old.Now < gpu.At(scene.Now); old.Now = old.Now.Add(time.Duration(5+random.IntN(40)) * time.Second) {
			earlier := *old
			earlier.Snapshot = samples.Snapshot{gpu.Utilization: old.Snapshot[gpu.Utilization]}
			const question = "web gpu_utilization window=15m,stat=ewma"
			said := earlier.Read(t, question).Value
			feed(old, webSeries(slices.DeleteFunc(slices.Clone(all), func(s gpu.Sample) bool {
				return s.At > old.Now || old.Now.Sub(s.At) < time.Minute && random.IntN(3) == 0
			})...), old.Now.Add(-165*time.Second))
			if says := earlier.Read(t, question).Value; says != said {
				t.Fatalf("seed %d: a poll changed an earlier snapshot from %g to %g", seed, said, says)
			}
		}
		old.Now = gpu.At(scene.Now)
		feed(old, webSeries(all...), old.Now.Add(-165*time.Second))

		fresh := scene.Scenario{}.Build(t)
		feed(fresh, webSeries(all...), fresh.Now.Add(-fresh.Rules.Retention()))
		for _, stat := range window.Stats() {
			question := fmt.Sprintf("web gpu_utilization stat=%s,window=%ds", stat, 900-random.IntN(2)*random.IntN(900))
			if a, b := old.Read(t, question), fresh.Read(t, question); a.Value != b.Value || a.At != b.At || a.Omitted != "" {
				t.Fatalf("seed %d: %s: the old replica says %g %s, the new one %g", seed, question, a.Value, a.Omitted, b.Value)
			}
		}
	}
}

func TestHAPairReplacesTheOverlap(t *testing.T) {
	w := scene.Scenario{}.Build(t)
	at := func(secondsAgo int, value float64) gpu.Sample {
		return gpu.Sample{At: w.Now.Add(-time.Duration(secondsAgo) * time.Second), Value: value}
	}
	feed(w, webSeries(at(40, 10), at(25, 10), at(10, 10)), 0)
	feed(w, webSeries(at(45, 50), at(30, 50), at(15, 50), at(0, 50)), 0)
	if got := w.Read(t, "web"); got.Value != 50 || len(got.Devices[0].Window) != 4 {
		t.Errorf("got %+v, want the second replica's four samples alone", got)
	}
}

func TestClockSkew(t *testing.T) {
	w := scene.Scenario{}.Build(t)
	ahead := webSeries(gpu.Sample{At: w.Now.Add(9 * time.Minute), Value: 5}, gpu.Sample{At: w.Now.Add(10 * time.Minute), Value: 5})
	feed(w, ahead, 0)
	// Ten minutes on, the dead series' timestamps look fresh.
	w.Now = w.Now.Add(10 * time.Minute)
	if feed(w, ahead, 0); w.Read(t, "web").Omitted != gpu.ClockSkew {
		t.Errorf("got %+v, want ClockSkew", w.Read(t, "web"))
	}
	ahead.Samples = append(ahead.Samples, gpu.Sample{At: w.Now.Add(10 * time.Second), Value: 5})
	if feed(w, ahead, 0); w.Read(t, "web").Omitted != "" {
		t.Errorf("got %+v, want a small skew tolerated", w.Read(t, "web"))
	}
}

func TestEndedSeriesAreForgottenAndDropsCountedOnce(t *testing.T) {
	w := scene.Scenario{}.Build(t)
	history, s := dcgm(w), fixture.Parse("DCGM_FI_DEV_GPU_UTIL{UUID=a,@web} 1 999 1", w.Now)[0]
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
func pollFleet(w *scene.World, history *samples.History, series uint64, depth int) *samples.History {
	w.Now = w.Now.Add(fixture.Step)
	latest := make([]gpu.Sample, depth)
	for i := range latest {
		latest[i] = gpu.Sample{At: w.Now.Add(time.Duration(i+1-depth) * fixture.Step), Value: 50}
	}
	update := history.Update(w.Rules)
	for id := range series {
		update.Add(id, func() gpu.Labels { return gpu.Labels{"UUID": fmt.Sprint(id)} }, latest, w.Now)
	}
	history, _ = update.Finish(w.Now)
	return history
}

// A poll that replaced every series' array would hold the whole history twice.
func TestNoPollCopiesMostSeries(t *testing.T) {
	const series, polls = 2000, 40
	w := scene.Scenario{}.Build(t)
	history, depth := dcgm(w), int(w.Rules.Retention()/fixture.Step)
	for poll := range polls {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		history = pollFleet(w, history, series, depth)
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
	w := scene.Scenario{}.Build(b)
	history := dcgm(w)
	for b.Loop() {
		history = pollFleet(w, history, 8000, 9)
	}
}

// polled gives a history one series, of the pod with that name.
func polled(w *scene.World, history *samples.History, pod string, raw ...gpu.Sample) (next *samples.History, dropped int) {
	update := history.Update(w.Rules)
	labelsOf := func() gpu.Labels { return gpu.Labels{"UUID": pod, "namespace": fixture.Namespace, "pod": pod} }
	update.Add(uint64(crc32.ChecksumIEEE([]byte(pod))), labelsOf, raw, w.Now)
	return update.Finish(w.Now)
}

func seriesOf(history *samples.History, pod string) []*samples.Series {
	return slices.Collect(samples.ByOwner(history, gpu.Ref{Namespace: fixture.Namespace, Name: pod}))
}

func TestASeriesFromTheFutureIsForgottenLikeAnyOther(t *testing.T) {
	w := scene.Scenario{}.Build(t)
	history, _ := polled(w, dcgm(w), "ahead", gpu.Sample{At: w.Now.Add(24 * time.Hour)})
	history, _ = polled(w, history, "web", gpu.Sample{At: w.Now})
	w.Now = w.Now.Add(w.Rules.Retention() + time.Second)
	history, _ = polled(w, history, "web", gpu.Sample{At: w.Now})
	if history.Len() != 1 || len(seriesOf(history, "ahead")) != 0 || len(seriesOf(history, "web")) != 1 {
		t.Errorf("%d series are held, want only that of web", history.Len())
	}
}

func TestOneSampleBeforeTheLongestWindowStays(t *testing.T) {
	w := scene.Scenario{}.Build(t)
	history := dcgm(w)
	for range 2 * w.Rules.MaxWindow / fixture.Step {
		w.Now = w.Now.Add(fixture.Step)
		history, _ = polled(w, history, "web", gpu.Sample{At: w.Now})
	}
	if got := w.Now.Sub(seriesOf(history, "web")[0].Samples.Index(0).At); got != w.Rules.MaxWindow {
		t.Errorf("the oldest sample is %s old, want %s", got, w.Rules.MaxWindow)
	}
}

func TestAnImpossibleNewestSampleIsCountedOnce(t *testing.T) {
	w := scene.Scenario{}.Build(t)
	garbage := gpu.Sample{At: w.Now, Value: 999}
	history, first := polled(w, dcgm(w), "web", garbage)
	if _, again := polled(w, history, "web", garbage); first != 1 || again != 0 {
		t.Errorf("two polls dropped %d and %d, want 1 and 0", first, again)
	}
}

func TestAStaleMarkThatComesAloneIsNoSample(t *testing.T) {
	w := scene.Scenario{}.Build(t)
	last := w.Now.Add(-fixture.Step)
	history, _ := polled(w, dcgm(w), "web", gpu.Sample{At: last, Value: 50})
	history, dropped := polled(w, history, "web", gpu.Sample{At: w.Now, Value: math.NaN()})
	if dropped != 0 || history.Newest() != last {
		t.Errorf("%d are dropped, and the newest sample is %s old", dropped, w.Now.Sub(history.Newest()))
	}
}
