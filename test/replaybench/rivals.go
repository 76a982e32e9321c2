package main

import (
	"math"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// rival is another way to scale, modelled from its published rule. It has one constant to tune.
type rival struct {
	name  string
	build func(constant float64, terms replay.Terms) replay.Scaler
	// shipped is the constant that it comes with. A higher one is cheaper.
	shipped func(servermodel.Spec) float64
	tried   []float64
}

func always(constant float64) func(servermodel.Spec) float64 {
	return func(servermodel.Spec) float64 { return constant }
}

var requestsPerPod = []float64{4, 12, 32, 80, 300, 1500}

var rivals = []rival{
	{name: "llm-d", build: newInFlight, shipped: always(16), tried: requestsPerPod},
	{name: "llm-d, guarded", build: newGuardedQueue, shipped: always(16), tried: requestsPerPod},
	{name: "llm-d, latency", build: newLatency, shipped: always(1), tried: []float64{0.6, 1.5, 3, 30}},
	{name: "Knative", build: newKnative, shipped: func(s servermodel.Spec) float64 { return 0.7 * float64(s.MaxBatch) }, tried: requestsPerPod},
	{name: "Ray Serve", build: newRay, shipped: always(2), tried: requestsPerPod},
}

// countRequests returns the fleet's totals.
func countRequests(f *replay.Fleet) (running, waiting float64) {
	for _, server := range f.Servers() {
		running += float64(server.Running())
		waiting += float64(len(server.Queue()))
	}
	return running, waiting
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

func newInFlight(perPod float64, terms replay.Terms) replay.Scaler {
	return newUnderHPA(terms, after(5*time.Minute), after(5*time.Minute), func(f *replay.Fleet) float64 {
		running, waiting := countRequests(f)
		return (running + waiting) / perPod
	})
}

// newGuardedQueue ships with one pod for each waiting request. Its constant scales both of its terms.
func newGuardedQueue(perPod float64, terms replay.Terms) replay.Scaler {
	return newUnderHPA(terms, after(0), after(5*time.Minute), func(f *replay.Fleet) float64 {
		running, waiting := countRequests(f)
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
	firstBefore, tokenBefore := servermodel.NewHistogram(), servermodel.NewHistogram()
	strains := &recent{limit: 3}
	down := hpa.Rules{Stabilization: 3 * time.Minute, Policies: []hpa.Policy{{Pods: 1, Period: 2 * time.Minute}}}

	return newUnderHPA(terms, after(30*time.Second), down, func(f *replay.Fleet) float64 {
		first, token := f.Latencies()
		strain := max(p90Between(firstBefore, first)/3, p90Between(tokenBefore, token)/0.1) / slack
		firstBefore, tokenBefore = first, token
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

func (r *recent) add(value float64) {
	r.values = append(r.values[max(0, len(r.values)-r.limit+1):], value)
}

func (r *recent) mean(last int) float64 {
	values := r.values[max(0, len(r.values)-last):]
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

func (r *recent) quantile(rank float64) float64 {
	sorted := slices.Sorted(slices.Values(r.values))
	return sorted[int(rank*float64(len(sorted)-1))]
}

type knative struct {
	perPod     float64
	inFlight   recent
	panicUntil int
}

func newKnative(perPod float64, _ replay.Terms) replay.Scaler {
	return &knative{perPod: perPod, inFlight: recent{limit: 60}}
}

func (k *knative) Scale(now int, f *replay.Fleet) int {
	running, waiting := countRequests(f)
	k.inFlight.add(running + waiting)
	if now%2 != 0 {
		return f.Replicas()
	}
	ready := len(f.Servers())
	stable := roundUp(k.inFlight.mean(60) / k.perPod)
	burst := roundUp(k.inFlight.mean(6) / k.perPod)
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
	running, waiting := countRequests(f)
	r.inFlight.add(running + waiting)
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

// newOracle knows the arriving work exactly. It aims at a utilization for the latest work,
// or for the 90th percentile of the last scrapes if that is higher.
func newOracle(utilization float64, scrapes int, terms replay.Terms) replay.Scaler {
	offeredBefore := 0.0
	loads := &recent{limit: scrapes}
	return newUnderHPA(terms, after(0), after(5*time.Minute), func(f *replay.Fleet) float64 {
		load := (f.Offered() - offeredBefore) / replay.Period
		offeredBefore = f.Offered()
		loads.add(load)
		return max(load, loads.quantile(0.9)) / utilization
	})
}
