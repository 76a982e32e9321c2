package replay

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// Drift changes what an LLM request costs, while the trace still sets how many arrive. The zero value changes nothing.
type Drift struct {
	// Over is how long the requests take to change.
	Over time.Duration
	// Prompts is how many times as long they become.
	Prompts float64
	// LostPrefix is a number of tokens that lead each prompt. They are cached before the drift, and not after it.
	LostPrefix float64
	// Slowdown begins a rollout to a server that takes so many times as long for everything.
	Slowdown float64
}

// apply takes the second at which the drift starts.
func (d *Drift) apply(r servermodel.Request, start float64) servermodel.Request {
	done := max(0, min(1, (r.At-start)/max(1, d.Over.Seconds())))
	if d.Prompts > 0 {
		r.Prompt *= 1 + done*(d.Prompts-1)
	}
	r.Prompt += d.LostPrefix
	r.Shared = (1 - done) * d.LostPrefix
	return r
}
