// Package trace reads a history of load: requests, per-pod utilization, or plain
// time and load.
package trace

import (
	"errors"
	"fmt"
	"math"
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

func checkSpan(span float64) error {
	switch {
	case !(span >= minSpan.Seconds()):
		return fmt.Errorf("the history spans %.3g s, and a replay needs %s; in a file, plain times are read as seconds", max(0, span), minSpan)
	case span > maxSpan.Seconds():
		return fmt.Errorf("the history spans %.0f days, over the limit of 31; look for a mistyped time", span/86400)
	}
	return nil
}

func blank(first, last float64) (*Trace, error) {
	if err := checkSpan(last - first); err != nil {
		return nil, err
	}
	n := int(last-first) + 1
	return &Trace{Load: make([]float64, n), LowerBound: make([]bool, n)}, nil
}

func (t *Trace) checked() (*Trace, error) {
	if mean := t.Mean(); !(mean > 0) || math.IsInf(mean, 0) {
		return nil, errors.New("the history holds no work")
	}
	return t, nil
}
