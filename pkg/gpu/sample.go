// Package gpu is the vocabulary that the other packages share: signals,
// metrics, devices, samples, and the reasons for leaving a value out.
package gpu

import "time"

// Time is an instant in Unix milliseconds, which is Prometheus's resolution.
// A fleet holds millions of them, so it is a third the size of time.Time.
type Time int64

// At converts a wall-clock time.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

// Add returns t moved by d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns the duration from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t-u) * time.Millisecond }

// Wall converts back to a wall-clock time.
func (t Time) Wall() time.Time { return time.UnixMilli(int64(t)) }

// Sample is one reading. Slices of samples are in strictly increasing time order.
type Sample struct {
	At    Time
	Value float64
}

// Range holds the values that a signal can physically take, bounds included.
type Range struct{ Min, Max float64 }

// Contains is false for NaN.
func (r Range) Contains(v float64) bool { return v >= r.Min && v <= r.Max }
