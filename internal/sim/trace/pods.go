package trace

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
)

// A reading is late after so many of the usual intervals.
const lateAfter = 3

// intervals counts the times between readings, by their length in seconds.
type intervals map[float64]int

func (all intervals) median() float64 {
	total := 0
	for _, count := range all {
		total += count
	}
	passed := 0
	for _, length := range slices.Sorted(maps.Keys(all)) {
		passed += all[length]
		if passed > total/2 {
			return length
		}
	}
	return 0
}

// sumPods adds up the utilization of pods. Each reading holds until the pod's next, unless that is so late
// that the pod must have been away. It needs only one pod's readings at a time, in order and with one for each time.
func sumPods(names []string, readingsOf func(name string) []Reading, warn *warnings) (*Trace, error) {
	first, last := math.Inf(1), math.Inf(-1)
	gaps := intervals{}
	for _, name := range names {
		readings := readingsOf(name)
		for i, r := range readings {
			first, last = min(first, r.At), max(last, r.At)
			if i > 0 {
				gaps[r.At-readings[i-1].At]++
			}
		}
	}
	t, err := blank(first, last)
	if err != nil {
		return nil, err
	}
	if len(gaps) == 0 {
		return nil, errors.New("no pod has two readings")
	}
	usual := gaps.median()
	reporting := make([]float64, len(t.Load))
	var away []string
	for _, name := range names {
		readings := readingsOf(name)
		for i, r := range readings {
			until := r.At + usual
			switch rest := readings[i+1:]; {
			case len(rest) == 0:
			case rest[0].At-r.At <= lateAfter*usual:
				until = rest[0].At
			case len(away) == 0 || away[len(away)-1] != name:
				away = append(away, name)
			}
			for second := int(r.At - first); second < min(len(t.Load), int(until-first)); second++ {
				t.Load[second] += r.Load
				reporting[second]++
			}
		}
	}
	silent := 0.0
	for second, n := range reporting {
		t.LowerBound[second] = t.Load[second] >= saturated*n
		if n == 0 && second > 0 {
			t.Load[second] = t.Load[second-1] // missing is not zero
			silent++
		}
	}
	if len(away) > 0 {
		warn.add("the readings of %d of %d pods have gaps, such as those of %.60q: a pod counts as gone during a gap", len(away), len(names), away[0])
	}
	if silent > usual {
		warn.add("no pod has a reading for %s in all: the last load is held through such a gap, as a lower bound", asDuration(silent))
	}
	return t, nil
}

// onePerTime sorts a pod's readings, in place. It averages those of one time, which are of its several GPUs.
func onePerTime(readings []Reading) (merged []Reading) {
	slices.SortFunc(readings, func(a, b Reading) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Load, b.Load)) })
	var loads []float64
	merged = readings[:0]
	for i, r := range readings {
		loads = append(loads, r.Load)
		if i+1 == len(readings) || readings[i+1].At != r.At {
			merged = append(merged, Reading{At: r.At, Load: Mean(loads)})
			loads = loads[:0]
		}
	}
	return merged
}
