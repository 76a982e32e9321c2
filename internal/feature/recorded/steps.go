package recorded

import (
	"math"
	"slices"
)

// steps has a value for each step from the first on, and NaN for a gap.
type steps struct {
	first  int
	values []float64
}

func (s steps) at(step int) (value float64, exists bool) {
	if step < s.first || step >= s.first+len(s.values) {
		return 0, false
	}
	value = s.values[step-s.first]
	return value, !math.IsNaN(value)
}

// raise sets a step's value, unless it is higher already.
func (s *steps) raise(step int, value float64) {
	if len(s.values) == 0 {
		s.first = step
	}
	if step < s.first {
		s.values = append(slices.Repeat([]float64{math.NaN()}, s.first-step), s.values...)
		s.first = step
	}
	for step >= s.first+len(s.values) {
		s.values = append(s.values, math.NaN())
	}
	if held, exists := s.at(step); !exists || value > held {
		s.values[step-s.first] = value
	}
}

// levelEdges gives so many steps, at both ends of each unbroken run, the value of the nearest step within it.
// A run that is too short for that stays as it is.
func (s steps) levelEdges(edge int) {
	for rest := s.values; len(rest) > 0; {
		length := slices.IndexFunc(rest, math.IsNaN)
		if length < 0 {
			length = len(rest)
		}
		if run := rest[:length]; length > 2*edge {
			for n := range edge {
				run[n], run[length-1-n] = run[edge], run[length-1-edge]
			}
		}
		rest = rest[min(length+1, len(rest)):]
	}
}
