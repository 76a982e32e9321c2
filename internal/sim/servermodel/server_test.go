package servermodel

import (
	"math"
	"math/rand/v2"
	"testing"
)

func near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*want }

// offer plays an hour of random arrivals on a warm server.
func offer(spec Spec, perSecond float64, r Request) *Server {
	random := rand.New(rand.NewPCG(1, 1))
	s := New(spec, -spec.SlowFor)
	for r.At < 3600 {
		s.Add(r)
		r.At += random.ExpFloat64() / perSecond
	}
	s.Advance(3600)
	return s
}

func TestSmallMatchesTheT4(t *testing.T) {
	for _, measured := range []struct{ perSecond, tokenTime, running float64 }{{1, 0.0175, 2.4}, {2, 0.020, 5.6}, {4, 0.0247, 15.1}, {8, 0.0743, 71}} {
		times := offer(Small(), measured.perSecond, Request{Prompt: 200, Output: 140}).Totals().TokenTime
		tokenTime, running := times.Sum/times.Count, times.Sum/3600
		if !near(tokenTime, measured.tokenTime, 0.12) || !near(running, measured.running, 0.12) {
			t.Errorf("got %.4f s a token with %.1f running, want %+v", tokenTime, running, measured)
		}
	}
}

func TestLargeMatchesTheH100s(t *testing.T) {
	for batch, want := range map[int]float64{1: 0.0298, 16: 0.0342, 32: 0.0386, 64: 0.0502} {
		s := New(Large(), -1000)
		for range batch {
			s.Add(Request{Output: 128})
		}
		s.Advance(60)
		if times := s.Totals().TokenTime; !near(times.Sum/times.Count, want, 0.03) {
			t.Errorf("a batch of %d takes %.4f s a token, want %g", batch, times.Sum/times.Count, want)
		}
	}
	s := New(Large(), -1000)
	s.Add(Request{Prompt: 8192, Output: 1})
	s.Advance(60)
	if got := s.Totals().FirstToken.Sum; !near(got, 0.845, 0.03) {
		t.Errorf("a prompt of 8192 takes %.3f s, want 0.845", got)
	}
}

func TestWorkGivesTheTopRate(t *testing.T) {
	for name, r := range map[string]Request{"the batch is the limit": {Prompt: 200, Output: 140}, "the cache is the limit": {Prompt: 8000, Output: 300}} {
		top := 1 / Small().Work(r)
		s := offer(Small(), 2*top, r)
		if got := s.Totals().Finished / 3600; !near(got, top, 0.03) {
			t.Errorf("%s: %.2f requests a second, want %.2f", name, got, top)
		}
	}
}

func TestANewServerIsSlow(t *testing.T) {
	s := New(Small(), 0)
	s.Add(Request{Output: 1})
	s.Advance(1)
	if got, want := s.Totals().FirstToken.Sum, 1.3*Small().Alone; !near(got, want, 0.001) {
		t.Errorf("the first token took %g s, want %g", got, want)
	}
}
