package servermodel

import (
	"math"
	"math/rand/v2"
	"strings"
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
			s.Add(Request{Prompt: 512, Output: 128})
		}
		s.Advance(3.5) // all the prompts have been read
		before := *s.Totals()
		s.Advance(3.7)
		after := s.Totals().TokenTime
		if got := (after.Sum - before.TokenTime.Sum) / (after.Count - before.TokenTime.Count); !near(got, want, 0.02) {
			t.Errorf("a batch of %d takes %.4f s a token, want %g", batch, got, want)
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
	speculating := Large()
	speculating.Drafted = 1.5
	for server, spec := range map[string]Spec{"small": Small(), "large": Large(), "speculating": speculating} {
		for _, r := range []Request{
			{Prompt: 200, Output: 140},                 // the batch is the limit
			{Prompt: 8000, Output: 300},                // the small one's cache is
			{Prompt: 6000, Output: 20},                 // the budget for prompts is
			{Prompt: 30_000, Output: 50},               // a prompt takes several steps
			{Prompt: 800, Output: 1},                   // nothing is generated
			{Prompt: 60, Output: 1},                    // and the batch is the limit
			{Prompt: 8000, Shared: 7500, Output: 100},  // only a shared prefix lets the batch fit in the cache
			{Prompt: 8000, Shared: 4000, Output: 1000}, // and here it does not
		} {
			top := 1 / spec.Work(r)
			const requests = 5000
			s := New(spec, -spec.SlowFor)
			for range requests {
				s.Add(r)
			}
			var end float64
			for s.InFlight() > 0 {
				end = s.NextEvent()
				s.Advance(end)
			}
			if got := requests / end; !near(got, top, 0.02) {
				t.Errorf("%s with %+v: %.3f requests a second, want %.3f", server, r, got, top)
			}
			if got := s.Totals(); !near(got.OutputTokens, requests*r.Output, 1e-6) || got.PromptTokens != requests*r.Prompt {
				t.Errorf("%s with %+v: counted %g tokens of prompts and %g of answers", server, r, got.PromptTokens, got.OutputTokens)
			}
		}
	}
}

// slow takes a second for each step, and one more for each 1,000 tokens of prompts.
var slow = Spec{Alone: 1, PerPromptToken: 0.001, MaxBatch: 2, CacheTokens: 10_000}

// wantAt checks series by their names without "vllm:".
func wantAt(t *testing.T, s *Server, at float64, want map[string]float64) {
	t.Helper()
	s.Advance(at)
	got := map[string]float64{}
	for _, reading := range s.Scrape() {
		got[strings.TrimPrefix(reading.Name, "vllm:")] = reading.Value
	}
	for name, value := range want {
		if reading, exists := got[name]; !exists || !near(reading, value, 1e-9) {
			t.Errorf("at %g s, %s is %g, want %g", at, name, reading, value)
		}
	}
}

const running, waiting, finished = "num_requests_running", "num_requests_waiting", "request_success_total"

func TestGaugesAreSetAfterAStep(t *testing.T) {
	s := New(slow, 0)
	s.Add(Request{Output: 10})
	wantAt(t, s, 0.9, map[string]float64{running: 0})
	s.Add(Request{At: 3.5, Output: 10})
	s.Add(Request{At: 3.5, Output: 10})
	wantAt(t, s, 4.9, map[string]float64{running: 1, waiting: 0, "generation_tokens_total": 4})
	wantAt(t, s, 5.1, map[string]float64{running: 2, waiting: 1, "time_to_first_token_seconds_sum": 1 + 1.5})
	wantAt(t, s, 10.1, map[string]float64{running: 1, waiting: 1, finished: 1})
}

func TestARequestOfOneTokenRunsOnlyIfItsPromptIsCut(t *testing.T) {
	s := New(slow, 0)
	s.Add(Request{Prompt: 1000, Output: 1})
	wantAt(t, s, 1.9, map[string]float64{running: 0, finished: 0})
	wantAt(t, s, 2.1, map[string]float64{running: 0, finished: 1, "inter_token_latency_seconds_count": 0})
	s.Add(Request{At: 10, Prompt: 9000, Output: 1})
	wantAt(t, s, 20, map[string]float64{running: 1, finished: 1})
	wantAt(t, s, 21.1, map[string]float64{running: 0, finished: 2})
}

func TestASharedPrefixIsReadAndStoredOnce(t *testing.T) {
	s := New(slow, 0)
	r := Request{Prompt: 7000, Shared: 6000, Output: 100}
	s.Add(r)
	r.At = 20 // a step has just begun
	s.Add(r)
	wantAt(t, s, 30, map[string]float64{running: 2, "kv_cache_usage_perc": 0.82, "prompt_tokens_total": 14_000, "time_to_first_token_seconds_sum": 8 + 3})
	wantAt(t, s, 200, map[string]float64{running: 0, "kv_cache_usage_perc": 0})
}

func TestContextSlowsAStep(t *testing.T) {
	s := New(Spec{Alone: 1, PerContextToken: 0.001, MaxBatch: 2}, 0)
	s.Add(Request{Prompt: 1995, Output: 10})
	wantAt(t, s, 100, map[string]float64{"inter_token_latency_seconds_sum": 9 * 3})
}

func TestDraftedTokensAreOneObservation(t *testing.T) {
	s := New(Spec{Alone: 1, Drafted: 2, MaxBatch: 2}, 0)
	s.Add(Request{Output: 31})
	wantAt(t, s, 100, map[string]float64{"generation_tokens_total": 31, "inter_token_latency_seconds_count": 10, "inter_token_latency_seconds_sum": 10})
}

func TestANewServerIsSlow(t *testing.T) {
	s := New(Small(), 0)
	s.Add(Request{Output: 1})
	s.Advance(1)
	if got, want := s.Totals().FirstToken.Sum, 1.3*Small().Alone; !near(got, want, 0.001) {
		t.Errorf("the first token took %g s, want %g", got, want)
	}
}
