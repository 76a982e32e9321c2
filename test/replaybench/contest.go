package main

import (
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// contest is one load on one kind of server.
type contest struct {
	load, server string
	terms        replay.Terms
	// scenarios differ only in their seed.
	scenarios []*replay.Scenario
}

func newContest(l load, server string, spec servermodel.Spec, start time.Duration) *contest {
	c := &contest{load: l.name, server: server, terms: replay.DefaultTerms()}
	c.terms.Server = spec
	c.terms.ColdStart = start
	seeds := uint64(3)
	if l.Duration() > 6*time.Hour {
		seeds = 1 // a long trace averages its own luck
	}
	for seed := range seeds {
		scenario, err := replay.NewScenario(l.Trace, c.terms, seed)
		exitOn(err)
		c.scenarios = append(c.scenarios, scenario)
	}
	return c
}

// score is the mean over the seeds. Only peak is the highest of them.
type score struct {
	hours, late           float64
	firstToken, tokenTime float64
	peak                  int
}

// entry plays one policy on a scenario.
type entry func(*replay.Scenario) replay.Result

// scores plays the entries on all cores.
func (c *contest) scores(entries ...entry) []score {
	scores := make([]score, len(entries))
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i, play := range entries {
		cores <- struct{}{}
		running.Go(func() {
			scores[i] = c.score(play)
			<-cores
		})
	}
	running.Wait()
	return scores
}

func (c *contest) score(play entry) score {
	var s score
	seeds := float64(len(c.scenarios))
	for _, scenario := range c.scenarios {
		result := play(scenario)
		s.hours += result.PodHours / seeds
		s.late += result.Late / seeds
		s.firstToken += result.FirstToken / seeds
		s.tokenTime += result.TokenTime / seeds
		for _, point := range result.Timeline {
			s.peak = max(s.peak, point.Replicas)
		}
	}
	return s
}

// tune plays a rival as shipped, then with its list of constants, and then narrows in on the given cost.
func (c *contest) tune(r rival, hours float64) []score {
	constants := append([]float64{r.shipped(c.terms.Server)}, r.tried...)
	scores := c.scores(r.with(constants...)...)
	for range 2 {
		closer := constantsAround(constants, scores, hours)
		constants = append(constants, closer...)
		scores = append(scores, c.scores(r.with(closer...)...)...)
	}
	return scores
}

// constantsAround returns two between the lowest constant that costs no more than hours, and the one below it.
func constantsAround(constants []float64, scores []score, hours float64) []float64 {
	cheap, dear := math.Inf(1), 0.0
	for i, constant := range constants {
		if scores[i].hours <= hours {
			cheap = min(cheap, constant)
		}
	}
	for _, constant := range constants {
		if constant < cheap {
			dear = max(dear, constant)
		}
	}
	if dear == 0 || math.IsInf(cheap, 1) {
		return nil
	}
	step := math.Cbrt(cheap / dear)
	return []float64{dear * step, cheap / step}
}

// bestAt gives a rival the benefit of every doubt: the least late of its settings that cost no
// more, or of any straight line from one of those to a dearer one. It fails if all of them cost more.
func bestAt(scores []score, hours float64) (best score, ok bool) {
	best.late = math.Inf(1)
	consider := func(s score) {
		if s.late < best.late {
			best, ok = s, true
		}
	}
	for _, cheap := range scores {
		if cheap.hours > hours {
			continue
		}
		consider(cheap)
		for _, dear := range scores {
			if dear.hours > hours {
				consider(between(cheap, dear, (hours-cheap.hours)/(dear.hours-cheap.hours)))
			}
		}
	}
	return best, ok
}

func between(a, b score, part float64) score {
	mix := func(a, b float64) float64 { return a + part*(b-a) }
	return score{
		hours:      mix(a.hours, b.hours),
		late:       mix(a.late, b.late),
		firstToken: mix(a.firstToken, b.firstToken),
		tokenTime:  mix(a.tokenTime, b.tokenTime),
		peak:       max(a.peak, b.peak),
	}
}
