package promise

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
)

var (
	firstSeed = flag.Uint64("seed", 0, "First seed of TestPromise.")
	seeds     = flag.Uint64("seeds", 12, "How many seeds TestPromise tries.")
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	// The stock handler sleeps by the real clock, which a fake one never reaches.
	utilruntime.ErrorHandlers = nil
	m.Run()
}

// event is one disturbance of a sequence. It comes pause seconds after the one before.
type event struct {
	name  string
	pause int
	seed  uint64
}

func randomSequence(seed uint64) []event {
	random := rand.New(rand.NewPCG(seed, 2))
	names := slices.Sorted(maps.Keys(disturbances))
	events := make([]event, 3+random.IntN(4))
	for i := range events {
		events[i] = event{name: names[random.IntN(len(names))], pause: 1 + random.IntN(90), seed: random.Uint64()}
	}
	return events
}

func TestPromise(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			holdsOrShrink(t, trial{seed: seed, events: randomSequence(seed)})
		})
	}
}

// Some faults need one disturbance during another, which few random sequences have.
func TestPromiseThroughKnownSequences(t *testing.T) {
	for _, names := range [][]string{
		{"sidecars restart"},
		{"most exporters are down"},
		{"Prometheus is down", "the config is reloaded"},
		{"the watch breaks", "minReplicas is raised", "a rollout"},
		{"probes fail", "the adapter restarts"},
		{"pods are evicted", "the adapter restarts"},
		{"probes fail", "pods are evicted"},
		{"an unused name is denied", "the adapter restarts"},
		{"sidecars restart", "a pod label changes", "a first error is counted", "another tenant arrives"},
		{"pods move to fast clocks", "the cluster is renamed", "the config is reloaded"},
		{"pods move to slow clocks", "the model is replaced"},
	} {
		for _, seed := range []uint64{1, 3} {
			t.Run(fmt.Sprint(names, "/seed=", seed), func(t *testing.T) {
				t.Parallel()
				holdsOrShrink(t, trial{seed: seed, events: sequenceOf(names, seed)})
			})
		}
	}
}

func TestPromiseOnSharedCards(t *testing.T) {
	names := []string{"a pod label changes", "scrapes are lost", "the adapter restarts"}
	holdsOrShrink(t, trial{events: sequenceOf(names, 0), sharedCards: true})
}

// These seeds once broke the promise.
func TestPromiseAtKnownSeeds(t *testing.T) {
	for _, seed := range []uint64{22, 50} {
		holdsOrShrink(t, trial{seed: seed, events: randomSequence(seed)})
	}
}

func TestPromiseWhenANewPodFailsItsProbe(t *testing.T) {
	needed := []string{"a rollout", "the model is replaced", "sidecars restart"}
	events := slices.DeleteFunc(randomSequence(5), func(e event) bool { return !slices.Contains(needed, e.name) })
	holdsOrShrink(t, trial{seed: 5, events: events})
}

// An outage brings in the jitter of the polls. That of a broken watch is client-go's, and takes no seed.
func TestASeedRepeatsItsRun(t *testing.T) {
	t.Parallel()
	events := sequenceOf([]string{"Prometheus is down", "pods are evicted", "the adapter restarts"}, 1)
	var first, second []string
	play(t, trial{seed: 1, events: events, log: &first})
	play(t, trial{seed: 1, events: events, log: &second})
	if len(first) == 0 || len(first) != len(second) {
		t.Fatalf("the runs have %d and %d answers", len(first), len(second))
	}
	for i := range first {
		if first[i] != second[i] {
			t.Fatalf("the runs differ:\n%s\n%s", first[i], second[i])
		}
	}
}

func sequenceOf(names []string, seed uint64) []event {
	var events []event
	for i, name := range names {
		events = append(events, event{name: name, pause: 20, seed: seed + uint64(i)})
	}
	return events
}

// trial is a world and what happens to it.
type trial struct {
	seed        uint64
	events      []event
	sharedCards bool
	// log, if set, gets a line for each answer that an HPA is given.
	log *[]string
}

// holdsOrShrink fails with the shortest part of the sequence that still breaks the promise.
func holdsOrShrink(t *testing.T, whole trial) {
	shortest, breach := whole, play(t, whole)
	if breach == "" {
		return
	}
	for i := 0; i < len(shortest.events); {
		shorter := shortest
		shorter.events = slices.Delete(slices.Clone(shortest.events), i, i+1)
		if found := play(t, shorter); found != "" {
			shortest, breach = shorter, found
		} else {
			i++
		}
	}
	var story strings.Builder
	second := 0
	for _, e := range shortest.events {
		second += e.pause
		fmt.Fprintf(&story, "\n  at %d s, %s", second, e.name)
	}
	t.Errorf("the promise is broken at seed %d. The shortest sequence is:%s\n  %s", whole.seed, &story, breach)
}

// play runs one sequence on a fake clock. It returns the first breach of the promise, or "".
func play(t *testing.T, tried trial) (breach string) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(tried.seed, tried.sharedCards)
		w.adapter = newAdapter(w.api, w.store, tried.seed)
		defer func() { w.adapter.stop() }()
		second := 0
		for _, e := range tried.events {
			second += e.pause
			w.after(second, func() { disturbanceNamed(e.name)(w, rand.New(rand.NewPCG(e.seed, 3))) })
		}
		breach = watchWishes(t, w, tried)
	})
	return breach
}

// askEvery is how often the HPAs ask. It is shorter than their 15 s, to catch a brief dip.
const askEvery = 7

// recoveryAfter is how many seconds after the last change every value must be back.
func recoveryAfter(events []event) int {
	const twoPolls, warmup = 30, 30
	losesSamples := func(e event) bool { return e.name != "sidecars restart" }
	if slices.ContainsFunc(events, losesSamples) {
		return warmup + 2*scrapeSeconds + twoPolls
	}
	return twoPolls
}

func watchWishes(t *testing.T, w *world, tried trial) (breach string) {
	recovery := recoveryAfter(tried.events)
	start, calm := w.second, 0
	for calm < recovery {
		w.step()
		calm++
		if len(w.later) > 0 {
			calm = 0
		}
		if w.second%askEvery != 0 && calm < recovery {
			continue
		}
		synctest.Wait()
		for _, a := range autoscalers(w) {
			wish, seen, err := a.wish(t.Context(), w, calm == recovery)
			if tried.log != nil {
				*tried.log = append(*tried.log, fmt.Sprintf("at %d s, %s sees %s (%v)", w.second-start, a, seen, err))
			}
			fewest, most := a.bounds(w)
			switch {
			case err != nil && calm == recovery:
				return fmt.Sprintf("at %d s, %s has not returned: %v", w.second-start, a, err)
			case err == nil && (wish < fewest || wish > most):
				return fmt.Sprintf("at %d s, %s asks for %d pods where %d are right: it sees %s", w.second-start, a, wish, fewest, seen)
			}
		}
	}
	return ""
}
