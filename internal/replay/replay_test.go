package replay

import (
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func scenario(t *testing.T, terms Terms, steps ...trace.Reading) *Scenario {
	t.Helper()
	history, err := trace.FromSteps(steps)
	if err != nil {
		t.Fatal(err)
	}
	s, err := NewScenario(history, terms, 1)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

var onDemand = Policy{gpu.DemandMetric, time.Minute, 70}

// Queueing theory gives the answer for one pod, half busy: 0.5 x e^-2.5 of the work waits over 10 s.
func TestOnePodIsAnMM1Queue(t *testing.T) {
	terms := DefaultTerms()
	terms.Max = 1
	got := scenario(t, terms, trace.Reading{Load: 0.5}, trace.Reading{At: 48*3600 - 1, Load: 0.5}).Run(Policy{gpu.UtilizationMetric, time.Minute, 70})
	if want := 0.5 * math.Exp(-2.5); math.Abs(got.Late-want) > 0.008 || got.PodHours != 48 || got.Events != 0 {
		t.Errorf("got %.4f late in %g hours with %d events, want %.4f in 48 with none", got.Late, got.PodHours, got.Events, want)
	}
}

func TestDemandAnswersAStep(t *testing.T) {
	for _, capacity := range []int{1, 16} {
		terms := DefaultTerms()
		terms.Capacity = capacity
		s := scenario(t, terms, trace.Reading{Load: 2}, trace.Reading{At: 360, Load: 12}, trace.Reading{At: 3000, Load: 12})
		got, peak := s.Run(onDemand), 0
		for _, point := range got.Timeline {
			peak = max(peak, point.Replicas)
		}
		// 12 pods' work needs 17 at 70%. Nothing can help before the cold start has passed.
		if early, last := got.Timeline[(360+120)/period], got.Timeline[len(got.Timeline)-1]; early.Ready > 7 || peak > 45 || last.Replicas < 15 || last.Replicas > 26 || got.Late > 0.15 {
			t.Errorf("capacity %d: %d ready early, peak %d, end %d, %.2f late", capacity, early.Ready, peak, last.Replicas, got.Late)
		}
		if !reflect.DeepEqual(got, s.Run(onDemand)) {
			t.Error("two runs differ")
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
