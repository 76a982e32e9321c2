package measure

import (
	"cmp"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Tally gathers the values of a pod's devices, or of a group's pods.
type Tally struct {
	Values []float64
	Oldest gpu.Time
	// silent counts the parts that should have a value and have none. reason is the first one's.
	silent int
	reason gpu.Reason
}

// Add takes a part that has a value.
func (t *Tally) Add(value float64, at gpu.Time) {
	if t.Values == nil {
		t.Values = make([]float64, 0, 8)
		t.Oldest = at
	}
	t.Values = append(t.Values, value)
	t.Oldest = min(t.Oldest, at)
}

// AddSilent takes a part that should have a value, and has none.
func (t *Tally) AddSilent(reason gpu.Reason) {
	t.silent++
	t.reason = cmp.Or(t.reason, reason)
}

// Combine fills in a sum's silent parts with the mean of the rest: a sum that
// fell with each silent exporter would scale the workload down.
func (t *Tally) Combine(how gpu.Combine) Reading {
	switch {
	case len(t.Values) == 0:
		return Omitted(cmp.Or(t.reason, gpu.NoSeries))
	case !AddsUp(how):
		return Reading{Value: how.Of(t.Values), At: t.Oldest}
	case MostAreMissing(len(t.Values), t.silent):
		return Omitted(gpu.TooFewValues)
	}
	filling := float64(t.silent) * gpu.Mean.Of(t.Values)
	return Reading{Value: gpu.Sum.Of(t.Values) + filling, At: t.Oldest, Filled: t.silent}
}

// MostAreMissing reports whether too few parts have a value for a sum to be more than a guess.
func MostAreMissing(present, missing int) bool { return missing > present }

// AddsUp reports whether a combination grows with the number of its parts.
func AddsUp(how gpu.Combine) bool { return how == gpu.Sum || how == gpu.Total }
