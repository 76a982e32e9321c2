// Package spans tells whether a label had two values at the same time, or one after the other.
// For the cluster's label, the first means that a backend mixes clusters, and the second that one was renamed.
package spans

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Span runs from a first sample to a last one.
type Span struct{ First, Last gpu.Time }

// Overlaps reports whether two spans ran side by side. A relabelled series and its successor do not.
func (s Span) Overlaps(other Span) bool { return s.First <= other.Last && other.First <= s.Last }

// Join returns the span that covers both.
func (s Span) Join(other Span) Span {
	return Span{First: min(s.First, other.First), Last: max(s.Last, other.Last)}
}

// Named is one value of a label, and the time in which series had it.
type Named struct {
	Name string
	Span
}

// Names are the values that one label has had.
type Names []Named

// maxNames bounds the searches. Two names at once already show a mix.
const maxNames = 8

// With notes that a series had the given value during a span. It ignores an empty value.
func (n Names) With(name string, span Span) Names {
	known := slices.IndexFunc(n, func(other Named) bool { return other.Name == name })
	switch {
	case known >= 0:
		n[known].Span = n[known].Join(span)
	case name != "" && len(n) < maxNames:
		n = append(n, Named{name, span})
	}
	return n
}

// AreMixed reports whether any two values were in use at the same time.
func (n Names) AreMixed() bool {
	return slices.ContainsFunc(n, func(one Named) bool { return n.AreMixedWith(one.Name) })
}

// AreMixedWith reports whether another value was in use at the same time as the given one.
func (n Names) AreMixedWith(name string) bool {
	known := slices.IndexFunc(n, func(other Named) bool { return other.Name == name })
	if known < 0 { // there are more values than the list holds
		return len(n) > 0
	}
	return slices.ContainsFunc(n, func(other Named) bool { return other.Name != name && other.Overlaps(n[known].Span) })
}
