package replay

import (
	"math"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// Goals are the longest wait for a first token, and the longest mean time between the later ones. 0 is no goal.
type Goals struct{ FirstToken, TokenTime time.Duration }

func misses(seconds float64, goal time.Duration) bool { return goal > 0 && seconds > goal.Seconds() }

// Tally is what a part of a replay cost, and how its requests were served. A request belongs to the part in which it was sent.
type Tally struct {
	// These are in pod-seconds. Lost work is late too.
	PodSeconds, Work, LateWork float64
	// Missed counts the Requests that broke a goal or were lost.
	Requests, Missed float64
}

// Cost is the pod-hours for each hour of work, so 1 is perfect.
func (t Tally) Cost() float64 { return share(t.PodSeconds, t.Work) }

// Late is the share of the work that waited too long, from 0 to 1.
func (t Tally) Late() float64 { return share(t.LateWork, t.Work) }

// Attainment is the share of the requests that met both goals, from 0 to 1.
func (t Tally) Attainment() float64 { return 1 - share(t.Missed, t.Requests) }

func share(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}

// ledger keeps the tallies of a replay.
type ledger struct {
	terms          Terms
	warmUp, judged Tally
}

func (l *ledger) at(second float64) *Tally {
	if second < l.terms.WarmUp.Seconds() {
		return &l.warmUp
	}
	return &l.judged
}

func (l *ledger) total() Tally {
	a, b := &l.warmUp, &l.judged
	return Tally{
		PodSeconds: a.PodSeconds + b.PodSeconds,
		Work:       a.Work + b.Work,
		LateWork:   a.LateWork + b.LateWork,
		Requests:   a.Requests + b.Requests,
		Missed:     a.Missed + b.Missed,
	}
}

func (l *ledger) noteArrival(r servermodel.Request, work float64) {
	tally := l.at(r.Sent())
	tally.Requests++
	tally.Work += work
}

// noteWait takes the wait for a first token, which is infinite for a request that was lost.
func (l *ledger) noteWait(r servermodel.Request, waited float64, server *servermodel.Spec) {
	if waited > l.terms.LateAfter.Seconds() {
		l.at(r.Sent()).LateWork += server.Work(r)
	}
	if math.IsInf(waited, 1) || misses(waited, l.terms.Goals.FirstToken) {
		l.at(r.Sent()).Missed++
	}
}

func (l *ledger) noteAnswer(a servermodel.Answer) {
	isCounted := misses(a.FirstToken-a.Sent, l.terms.Goals.FirstToken)
	if !isCounted && misses(a.TokenTime(), l.terms.Goals.TokenTime) {
		l.at(a.Sent).Missed++
	}
}
