package replay

import (
	"math"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

// steady keeps its size, and notes the fewest Ready pods and the most pods since the second minute.
type steady struct{ size, fewestReady, most int }

func (s *steady) Scale(now int, f *Fleet) int {
	if now <= 121 {
		s.fewestReady = len(f.servers)
	}
	s.fewestReady = min(s.fewestReady, len(f.servers))
	s.most = max(s.most, len(f.pods))
	return s.size
}

func largeTerms() Terms {
	terms := DefaultTerms()
	terms.Server = servermodel.Large()
	return terms
}

func playSteady(t *testing.T, terms Terms, load float64, scaler *steady) Result {
	t.Helper()
	terms.Min, terms.Max = scaler.size, scaler.size
	return scenario(t, terms, trace.Reading{Load: load}, trace.Reading{At: 1799, Load: load}).RunScaler(scaler)
}

// A pod that is offered twice what it can do loses half, and holds no more than its clients' patience.
func TestClientsGiveUp(t *testing.T) {
	for _, hold := range []time.Duration{0, time.Minute} {
		terms := largeTerms()
		terms.Patience, terms.GatewayTimeout = 5*time.Second, hold
		got := playSteady(t, terms, 2, &steady{size: 1})
		backlog := got.Timeline[len(got.Timeline)-1].Backlog
		if attainment := got.Judged.Attainment(); math.Abs(attainment-0.5) > 0.05 || backlog > 15 {
			t.Errorf("with a hold of %s, %.2f were served and %.0f s of work wait, want half and about 10 s", hold, attainment, backlog)
		}
	}
}

// No step of the large model is shorter than 29 ms.
func TestARequestMustMeetBothGoals(t *testing.T) {
	const loose, tight = time.Minute, 10 * time.Millisecond
	for goals, want := range map[Goals]float64{{loose, loose}: 1, {tight, loose}: 0, {loose, tight}: 0, {tight, tight}: 0} {
		terms := largeTerms()
		terms.Goals = goals
		if got := playSteady(t, terms, 0.5, &steady{size: 1}).Judged.Attainment(); got < 0 || math.Abs(got-want) > 0.02 {
			t.Errorf("%v: the attainment is %.3f, want %g", goals, got, want)
		}
	}
}

func TestDriftChangesTheWorkAndNotTheRate(t *testing.T) {
	for drift, want := range map[Drift]float64{{}: 1, {Prompts: 4}: 2.3, {LostPrefix: 3000}: 1.9, {Slowdown: 1.5}: 1.5} {
		terms := largeTerms()
		terms.WarmUp, terms.Drift = 15*time.Minute, drift
		got := playSteady(t, terms, 1, &steady{size: 4})
		work, rate := got.Judged.Work/got.WarmUp.Work, got.Judged.Requests/got.WarmUp.Requests
		if math.Abs(work/want-1) > 0.1 || math.Abs(rate-1) > 0.1 {
			t.Errorf("%+v: %.2f times the work in %.2f times the requests, want %g and 1", drift, work, rate, want)
		}
	}
}

// Each of 8 pods is replaced once, and is paid twice for the 2 minutes in which its successor starts.
func TestARolloutKeepsThePodsReady(t *testing.T) {
	terms := largeTerms()
	terms.WarmUp, terms.Drift = 15*time.Minute, Drift{Slowdown: 1.5}
	scaler := &steady{size: 8}
	got := playSteady(t, terms, 1, scaler)
	extra := (got.Judged.PodSeconds - got.WarmUp.PodSeconds) / 120
	if scaler.fewestReady != 8 || scaler.most != 10 || extra < 8 || extra > 10 {
		t.Errorf("%d to %d pods and %.1f starts, want 8 to 10 pods, and 8 starts with a short drain each", scaler.fewestReady, scaler.most, extra)
	}
}
