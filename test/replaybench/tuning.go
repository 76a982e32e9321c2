package main

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
)

const (
	// nearEnough is how much lower an attainment may be, and still count as the same. It favors the rivals.
	nearEnough = 0.001
	// usualShare is the attainment that goals usually ask for.
	usualShare = 0.95
	// halvings is how often the gap between two constants is halved, for each question.
	halvings = 3
)

// run is a rival with one constant.
type run struct {
	constant       float64
	warmUp, judged replay.Tally
}

// trial has a rival's runs, by rising constant. It does not take a higher constant to be cheaper.
type trial struct {
	rival
	runs []run
}

func (t *trial) try(constant float64) {
	if t.isWhole {
		constant = math.Round(constant)
	}
	place, isKnown := slices.BinarySearchFunc(t.runs, constant, func(r run, c float64) int { return cmp.Compare(r.constant, c) })
	if !isKnown {
		result := t.play(constant)
		t.runs = slices.Insert(t.runs, place, run{constant, result.WarmUp, result.Judged})
	}
}

// tune narrows in on each figure that is reported.
func (t *trial) tune(o outcome) {
	for _, constant := range t.tried {
		t.try(constant)
	}
	ours := o.ours.Judged
	t.narrow(func() int { return t.cheapestWith(judged, ours.Attainment()) }, func(r run) bool { return !attains(r.judged, ours.Attainment()) })
	if ours.Late() > nearEnough {
		t.narrow(func() int { return t.leastLateFor(ours.Cost()) }, func(r run) bool { return r.judged.Cost() > ours.Cost() })
	}
	if o.drifts() {
		wanted := o.ours.WarmUp.Attainment()
		t.narrow(func() int { return t.cheapestWith(firstPart, wanted) }, func(r run) bool { return !attains(r.warmUp, wanted) })
	}
	if t.name == fixedName {
		t.narrow(func() int { return t.cheapestWith(judged, usualShare) }, func(r run) bool { return !attains(r.judged, usualShare) })
	}
}

// narrow tries constants between the best run and each of its neighbors that fails.
func (t *trial) narrow(best func() int, fails func(run) bool) {
	for range halvings {
		i := best()
		if i < 0 {
			return
		}
		constant := t.runs[i].constant
		for _, neighbor := range slices.Clone(t.runs[max(0, i-1):min(len(t.runs), i+2)]) {
			if fails(neighbor) {
				t.try(math.Sqrt(constant * neighbor.constant))
			}
		}
	}
}

func judged(r run) replay.Tally    { return r.judged }
func firstPart(r run) replay.Tally { return r.warmUp }

func attains(t replay.Tally, attainment float64) bool { return t.Attainment() >= attainment-nearEnough }

// lowest returns the index of the run with the lowest value, or -1 if all are infinite.
func (t *trial) lowest(value func(run) float64) int {
	best, least := -1, math.Inf(1)
	for i, r := range t.runs {
		if v := value(r); v < least {
			best, least = i, v
		}
	}
	return best
}

func (t *trial) cheapestWith(part func(run) replay.Tally, attainment float64) int {
	return t.lowest(func(r run) float64 {
		if !attains(part(r), attainment) {
			return math.Inf(1)
		}
		return part(r).Cost()
	})
}

func (t *trial) leastLateFor(cost float64) int {
	return t.lowest(func(r run) float64 {
		if r.judged.Cost() > cost {
			return math.Inf(1)
		}
		return r.judged.Late()
	})
}

// costAt is the lowest cost with an attainment. It is infinite if no run has that.
func (t *trial) costAt(attainment float64) float64 {
	missed := func(t replay.Tally) float64 { return 1 - t.Attainment() }
	return t.leastWithin(replay.Tally.Cost, missed, 1-attainment+nearEnough)
}

// lateAt is the least late work at a cost. It is infinite if every run costs more.
func (t *trial) lateAt(cost float64) float64 {
	return t.leastWithin(replay.Tally.Late, replay.Tally.Cost, cost)
}

// leastWithin gives a rival the benefit of the doubt: it counts the runs within the limit,
// and every straight line from one of those to a run beyond it.
func (t *trial) leastWithin(value, limited func(replay.Tally) float64, limit float64) float64 {
	least := math.Inf(1)
	for _, within := range t.runs {
		a := within.judged
		if limited(a) > limit {
			continue
		}
		least = min(least, value(a))
		for _, beyond := range t.runs {
			if b := beyond.judged; limited(b) > limit {
				part := (limit - limited(a)) / (limited(b) - limited(a))
				least = min(least, value(a)+part*(value(b)-value(a)))
			}
		}
	}
	return least
}
