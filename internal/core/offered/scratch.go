package offered

import (
	"sync"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
)

// scratch is room for histories, which nothing needs once a lesson or a reading is over.
// It is reused, because they would be a third of a request's garbage.
type scratch struct {
	intervals []demand.Interval
	used      int
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrowScratch() *scratch { return scratches.Get().(*scratch) }

// release ends the life of every history that was made in it.
func (s *scratch) release() {
	s.used = 0
	scratches.Put(s)
}

// take returns an empty slice with room for so many intervals.
func (s *scratch) take(count int) []demand.Interval {
	start := s.used
	s.used += count
	if s.used > len(s.intervals) {
		s.intervals = make([]demand.Interval, 2*s.used) // earlier histories keep the old array
	}
	return s.intervals[start:start:s.used]
}
