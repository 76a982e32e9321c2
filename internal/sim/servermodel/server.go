package servermodel

import (
	"math"
	"slices"
	"sort"
)

const (
	// promptBudget is how many prompt tokens one step admits. A longer prompt gets a step of its own.
	promptBudget = 8192
	// tokenRounding absorbs the rounding errors of the token clock.
	tokenRounding = 1e-3
)

// Server has a queue of its own, and serves it in order. It is not safe for concurrent use.
type Server struct {
	// OnFirstToken, if set, is told how long each request waited for its first token.
	OnFirstToken func(r Request, waited float64)

	spec         Spec
	started, now float64

	queue []Request
	// admitting are the requests whose prompts the present step reads.
	admitting []Request
	// generating is in the order in which its requests will finish.
	generating []generation
	cacheUsed  float64

	// tokenClock counts steps. Between two events it runs evenly, at stepTime for each.
	tokenClock, stepTime float64
	nextEvent            float64

	totals Totals
}

type generation struct {
	// lastToken is the token clock at which the request is done.
	lastToken, cacheTokens float64
}

// New returns a server that becomes ready at the given time.
func New(spec Spec, now float64) *Server {
	return &Server{spec: spec, started: now, now: now, nextEvent: math.Inf(1), totals: newTotals()}
}

// Running counts the requests that have been admitted.
func (s *Server) Running() int { return len(s.admitting) + len(s.generating) }

// Queue returns the requests that wait. It must not be changed.
func (s *Server) Queue() []Request { return s.queue }

// InFlight counts the requests that run or wait.
func (s *Server) InFlight() int { return s.Running() + len(s.queue) }

// Totals returns the counters as of the last Advance.
func (s *Server) Totals() *Totals { return &s.totals }

// NextEvent is when the counts of requests next change by themselves.
func (s *Server) NextEvent() float64 { return s.nextEvent }

// Add takes a request at its time of arrival.
func (s *Server) Add(r Request) {
	s.Advance(r.At)
	s.queue = append(s.queue, r)
	if len(s.admitting) == 0 {
		s.plan()
	}
}

// Advance works until the given time.
func (s *Server) Advance(until float64) {
	for s.nextEvent <= until {
		s.generateUntil(s.nextEvent)
		s.giveFirstTokens()
		s.retireFinished()
		s.plan()
	}
	s.generateUntil(until)
}

func (s *Server) generateUntil(until float64) {
	elapsed := until - s.now
	if elapsed <= 0 {
		return
	}
	s.now = until
	if len(s.generating) == 0 {
		return
	}
	steps := elapsed / s.stepTime
	tokens := steps * float64(len(s.generating))
	s.tokenClock += steps
	s.totals.OutputTokens += tokens
	s.totals.TokenTime.observe(s.stepTime, tokens)
}

func (s *Server) giveFirstTokens() {
	for _, r := range s.admitting {
		s.totals.PromptTokens += r.Prompt
		s.totals.OutputTokens++
		s.totals.FirstToken.observe(s.now-r.At, 1)
		if s.OnFirstToken != nil {
			s.OnFirstToken(r, s.now-r.At)
		}
		g := generation{lastToken: s.tokenClock + r.Output - 1, cacheTokens: r.tokens()}
		place := sort.Search(len(s.generating), func(i int) bool { return s.generating[i].lastToken > g.lastToken })
		s.generating = slices.Insert(s.generating, place, g)
	}
	s.admitting = s.admitting[:0]
}

func (s *Server) retireFinished() {
	done := 0
	for done < len(s.generating) && s.generating[done].lastToken <= s.tokenClock+tokenRounding {
		s.cacheUsed -= s.generating[done].cacheTokens
		done++
	}
	s.generating = slices.Delete(s.generating, 0, done)
	s.totals.Finished += float64(done)
}

// plan admits what fits, and works out the next event.
func (s *Server) plan() {
	promptTokens := s.admit()
	s.stepTime = s.spec.stepTime(float64(s.Running())) + promptTokens*s.spec.PerPromptToken
	if s.now-s.started < s.spec.SlowFor {
		s.stepTime *= s.spec.Slowdown
	}
	switch {
	case len(s.admitting) > 0:
		s.nextEvent = s.now + s.stepTime
	case len(s.generating) > 0:
		s.nextEvent = s.now + s.stepTime*(s.generating[0].lastToken-s.tokenClock)
	default:
		s.nextEvent = math.Inf(1)
		s.tokenClock = 0
		s.cacheUsed = 0
	}
}

func (s *Server) admit() (promptTokens float64) {
	for len(s.queue) > 0 && promptTokens < promptBudget && s.hasRoomFor(s.queue[0]) {
		r := s.queue[0]
		s.queue = s.queue[1:]
		s.admitting = append(s.admitting, r)
		s.cacheUsed += r.tokens()
		promptTokens += r.Prompt
	}
	return promptTokens
}

// hasRoomFor is always true on an idle server, so that no request waits for ever.
func (s *Server) hasRoomFor(r Request) bool {
	if s.Running() == 0 {
		return true
	}
	fitsInCache := s.spec.CacheTokens == 0 || s.cacheUsed+r.tokens() <= s.spec.CacheTokens
	return fitsInCache && s.Running() < s.spec.MaxBatch
}
