package replay

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/sizing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// traceOf holds each load until the next. The steps are in order, from time 0.
func traceOf(steps ...trace.Reading) *trace.Trace {
	seconds := int(steps[len(steps)-1].At) + 1
	history := &trace.Trace{Load: make([]float64, seconds), LowerBound: make([]bool, seconds)}
	for _, step := range steps {
		for second := int(step.At); second < seconds; second++ {
			history.Load[second] = step.Load
		}
	}
	return history
}

func scenario(t testing.TB, terms Terms, steps ...trace.Reading) *Scenario {
	t.Helper()
	s, err := NewScenario(traceOf(steps...), terms, 1)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

var onDemand = Policy{Metric: gpu.DemandMetric, Window: time.Minute, Target: 70}

// Queueing theory gives the answer for one pod, half busy: 0.5 x e^-2.5 of the work waits over 10 s.
func TestOnePodIsAnMM1Queue(t *testing.T) {
	terms := DefaultTerms()
	terms.Max = 1
	got := scenario(t, terms, trace.Reading{Load: 0.5}, trace.Reading{At: 48*3600 - 1, Load: 0.5}).Run(Policy{Metric: gpu.UtilizationMetric, Window: time.Minute, Target: 70})
	if want := 0.5 * math.Exp(-2.5); math.Abs(got.Late-want) > 0.008 || got.PodHours != 48 || got.Events != 0 {
		t.Errorf("got %.4f late in %g hours with %d events, want %.4f in 48 with none", got.Late, got.PodHours, got.Events, want)
	}
}

func TestSmallRequestsKeepASteadySize(t *testing.T) {
	terms := DefaultTerms()
	terms.HasSmallRequests = true
	for _, c := range []struct {
		load   float64
		policy Policy
		pods   float64
	}{
		{2.55, onDemand, 4},
		{0.4, Policy{Metric: gpu.UtilizationMetric, Window: time.Minute, Target: 25}, 2},
	} {
		got := scenario(t, terms, trace.Reading{Load: c.load}, trace.Reading{At: 7199, Load: c.load}).Run(c.policy)
		if pods := got.PodHours / 2; math.Abs(pods-c.pods) > 0.1 || got.Late > 0 {
			t.Errorf("a load of %g got %.2f pods and %g late, want %g and none", c.load, pods, got.Late, c.pods)
		}
	}
}

var servers = map[string]servermodel.Spec{"plain": servermodel.Plain(), "small": servermodel.Small(), "large": servermodel.Large()}

// 12 pods' work needs 18 at 70%. However long they take to start, the queue is answered once.
func TestDemandAnswersAStep(t *testing.T) {
	for name, server := range servers {
		for _, start := range []time.Duration{2 * time.Minute, 8 * time.Minute} {
			t.Run(fmt.Sprint(name, start), func(t *testing.T) {
				t.Parallel()
				terms := DefaultTerms()
				terms.Server = server
				terms.ColdStart = start
				got := scenario(t, terms, trace.Reading{Load: 2}, trace.Reading{At: 360, Load: 12}, trace.Reading{At: 1500, Load: 12}).Run(onDemand)
				peak := slices.MaxFunc(got.Timeline, func(a, b Point) int { return a.Replicas - b.Replicas }).Replicas
				afterAMinute := got.Timeline[(360+60)/Period].Replicas
				if afterAMinute < 17 || peak > 27 {
					t.Errorf("%d pods a minute after the step and %d at the peak, want from 17 to 27", afterAMinute, peak)
				}
			})
		}
	}
}

// More pods make each batch smaller, and a pod must not look smaller for that. 70/50 is 1.4.
func TestALowTargetCostsOnlyItsShare(t *testing.T) {
	low := onDemand
	low.Target = 50
	for _, server := range []string{"small", "large"} {
		terms := DefaultTerms()
		terms.Server = servers[server]
		peak := scenario(t, terms, trace.Reading{Load: 3}, trace.Reading{At: 900, Load: 8}, trace.Reading{At: 2100, Load: 3}, trace.Reading{At: 3600, Load: 3})
		ratio := peak.Run(low).PodHours / peak.Run(onDemand).PodHours
		t.Logf("%s: a target of 50 costs %.2f times a target of 70", server, ratio)
		if ratio > 1.5 {
			t.Error("it must cost at most 1.5 times as much")
		}

		flat := scenario(t, terms, trace.Reading{Load: 10}, trace.Reading{At: 3600, Load: 10})
		if ratio := flat.Run(low).PodHours / flat.Run(onDemand).PodHours; ratio > 1.5 {
			t.Errorf("%s: on a steady load it costs %.2f times as much, want at most 1.5", server, ratio)
		}

		// This needs 8 pods at 50. An HPA rounds up, and keeps a pod that is within its tolerance.
		steady := scenario(t, terms, trace.Reading{Load: 4}, trace.Reading{At: 3600, Load: 4}).Run(low).Timeline
		last := steady[len(steady)-1]
		largest := slices.MaxFunc(steady, func(a, b Point) int { return a.Replicas - b.Replicas })
		if last.Replicas < 8 || largest.Replicas > 9 {
			t.Errorf("%s: a steady load goes up to %d pods and ends with %d, want 8 or 9", server, largest.Replicas, last.Replicas)
		}
	}
}

// Pods that come late leave a queue that every later request waits behind. So the first ask must be nearly the last.
func TestAStepBehindAGatewayIsAnsweredAtOnce(t *testing.T) {
	terms := DefaultTerms()
	terms.Server = servermodel.Large()
	terms.GatewayTimeout, terms.Patience = time.Minute, 30*time.Second
	step := scenario(t, terms, trace.Reading{Load: 2}, trace.Reading{At: 360, Load: 12}, trace.Reading{At: 3240, Load: 2}, trace.Reading{At: 3599, Load: 2})
	policy := onDemand
	policy.Behavior = new(sizing.Advise(sizing.Facts{StartTime: terms.ColdStart}).Behavior)
	result := step.Run(policy)

	const needed = 12 / 0.7
	firstAsk := slices.IndexFunc(result.Timeline, func(p Point) bool { return p.Replicas > 4 })
	if got := float64(result.Timeline[firstAsk].Replicas); got < 0.9*needed || got > 1.5*needed {
		t.Errorf("the first ask is for %g pods, want about %.0f", got, needed)
	}
	if result.Late > 0.055 {
		t.Errorf("%.1f%% of the work is late, want at most 5.5%%", 100*result.Late)
	}
}

func TestTwoRunsAgree(t *testing.T) {
	terms := DefaultTerms()
	terms.Server = servermodel.Small()
	s := scenario(t, terms, trace.Reading{Load: 1}, trace.Reading{At: 200, Load: 3}, trace.Reading{At: 600, Load: 3})
	if !reflect.DeepEqual(s.Run(onDemand), s.Run(onDemand)) {
		t.Error("two runs differ")
	}
}

// watcher keeps the size, and notes the mean gpu_demand of the pods at each turn of the HPA.
type watcher struct {
	*adapter
	means []float64
}

func (w *watcher) Scale(now int, f *Fleet) int {
	w.adapter.Scale(now, f)
	if now%Period == HPAPhase {
		w.means = append(w.means, trace.Mean(w.read(now, f).Values))
	}
	return f.Replicas()
}

func demandOfFourPods(t *testing.T, history *trace.Trace, terms Terms) []float64 {
	t.Helper()
	terms.Min, terms.Max = 4, 4
	s, err := NewScenario(history, terms, 1)
	if err != nil {
		t.Fatal(err)
	}
	w := &watcher{adapter: newAdapter(terms, onDemand)}
	s.RunScaler(w)
	return w.means
}

// Without the batch limit, a pod that has only ever been lightly loaded reads high, and one that is nearly full reads under 70 until a queue shows its limit.
func TestDemandIsProportionalToLoad(t *testing.T) {
	for _, server := range []string{"small", "large"} {
		for _, percent := range []float64{20, 40, 60, 80} {
			history := traceOf(trace.Reading{Load: 4 * percent / 100}, trace.Reading{At: 900, Load: 4 * percent / 100})
			for tellsCapacity, mostAbove := range map[bool]float64{true: 6, false: max(15, 60-percent)} {
				terms := DefaultTerms()
				terms.Server = servers[server]
				terms.TellsCapacity = tellsCapacity
				got := trace.Mean(demandOfFourPods(t, history, terms)[20:])
				mostBelow := map[bool]float64{true: 8, false: max(8, percent-62)}[tellsCapacity]
				if got < percent-mostBelow || got > percent+mostAbove {
					t.Errorf("%s at %g%%, with capacity %t, reads %.0f", server, percent, tellsCapacity, got)
				}
			}
		}
	}
}

// The prompts get 10 times as long while the traffic falls, so that each token takes as long as before.
func TestDemandFollowsAChangeOfPrompts(t *testing.T) {
	terms := DefaultTerms()
	terms.Server = servermodel.Large()
	terms.TellsCapacity = true
	history := &trace.Trace{Load: slices.Repeat([]float64{2.4}, 1200)}
	random := rand.New(rand.NewPCG(1, 1))
	for at := 0.0; at < 1200; {
		r := trace.Request{At: at, Prompt: 300, Output: 200}
		if at > 600 {
			r.Prompt = 3000
		}
		r.Work = terms.Server.Work(tokensOf(r))
		history.Requests = append(history.Requests, r)
		at += random.ExpFloat64() * r.Work / 2.4
	}
	means := demandOfFourPods(t, history, terms)
	for start := 300 / Period; start+8 <= len(means); start += 8 {
		if got := trace.Mean(means[start : start+8]); got < 52 || got > 72 {
			t.Errorf("from %d s, a load of 60%% reads %.0f", start*Period, got)
		}
	}
}

func TestRecommend(t *testing.T) {
	results := []Result{{PodHours: 30, Late: 0.01}, {PodHours: 10, Late: 0.3}, {PodHours: 20, Late: 0.04}, {PodHours: 40, Late: 0.01}}
	if best, met := Recommend(results, 0.05); best.PodHours != 20 || !met {
		t.Errorf("got %+v, want the cheapest within the limit", best)
	}
	if best, met := Recommend(results, 0); best.PodHours != 30 || met {
		t.Errorf("got %+v, want the cheaper of the least late", best)
	}
}
