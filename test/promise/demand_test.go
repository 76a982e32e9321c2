package promise

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
)

var cases = flag.Uint64("cases", uint64(2*len(kinds)), "How many seeds each property of gpu_demand tries.")

// forEachCase runs a property of gpu_demand. The default seeds have each kind of request with and without a stated limit.
func forEachCase(t *testing.T, property func(t *testing.T, c llmCase)) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*cases; seed++ {
		runCase(t, caseOf(seed), property)
	}
}

func runCase(t *testing.T, c llmCase, property func(t *testing.T, c llmCase)) {
	t.Run(fmt.Sprint("seed=", c.seed), func(t *testing.T) {
		t.Parallel()
		t.Log(c)
		property(t, c)
	})
}

// meanTotal is the sum over the pods, as a mean of the turns. Every pod must have a value.
func meanTotal(t *testing.T, turns []hpa.Pods) float64 {
	t.Helper()
	total := 0.0
	for _, seen := range turns {
		if seen.Missing > 0 {
			t.Errorf("%d of %d pods have no value", seen.Missing, seen.Replicas)
		}
		for _, value := range seen.Values {
			total += value
		}
	}
	return total / float64(len(turns))
}

// agree reports whether an HPA would take two values for the same.
func agree(got, want float64) bool { return hpa.Stock().Within(got / want) }

// checkWhatTheGoalAdds compares the pods' values now with and without the goal.
func checkWhatTheGoalAdds(t *testing.T, w *llmWorld) {
	t.Helper()
	goal := w.goal
	if goal == 0 {
		return
	}
	withGoal := meanTotal(t, []hpa.Pods{w.look()})
	w.goal = 0
	without := meanTotal(t, []hpa.Pods{w.look()})
	w.goal = goal

	const rounding = 0.01
	most := 2 * without
	if goal.Seconds() < w.firstStep() {
		most = without // an unreachable goal is ignored
	}
	if withGoal < without-rounding || withGoal > most+rounding {
		t.Errorf("with the goal the pods read %.1f, and must read from %.1f to %.1f", withGoal, without, most)
	}
}

func TestDemandRisesWithLoad(t *testing.T) {
	forEachCase(t, func(t *testing.T, c llmCase) {
		const pods = 4
		loads := []float64{20, 40, 60, 80, 130}
		inLLMWorld(t, c, pods, pods*loads[0], func(w *llmWorld) {
			climb := func() (readings []float64) {
				for _, load := range loads {
					w.load = pods * load
					w.pass(minute)
					readings = append(readings, meanTotal(t, w.watch(2*minute))/pods)
					checkWhatTheGoalAdds(t, w)
				}
				t.Logf("loads of %v read %.0f", loads, readings)
				return readings
			}
			readings := climb()
			if !c.statesLimit {
				// A guessed limit grows with the largest batch, so the value may stand still until a queue has shown the real one.
				for n := 1; n < len(readings); n++ {
					if readings[n] < readings[n-1] && !agree(readings[n], readings[n-1]) {
						t.Error("the value must not fall")
					}
				}
				w.load = pods * loads[0]
				w.watch(4 * minute)
				readings = climb()
			}
			if !slices.IsSorted(readings) || readings[len(readings)-1] < 100 {
				t.Error("the value must rise, and pass 100 in an overload")
			}
		})
	})
}

func TestTotalDemandDoesNotDependOnTheNumberOfPods(t *testing.T) {
	forEachCase(t, func(t *testing.T, c llmCase) {
		totalAt := func(pods int) (total float64) {
			inLLMWorld(t, c, 4, 4*c.target, func(w *llmWorld) {
				w.watch(minute)
				w.resize(pods)
				w.pass(4 * minute)
				total = meanTotal(t, w.watch(4*minute))
			})
			return total
		}
		four, eight := totalAt(4), totalAt(8)
		t.Logf("a load of %g reads %.0f on 4 pods, and %.0f on 8", 4*c.target, four, eight)
		// docs/demand.md gives the two limits. In each, the total moves towards what requests that never meet would read.
		load := 4 * c.target
		least, most := four, four
		if c.mean.Output == 1 {
			most = max(four, load*c.firstStep()/c.spec.Work(c.mean))
		}
		if c.picksEmptiest && c.isMostlyPrompts() {
			least = min(four, load/(1+load/800))
		}
		if c.guessesForGoal() {
			most *= 1.25
		}
		if !agree(eight, max(least, min(most, eight))) {
			t.Errorf("8 pods must read from %.0f to %.0f, give or take the HPA's tolerance", least, most)
		}
	})
}

func TestDemandDoesNotDependOnTheScrapeInterval(t *testing.T) {
	forEachCase(t, func(t *testing.T, c llmCase) {
		totalEvery := func(seconds int) (total float64) {
			c.scrapeSeconds = seconds
			inLLMWorld(t, c, 2, 2*c.target, func(w *llmWorld) { total = meanTotal(t, w.watch(4*minute)) })
			return total
		}
		usual := totalEvery(scrapeSeconds)
		for _, seconds := range []int{1, 30} {
			got := totalEvery(seconds)
			t.Logf("scrapes every %d s read %.0f, against %.0f", seconds, got, usual)
			if !agree(got, usual) {
				t.Error("they must agree to within the HPA's tolerance")
			}
		}
	})
}

// The adapter runs from the start. A restarted one reads the past by the clock's quarters, so that replicas agree.
func TestDemandDoesNotDependOnTheClock(t *testing.T) {
	forEachCase(t, func(t *testing.T, c llmCase) {
		c.secondsAlone = 0
		turnsAt := func(shift time.Duration) (turns []hpa.Pods) {
			c.shift = shift
			inLLMWorld(t, c, 2, 2*c.target, func(w *llmWorld) {
				w.watch(2 * minute)
				turns = w.watch(6 * minute)
			})
			return turns
		}
		shift := time.Duration(c.seed+1) * (5*time.Hour + 7*time.Minute + 11*time.Second) % (24 * time.Hour)
		atMidnight, later := turnsAt(0), turnsAt(shift)
		for n := range later {
			if want, got := meanTotal(t, atMidnight[n:n+1]), meanTotal(t, later[n:n+1]); got != want {
				t.Fatalf("the same samples read %g, and %g if they come %s later", want, got, shift)
			}
		}
	})
}

func TestDemandHoldsStillInAClosedLoop(t *testing.T) {
	forEachCase(t, func(t *testing.T, c llmCase) {
		const right = 6
		if c.picksEmptiest && c.isMostlyPrompts() {
			c.target = min(c.target, 60) // as docs/demand.md advises, since such a pod reads about 60 at a load of 80
		}
		var sizes []int
		inLLMWorld(t, c, right, right*c.target, func(w *llmWorld) {
			controller := hpa.Controller{Min: 1, Max: 40}
			for range 30 * minute / hpaSeconds {
				w.pass(hpaSeconds)
				w.resize(controller.Decide(time.Duration(w.second)*time.Second, len(w.pods), c.wish(w.look())))
				sizes = append(sizes, len(w.pods))
			}
		})
		t.Logf("the sizes are %v, where %d is right", slices.Compact(slices.Clone(sizes)), right)
		settled := sizes[len(sizes)/2:]
		fewest, most := slices.Min(settled), slices.Max(settled)
		leeway, largest := 1, 1.5*right
		if c.goal > 0 {
			largest *= 2
		}
		if c.guessesForGoal() {
			leeway, largest = 2, largest+2
		}
		if most-fewest > leeway {
			t.Errorf("in the second half it must hold still, and moves from %d to %d", fewest, most)
		}
		if slices.Min(sizes) < right-1 || float64(most) > largest {
			t.Error("it must stay near the right size")
		}
		if peak := slices.Max(sizes); 2*peak > 3*most {
			t.Error("on its way it must not pass 1.5 times the size at which it settles")
		}
	})
}

// The new pods are scraped at different moments, and start slowly. Neither is a change of load.
func TestTotalDemandHoldsWhilePodsAreAdded(t *testing.T) {
	forEachCase(t, func(t *testing.T, c llmCase) {
		const pods = 4
		totalsWith := func(more int) (totals []float64) {
			inLLMWorld(t, c, pods, pods*60, func(w *llmWorld) {
				w.watch(minute)
				w.resize(pods + more)
				for range 4 * minute / hpaSeconds {
					w.pass(hpaSeconds)
					if total, hasValue := w.total(); hasValue {
						totals = append(totals, total)
					}
				}
			})
			return totals
		}
		usual, totals := totalsWith(0), totalsWith(2)
		if slices.Min(totals) < 0.85*slices.Min(usual) || slices.Max(totals) > 1.2*slices.Max(usual) {
			t.Errorf("the totals are %.0f, and without new pods %.0f", totals, usual)
		}
	})
}
