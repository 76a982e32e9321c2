package main

import (
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// The rules in this file are modelled from what their projects publish.

// countRequests returns the fleet's totals. A gateway's queue counts as waiting.
func countRequests(f *replay.Fleet) (running, waiting float64) {
	for _, server := range f.Servers() {
		running += float64(server.Running())
		waiting += float64(len(server.Queue()))
	}
	return running, waiting + float64(len(f.Held()))
}

func roundUp(pods float64) int { return int(math.Ceil(pods)) }

// underHPA reads a wish at each scrape. An HPA with an AverageValue target of 1 then acts on it, as under KEDA.
type underHPA struct {
	read       func(f *replay.Fleet) float64
	controller hpa.Controller
	wish       float64
}

func newUnderHPA(terms replay.Terms, up, down hpa.Rules, read func(*replay.Fleet) float64) *underHPA {
	controller := hpa.Controller{Min: terms.Min, Max: terms.Max, Behavior: &hpa.Behavior{Up: up, Down: down}}
	return &underHPA{read: read, controller: controller, wish: math.NaN()}
}

func (u *underHPA) Scale(now int, f *replay.Fleet) int {
	if now%replay.Period == 0 {
		u.wish = u.read(f)
	}
	if now%replay.Period != replay.HPAPhase || math.IsNaN(u.wish) {
		return f.Replicas()
	}
	seen := hpa.Object{Replicas: f.Replicas(), Existing: f.Replicas(), Value: u.wish}
	return u.controller.Decide(time.Duration(now)*time.Second, f.Replicas(), seen.ProposeForAverage(1, hpa.Stock()).Replicas)
}

// after has the HPA's default speed, which is doubling or 4 pods in 15 s.
func after(stabilization time.Duration) hpa.Rules {
	rules := hpa.WithScaleDownWindow(0).Up
	rules.Stabilization = stabilization
	return rules
}

const scrapesPerMinute = minute / replay.Period

func inFlight(f *replay.Fleet) float64 {
	running, waiting := countRequests(f)
	return running + waiting
}

// newArrivalMeter returns a function that counts the requests since its last call.
func newArrivalMeter() func(*replay.Fleet) float64 {
	before := 0.0
	return func(f *replay.Fleet) float64 {
		arrived := f.Arrived() - before
		before = f.Arrived()
		return arrived
	}
}

func onInFlight(behavior *hpa.Behavior) func(float64, replay.Terms) replay.Scaler {
	return func(perPod float64, terms replay.Terms) replay.Scaler {
		return newUnderHPA(terms, behavior.Up, behavior.Down, func(f *replay.Fleet) float64 { return inFlight(f) / perPod })
	}
}

// onRate divides the arrivals of the last minute by a rate for each pod.
func onRate(behavior *hpa.Behavior) func(float64, replay.Terms) replay.Scaler {
	return func(perPod float64, terms replay.Terms) replay.Scaler {
		arrived, rates := newArrivalMeter(), &recent{limit: scrapesPerMinute}
		return newUnderHPA(terms, behavior.Up, behavior.Down, func(f *replay.Fleet) float64 {
			rates.add(arrived(f) / replay.Period)
			return rates.mean(scrapesPerMinute) / perPod
		})
	}
}

// newGuardedQueue ships with one pod for each waiting request. Its constant scales both of its terms.
func newGuardedQueue(perPod float64, terms replay.Terms) replay.Scaler {
	return newUnderHPA(terms, after(0), after(5*time.Minute), func(f *replay.Fleet) float64 {
		running, waiting := countRequests(f)
		if terms.GatewayTimeout > 0 {
			waiting = float64(len(f.Held())) // it reads the router's queue, where there is one
		}
		wish := max(16*waiting, running) / perPod
		size := float64(f.Replicas())
		if wish <= size {
			return wish
		}
		starting := size - float64(len(f.Servers()))
		return max(wish-starting, size)
	})
}

// newLatency has goals of 3 s to the first token and 100 ms a token. Its constant multiplies both.
func newLatency(slack float64, terms replay.Terms) replay.Scaler {
	const high, low = 0.55, 0.40
	// These hold the scrapes of the last minute.
	firsts, tokens := []servermodel.Histogram{servermodel.NewHistogram()}, []servermodel.Histogram{servermodel.NewHistogram()}
	up := hpa.Rules{Stabilization: 30 * time.Second, Policies: []hpa.Policy{{Percent: 100, Period: time.Minute}, {Pods: 4, Period: time.Minute}}}
	strains := &recent{limit: 3}
	down := hpa.Rules{Stabilization: 3 * time.Minute, Policies: []hpa.Policy{{Pods: 1, Period: 2 * time.Minute}}}

	return newUnderHPA(terms, up, down, func(f *replay.Fleet) float64 {
		first, token := f.Latencies()
		strain := max((heldFor(f)+p90Between(firsts[0], first))/3, p90Between(tokens[0], token)/0.1) / slack
		firsts, tokens = keepLast(firsts, first, scrapesPerMinute), keepLast(tokens, token, scrapesPerMinute)
		strains.add(min(2, strain))

		size, ready := float64(f.Replicas()), float64(len(f.Servers()))
		switch strain := strains.mean(3); {
		case strain > high:
			return max(size, strain*ready/high)
		case strain < low:
			return size * strain / low
		default:
			return size
		}
	})
}

// heldFor stands for the part of the first token's time that passes in the gateway: the age of its queue.
func heldFor(f *replay.Fleet) float64 {
	held := f.Held()
	if len(held) == 0 {
		return 0
	}
	return held[len(held)-1].At - held[0].At
}

func p90Between(before, after servermodel.Histogram) float64 {
	between := servermodel.NewHistogram()
	between.Add(after, 1)
	between.Add(before, -1)
	p90, _ := between.Buckets().Quantile(0.9)
	return p90
}

// recent keeps the last values.
type recent struct {
	limit  int
	values []float64
}

func keepLast[T any](values []T, value T, limit int) []T {
	return append(values[max(0, len(values)-limit+1):], value)
}

func (r *recent) add(value float64) { r.values = keepLast(r.values, value, r.limit) }

func (r *recent) mean(last int) float64 {
	values := r.values[max(0, len(r.values)-last):]
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

func (r *recent) highest() float64 { return slices.Max(r.values) }

type knative struct {
	perPod     float64
	read       func(*replay.Fleet) float64
	readings   recent
	panicUntil int
}

func newKnative(perPod float64, _ replay.Terms) replay.Scaler {
	return &knative{perPod: perPod, read: inFlight, readings: recent{limit: 60}}
}

func newKnativeOnRate(perPod float64, _ replay.Terms) replay.Scaler {
	return &knative{perPod: perPod, read: newArrivalMeter(), readings: recent{limit: 60}}
}

func (k *knative) Scale(now int, f *replay.Fleet) int {
	k.readings.add(k.read(f))
	if now%2 != 0 {
		return f.Replicas()
	}
	ready := len(f.Servers())
	stable := roundUp(k.readings.mean(60) / k.perPod)
	burst := roundUp(k.readings.mean(6) / k.perPod)
	if burst >= 2*ready {
		k.panicUntil = now + 60
	}
	if now < k.panicUntil {
		return max(f.Replicas(), burst, stable)
	}
	return max(stable, ready/2)
}

type ray struct {
	perPod   float64
	inFlight recent
	// wantedMore and wantedFewer count the seconds in a row with such a wish.
	wantedMore, wantedFewer int
}

func newRay(perPod float64, _ replay.Terms) replay.Scaler {
	return &ray{perPod: perPod, inFlight: recent{limit: 30}}
}

func (r *ray) Scale(_ int, f *replay.Fleet) int {
	r.inFlight.add(inFlight(f))
	wish := max(1, roundUp(r.inFlight.mean(30)/r.perPod))
	r.wantedMore++
	r.wantedFewer++
	if wish <= f.Replicas() {
		r.wantedMore = 0
	}
	if wish >= f.Replicas() {
		r.wantedFewer = 0
	}
	if r.wantedMore <= 30 && r.wantedFewer <= 600 {
		return f.Replicas()
	}
	r.wantedMore, r.wantedFewer = 0, 0
	return wish
}

// fixedSize does not scale, after its first second.
type fixedSize int

func (size fixedSize) Scale(int, *replay.Fleet) int { return int(size) }
