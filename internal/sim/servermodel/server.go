package servermodel

import (
	"math"
	"slices"
	"sort"
)

// Server has a queue of its own, and serves it in order. It is not safe for concurrent use.
//
// Steps are all alike until a request comes, gets its first token or ends. So it plays a whole run of them at once.
type Server struct {
	// OnFirstToken, if set, is told how long each request waited for its first token.
	OnFirstToken func(r Request, waited float64)
	// OnAnswer, if set, is told of each answer of several tokens when it ends.
	OnAnswer func(Answer)

	spec    Spec
	started float64

	queue []Request
	// turnedAway is how many of the queue found no room in the present step. The others have come since it began.
	turnedAway int
	// reading are the requests whose prompts the present step reads. unread is what it leaves of the last one.
	reading []Request
	unread  float64
	// generating is in the order in which its requests will finish. context and tokensPerStep are their sums.
	generating             []generation
	context, tokensPerStep float64
	cache                  cache

	// steps counts those that are done. The present one began at stepStart, and takes stepTime.
	steps, stepStart, stepTime float64
	// The present run ends at nextEvent, when lastStep steps are done.
	lastStep, nextEvent float64

	gauges gauges
	totals Totals
}

type generation struct {
	// lastStep is the count of steps at which the request is done.
	lastStep                          float64
	context, tokensPerStep, ownTokens float64
	answer                            Answer
}

// Answer is how a client saw its request served. The times are in seconds.
type Answer struct{ Sent, FirstToken, LastToken, LaterTokens float64 }

// TokenTime is the mean time between the answer's tokens.
func (a Answer) TokenTime() float64 { return (a.LastToken - a.FirstToken) / a.LaterTokens }

// New returns a server that becomes ready at the given time.
func New(spec Spec, now float64) *Server {
	return &Server{spec: spec, started: now, stepStart: now, nextEvent: math.Inf(1), cache: cache{size: spec.CacheTokens}, totals: newTotals()}
}

// Running counts the requests that have been admitted. Unlike the gauge, it includes those that end with the present step.
func (s *Server) Running() int { return len(s.reading) + len(s.generating) }

// Queue returns the requests that wait, for room or for the next step. It must not be changed.
func (s *Server) Queue() []Request { return s.queue }

// InFlight counts the requests that run or wait.
func (s *Server) InFlight() int { return s.Running() + len(s.queue) }

// Totals returns the counters as of the last step before the last Advance.
func (s *Server) Totals() *Totals { return &s.totals }

// NextEvent is when the counts of requests next change by themselves.
func (s *Server) NextEvent() float64 { return s.nextEvent }

// Add takes a request at its time of arrival. One that comes during a step waits for its end.
func (s *Server) Add(r Request) {
	s.Advance(r.At)
	s.queue = append(s.queue, r)
	if s.Running() == 0 {
		s.plan()
		return
	}
	s.endRunAt(s.steps + 1)
}

// Abandon takes the requests that were sent before a time out of the queue, as when their clients hang up, and returns them.
func (s *Server) Abandon(sentBefore float64) []Request {
	count := 0
	for count < len(s.queue) && s.queue[count].Sent() < sentBefore {
		count++
	}
	abandoned := s.queue[:count]
	s.queue = s.queue[count:]
	s.turnedAway = max(0, s.turnedAway-count)
	return abandoned
}

// Advance works until the given time.
func (s *Server) Advance(until float64) {
	for s.nextEvent <= until {
		s.generate(s.lastStep - s.steps)
		s.giveFirstTokens()
		s.retireFinished()
		s.setGauges()
		s.plan()
	}
	if s.Running() == 0 {
		s.stepStart = max(s.stepStart, until)
		return
	}
	// The run's last step is left to the loop above, whatever the rounding.
	if done := min(math.Floor((until-s.stepStart)/s.stepTime), s.lastStep-s.steps-1); done > 0 {
		s.generate(done)
		s.setGauges()
	}
}

func (s *Server) generate(steps float64) {
	s.steps += steps
	s.stepStart += steps * s.stepTime
	if len(s.generating) > 0 {
		s.totals.OutputTokens += steps * s.tokensPerStep
		s.totals.TokenTime.observe(s.stepTime, steps*float64(len(s.generating)))
	}
}

func (s *Server) giveFirstTokens() {
	read := len(s.reading)
	if s.unread > 0 {
		read--
	}
	for _, r := range s.reading[:read] {
		waited := s.stepStart - r.At
		s.totals.PromptTokens += r.Prompt // as in vLLM, cached or not
		s.totals.OutputTokens++
		s.totals.FirstToken.observe(waited, 1)
		if s.OnFirstToken != nil {
			s.OnFirstToken(r, waited)
		}
		s.startGenerating(r)
	}
	s.reading = slices.Delete(s.reading, 0, read)
}

func (s *Server) startGenerating(r Request) {
	steps := s.spec.laterSteps(r)
	if steps == 0 {
		s.finish(r.ownTokens())
		return
	}
	g := generation{lastStep: s.steps + steps, context: r.meanContext(), tokensPerStep: (math.Floor(r.Output) - 1) / steps, ownTokens: r.ownTokens()}
	g.answer = Answer{Sent: r.Sent(), FirstToken: s.stepStart, LaterTokens: math.Floor(r.Output) - 1}
	place := sort.Search(len(s.generating), func(i int) bool { return s.generating[i].lastStep > g.lastStep })
	s.generating = slices.Insert(s.generating, place, g)
	s.context += g.context
	s.tokensPerStep += g.tokensPerStep
}

func (s *Server) retireFinished() {
	done := 0
	for ; done < len(s.generating) && s.generating[done].lastStep <= s.steps; done++ {
		g := &s.generating[done]
		s.context -= g.context
		s.tokensPerStep -= g.tokensPerStep
		s.finish(g.ownTokens)
		if s.OnAnswer != nil {
			g.answer.LastToken = s.stepStart
			s.OnAnswer(g.answer)
		}
	}
	s.generating = slices.Delete(s.generating, 0, done)
}

func (s *Server) finish(ownTokens float64) {
	s.cache.own -= ownTokens
	s.totals.Finished++
}

// plan admits what fits, and begins a run of steps.
func (s *Server) plan() {
	promptTokens := s.admit()
	s.turnedAway = len(s.queue)
	if s.Running() == 0 {
		s.nextEvent = math.Inf(1)
		s.context, s.tokensPerStep, s.cache.own = 0, 0, 0 // so that errors of rounding do not add up
		return
	}
	s.stepTime = s.spec.stepTime(float64(s.Running()), promptTokens, s.context)
	if s.stepStart-s.started < s.spec.SlowFor {
		s.stepTime *= s.spec.Slowdown
	}
	if len(s.reading) > 0 {
		s.endRunAt(s.steps + 1)
	} else {
		s.endRunAt(s.generating[0].lastStep)
	}
}

func (s *Server) endRunAt(lastStep float64) {
	s.lastStep = lastStep
	s.nextEvent = s.stepStart + (lastStep-s.steps)*s.stepTime
}

// admit returns how many tokens of prompts the next step reads.
func (s *Server) admit() float64 {
	wanted := s.unread
	for len(s.queue) > 0 && wanted < promptBudget && s.hasRoomFor(s.queue[0]) {
		r := s.queue[0]
		s.queue = s.queue[1:]
		s.reading = append(s.reading, r)
		wanted += r.Prompt - s.cache.add(r)
	}
	s.unread = max(0, wanted-promptBudget)
	return min(wanted, promptBudget)
}

// hasRoomFor is always true on an idle server, so that no request waits for ever.
func (s *Server) hasRoomFor(r Request) bool {
	return s.Running() == 0 || s.Running() < s.spec.MaxBatch && s.cache.hasRoomFor(r)
}

// SlowDown makes all later runs of steps take so many times as long, as on a GPU that has got too hot.
func (s *Server) SlowDown(times float64) { s.spec.SlowFor, s.spec.Slowdown = math.Inf(1), times }
