package promise

import (
	"flag"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
)

var gatewayCases = flag.Uint64("gateway-cases", 4, "How many seeds each property of gpu_demand behind a gateway tries.")

// forEachGatewayCase takes in turn one and two pickers, with and without flow control.
func forEachGatewayCase(t *testing.T, property func(t *testing.T, c llmCase)) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*gatewayCases; seed++ {
		c := caseOf(seed)
		c.pickers = 1 + int(seed%2)
		c.flowControl = seed/2%2 == 0
		c.picksEmptiest, c.statesLimit = true, true
		c.secondsAlone = 6 * minute
		runCase(t, c, property)
	}
}

// gatewayFaults begin now. Each returns what ends it.
var gatewayFaults = map[string]func(w *llmWorld) (end func()){
	"a picker restarts": func(w *llmWorld) func() {
		w.restartPicker(w.front.replicas[0])
		return func() {}
	},
	"a replica is lost": func(w *llmWorld) func() {
		if w.pickers > 1 {
			w.removeLastPicker()
			return func() {}
		}
		only := w.front.replicas[0]
		w.restartPicker(only)
		only.backAt = math.MaxInt
		return func() { only.backAt = 0 }
	},
	"all pickers are deleted": func(w *llmWorld) func() {
		for len(w.front.replicas) > 0 {
			w.removeLastPicker()
		}
		return func() {}
	},
	"a picker is not scraped": func(w *llmWorld) func() {
		w.front.replicas[0].isUnscraped = true
		return func() { w.front.replicas[0].isUnscraped = false }
	},
	"the pickers cannot read the pods": func(w *llmWorld) func() {
		setBlind := func(isBlind bool) {
			for _, p := range w.front.replicas {
				p.IsBlind = isBlind
			}
		}
		setBlind(true)
		return func() { setBlind(false) }
	},
}

// wishesOfBoth returns the sizes that two HPAs ask for now: one on the Pods metric, and one on pods=total.
func (w *llmWorld) wishesOfBoth() []int {
	byTotal := len(w.pods)
	if total, hasValue := w.total(); hasValue && !agree(total, w.target*float64(len(w.pods))) {
		byTotal = int(math.Ceil(total / w.target))
	}
	return []int{w.wish(w.look()), byTotal}
}

func (w *llmWorld) watchWishes(seconds int) (wishes []int) {
	for range seconds / hpaSeconds {
		w.pass(hpaSeconds)
		wishes = append(wishes, w.wishesOfBoth()...)
	}
	return wishes
}

func TestDemandKeepsThePromiseBehindAGateway(t *testing.T) {
	forEachGatewayCase(t, func(t *testing.T, c llmCase) {
		const pods = 4
		for _, load := range []float64{c.target, 130} {
			wishesWith := func(fault func(*llmWorld) func()) (wishes []int) {
				inLLMWorld(t, c, pods, pods*load, func(w *llmWorld) {
					before := w.watch(minute)
					if load < 100 {
						w.target = meanTotal(t, before) / pods // so that the pool has the right size
					}
					end := fault(w)
					wishes = w.watchWishes(2 * minute)
					end()
					wishes = append(wishes, w.watchWishes(2*minute)...)
				})
				return wishes
			}
			usual := wishesWith(func(*llmWorld) func() { return func() {} })
			fewest, most := min(pods, slices.Min(usual)), 1.5*float64(max(pods, slices.Max(usual)))
			if load > 100 && slices.Min(usual) <= pods {
				t.Errorf("in an overload the HPA must ask for more pods, and asks for %v", usual)
			}
			for _, name := range slices.Sorted(maps.Keys(gatewayFaults)) {
				wishes := wishesWith(gatewayFaults[name])
				if slices.Min(wishes) < fewest || float64(slices.Max(wishes)) > most {
					t.Errorf("%s at a load of %g: the HPA asks for\n%v, and without that for\n%v", name, load, wishes, usual)
				}
			}
		}
	})
}

// The pool starts with too few pods, so that requests are shed. Its clients then try again, and others are refused all the time.
func TestRefusedRequestsDoNotGrowAPoolWithoutLimit(t *testing.T) {
	forEachGatewayCase(t, func(t *testing.T, c llmCase) {
		c.target = 60
		sizesWith := func(retries int, refusals ...refusal) (sizes []int) {
			inLLMWorld(t, c, 2, 4*c.target, func(w *llmWorld) {
				w.front.retries = retries
				controller := hpa.Controller{Min: 1, Max: 100}
				for range 14 * minute / hpaSeconds {
					for _, kind := range refusals {
						w.front.replicas[0].refused[kind] += math.Ceil(10 * hpaSeconds * w.requestsPerSecond())
					}
					w.pass(hpaSeconds)
					w.resize(controller.Decide(time.Duration(w.second)*time.Second, len(w.pods), c.wish(w.look())))
					sizes = append(sizes, len(w.pods))
				}
			})
			return slices.Compact(sizes)
		}
		usual := sizesWith(0)
		sizes := sizesWith(5, refusal{model, "ResourceExhausted"}, refusal{"made-up", "ServiceUnavailable"})
		t.Logf("the sizes are %v, and without the refusals %v", sizes, usual)
		// Refusals may double the demand while the pods are full, and again when the first new pods are filled from the queue.
		if slices.Max(sizes) > 4*slices.Max(usual) {
			t.Error("on its way the pool must not pass four times its usual peak")
		}
		if 2*sizes[len(sizes)-1] > 3*usual[len(usual)-1] {
			t.Error("the pool must come back to near its usual size")
		}
	})
}

func TestAPoolSleepsAndWakesAcrossARestartOfItsPicker(t *testing.T) {
	forEachGatewayCase(t, func(t *testing.T, c llmCase) {
		inLLMWorld(t, c, 1, 30, func(w *llmWorld) {
			// expect checks each turn, and the last must have a value.
			expect := func(when string, seconds int, isAwake bool) {
				total, hasValue := 0.0, false
				for range seconds / hpaSeconds {
					w.pass(hpaSeconds)
					total, hasValue = w.total()
					if hasValue && isAwake != (total > 0) {
						t.Errorf("%s, the total is %g", when, total)
					}
				}
				if !hasValue {
					t.Errorf("%s, there is no total", when)
				}
			}
			first := w.front.replicas[0]
			w.watchWishes(minute)
			w.load = 0
			w.restartPicker(first)
			expect("in the minutes after the last request", 4*minute, true)
			w.watchWishes(3 * minute)
			expect("with no requests", minute, false)

			w.resize(0)
			w.restartPicker(first)
			expect("asleep", 2*minute, false)
			first.refused[refusal{"made-up", "ServiceUnavailable"}]++
			expect("after a request for a made-up model", minute, false)
			first.refused[refusal{"", "ServiceUnavailable"}]++
			expect("after a request to an unknown path", minute, false)

			w.restartPicker(first)
			w.pass(restartSeconds)
			first.Send(w.request(float64(w.second), w.arrivals))
			w.watchWishes(2 * hpaSeconds)
			expect("after one request, before the picker's first scrape", minute, true)
			w.resize(1)
			w.restartPicker(first)
			expect("while the pod starts", 2*minute, true)
		})
	})
}

// The evening's last requests are few, and say little of what one costs. A wake multiplies any error in that.
func TestDemandWakesAPoolToItsSize(t *testing.T) {
	forEachGatewayCase(t, func(t *testing.T, c llmCase) {
		const evening, morning = 60, 300
		inLLMWorld(t, c, 1, evening, func(w *llmWorld) {
			awake := meanTotal(t, w.watch(8 * minute)[4:])
			for _, w.load = range []float64{10, 2, 0} {
				w.watch(6 * minute)
			}
			w.resize(0)
			w.watchWishes(2 * minute)

			w.load = morning
			w.watchWishes(minute)
			asleep := 0.0
			const turns = 8
			for range turns {
				w.pass(hpaSeconds)
				total, _ := w.total()
				asleep += total / turns
			}
			tolerance := 0.15
			if c.goal > 0 {
				tolerance = 0.3 // what a goal adds is still worked out from the last requests
			}
			if want := awake * morning / evening; math.Abs(asleep/want-1) > tolerance {
				t.Errorf("with no pod the total is %.0f, and the evening's pod makes it %.0f", asleep, want)
			}
		})
	})
}
