package replay

import (
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

// BenchmarkTwoHours plays 10 busy pods of the large model.
func BenchmarkTwoHours(b *testing.B) {
	terms := DefaultTerms()
	terms.Server = servermodel.Large()
	policy := onDemand
	policy.FirstTokenTime = 2 * time.Second
	s := scenario(b, terms, trace.Reading{Load: 10}, trace.Reading{At: 7199, Load: 10})
	for b.Loop() {
		s.Run(policy)
	}
}
