// Package trace reads a history of load: requests, per-pod utilization, or plain
// time and load.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	minSpan = 5 * time.Minute
	maxSpan = 31 * 24 * time.Hour
	// saturated is the mean utilization from which more work may have been offered than done.
	saturated = 0.95
)

// Trace is work over time, in pod-seconds: what keeps one pod fully busy for a second.
type Trace struct {
	// Load holds the work offered in each second, which is also a number of busy pods.
	Load []float64
	// Requests are set if the source lists them. Their work is in arbitrary units until ScaleTo.
	Requests []Request
	// InFlight is set if Load counts the requests in flight, of which a pod may run several.
	InFlight bool
	// LowerBound marks the seconds in which the pods were saturated, or nothing was recorded.
	LowerBound []bool
	// Warnings say what was assumed about a file, or left out of it.
	Warnings []string
}

// Request is one arrival, in seconds from the start. Prompt and Output are its tokens.
type Request struct{ At, Work, Prompt, Output float64 }

// Reading is the load on one pod, where 1 is fully busy, at a time in seconds.
type Reading struct{ At, Load float64 }

// Duration is how long the trace is.
func (t *Trace) Duration() time.Duration { return time.Duration(len(t.Load)) * time.Second }

// Mean is the mean number of busy pods.
func (t *Trace) Mean() float64 { return Mean(t.Load) }

// Mean averages values, which must not be empty.
func Mean(values []float64) float64 {
	total := 0.0
	for _, value := range values {
		total += value
	}
	return total / float64(len(values))
}

// ScaleTo multiplies all work so that it keeps that many pods busy on average.
func (t *Trace) ScaleTo(pods float64) {
	factor := pods / t.Mean()
	for i := range t.Load {
		t.Load[i] *= factor
	}
	for i := range t.Requests {
		t.Requests[i].Work *= factor
	}
}

func blank(first, last float64) (*Trace, error) {
	switch span := last - first; {
	case !(span >= minSpan.Seconds()):
		return nil, fmt.Errorf("the history spans %.3g s, and a replay needs %s; in a file, plain times are read as seconds", max(0, span), minSpan)
	case span > maxSpan.Seconds():
		return nil, fmt.Errorf("the history spans %.0f days, over the limit of 31; look for a mistyped time", span/86400)
	default:
		n := int(span) + 1
		return &Trace{Load: make([]float64, n), LowerBound: make([]bool, n)}, nil
	}
}

func (t *Trace) checked() (*Trace, error) {
	if mean := t.Mean(); !(mean > 0) || math.IsInf(mean, 0) {
		return nil, errors.New("the history holds no work")
	}
	return t, nil
}

func fromRequests(requests []Request) (*Trace, error) {
	slices.SortFunc(requests, func(a, b Request) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Work, b.Work), cmp.Compare(a.Prompt, b.Prompt))
	})
	first := requests[0].At
	t, err := blank(first, requests[len(requests)-1].At)
	if err != nil {
		return nil, err
	}
	for i := range requests {
		requests[i].At -= first
		t.Load[int(requests[i].At)] += requests[i].Work
	}
	t.Requests = requests
	return t.checked()
}

// FromPods adds up the utilization of pods, by name. Each reading holds until
// the pod's next, unless that is so late that the pod must have been away.
func FromPods(pods map[string][]Reading) (*Trace, error) {
	first, last := math.Inf(1), math.Inf(-1)
	var gaps []float64
	for name := range pods {
		readings := onePerTime(pods[name])
		pods[name] = readings
		for i, r := range readings {
			if first, last = min(first, r.At), max(last, r.At); i > 0 && r.At > readings[i-1].At {
				gaps = append(gaps, r.At-readings[i-1].At)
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
	slices.Sort(gaps)
	usual, reporting := gaps[len(gaps)/2], make([]float64, len(t.Load))
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		for i, r := range pods[name] {
			until := r.At + usual
			if rest := pods[name][i+1:]; len(rest) > 0 && rest[0].At-r.At <= 3*usual {
				until = rest[0].At
			}
			for second := int(r.At - first); second < min(len(t.Load), int(until-first)); second++ {
				t.Load[second] += r.Load
				reporting[second]++
			}
		}
	}
	for second, n := range reporting {
		if t.LowerBound[second] = t.Load[second] >= saturated*n; n == 0 && second > 0 {
			t.Load[second] = t.Load[second-1] // missing is not zero
		}
	}
	return t.checked()
}

// onePerTime sorts a pod's readings. It averages those of one time, which are of its several GPUs.
func onePerTime(readings []Reading) (merged []Reading) {
	slices.SortFunc(readings, func(a, b Reading) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Load, b.Load)) })
	var loads []float64
	for i, r := range readings {
		loads = append(loads, r.Load)
		if i+1 == len(readings) || readings[i+1].At != r.At {
			merged = append(merged, Reading{At: r.At, Load: Mean(loads)})
			loads = loads[:0]
		}
	}
	return merged
}

// FromSteps holds each load until the next.
func FromSteps(steps []Reading) (*Trace, error) {
	slices.SortStableFunc(steps, func(a, b Reading) int { return cmp.Compare(a.At, b.At) })
	t, err := blank(steps[0].At, steps[len(steps)-1].At)
	if err != nil {
		return nil, err
	}
	at := 0
	for second := range t.Load {
		for at+1 < len(steps) && steps[at+1].At-steps[0].At <= float64(second) {
			at++
		}
		t.Load[second] = steps[at].Load
	}
	return t.checked()
}
