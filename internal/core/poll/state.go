package poll

import (
	"maps"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// State is the samples in memory and the health of their polls. It is immutable.
type State struct {
	// Snapshot has a signal only once each of its sources has answered, or is known not to
	// matter. With one missing, a lower-ranked source or half a sum could pass for the value.
	Snapshot samples.Snapshot

	catalog *dialect.Catalog
	signals map[gpu.Signal]signalState
	maxAge  time.Duration
	// names are the backend's, sorted. They are nil until it has listed them.
	names []string
}

type signalState struct {
	feed  *feed
	fault querier.Fault
	// succeeded is the oldest last success among the sources that have series.
	succeeded time.Time
	// firstFetch is what requests wait for. It is nil once that is over.
	firstFetch *firstFetch
}

// firstFetch is the first poll of a signal's sources.
type firstFetch struct {
	began time.Time
	done  chan struct{}
}

// Catalog returns the definitions under which the snapshot's samples were read.
func (s *State) Catalog() *dialect.Catalog { return s.catalog }

// Signals lists the signals in use.
func (s *State) Signals() []gpu.Signal { return slices.Sorted(maps.Keys(s.signals)) }

// Loaded reports whether all the signals can be read.
func (s *State) Loaded(signals ...gpu.Signal) bool {
	for _, signal := range signals {
		if _, ok := s.Snapshot[signal]; !ok {
			return false
		}
	}
	return true
}

// Fault says what is wrong with the backend for any of the signals, if anything is.
func (s *State) Fault(signals ...gpu.Signal) querier.Fault {
	for _, signal := range signals {
		state := s.signals[signal]
		if state.fault != "" {
			return state.fault
		}
		if !state.succeeded.IsZero() && time.Since(state.succeeded) > s.maxAge {
			return querier.Timeout // a query is hanging and has not failed yet
		}
	}
	return ""
}

// These two are no methods, so that they do not become promises.

// Lacks reports whether the backend has listed its names, and that one was not among them.
func Lacks(s *State, name string) bool {
	_, found := slices.BinarySearch(s.names, name)
	return s.names != nil && !found
}

// IsInUse reports whether a signal is polled.
func IsInUse(s *State, signal gpu.Signal) bool {
	_, inUse := s.signals[signal]
	return inUse
}

// clone returns a copy that may be changed until it is published.
func (s *State) clone() *State {
	next := *s
	next.Snapshot = maps.Clone(s.Snapshot)
	next.signals = maps.Clone(s.signals)
	return &next
}
