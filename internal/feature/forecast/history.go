// Package forecast serves a floor under a workload's size, from its load on past days.
//
// The arithmetic is a pure function of that load (forecast.go, history.go, pattern.go).
// floors.go and histories.go feed it with the load that package hpalog has recorded.
package forecast

import (
	"math"
	"time"
)

const (
	// Step is the time that one reading of a history stands for.
	Step = 3 * time.Minute
	// Memory holds three of each weekday. With Step, it stays under the 11,000 points that Prometheus allows a query.
	Memory = 22 * day
	// Refresh is how often a forecast is learned anew. It looks at least a day back, so that is often enough.
	Refresh = time.Hour

	day = 24 * time.Hour
)

// History is a workload's total load. Each reading is the mean over the Step that ends at its time.
type History struct {
	first time.Time
	// loads are negative where nothing was recorded.
	loads []float32
}

const unknown = -1

// Add records a reading. They must come in order of time.
func (h *History) Add(at time.Time, load float64) {
	if h.loads == nil {
		h.first = at
	}
	for len(h.loads) < h.indexOf(at) {
		h.loads = append(h.loads, unknown)
	}
	if load >= 0 && load <= math.MaxFloat32 {
		h.loads = append(h.loads, float32(load))
	}
}

// recorded is how much time has a reading.
func (h *History) recorded() (total time.Duration) {
	for _, load := range h.loads {
		if load != unknown {
			total += Step
		}
	}
	return total
}

func (h *History) indexOf(at time.Time) int { return int(at.Sub(h.first).Round(Step) / Step) }

// peak is the highest load from a time until lead later. It is not known if most of that was not recorded.
func (h *History) peak(from time.Time, lead time.Duration) (load float64, known bool) {
	first, last := h.indexOf(from), h.indexOf(from.Add(lead))
	recorded := 0
	for i := max(0, first); i <= min(last, len(h.loads)-1); i++ {
		if h.loads[i] != unknown {
			recorded++
			load = max(load, float64(h.loads[i]))
		}
	}
	return load, 2*recorded > last-first+1
}
