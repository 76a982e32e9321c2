package demand_test

import (
	"math"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
)

func TestAPodsPartOfWhatItsGatewayHolds(t *testing.T) {
	for name, c := range map[string]struct {
		pool demand.Pool
		// growth and backlog are those of a pod that is 60% busy.
		growth, backlog float64
	}{
		"nothing is sent on, and requests wait": {demand.Pool{Held: 5}, 0, 50},
		"nothing is sent on, and none waits":    {demand.Pool{}, 0, 0},
		"the pods have doubled":                 {demand.Pool{Served: 10, Growth: 20, Held: 60, Joined: 1}, 30, 3},
		"but they can take in only 15":          {demand.Pool{Served: 10, Growth: 20, Held: 60, Joined: 1, MaxIntake: 15}, 60, 4},
		"or only 5, and yet have taken 10":      {demand.Pool{Served: 10, Growth: 20, Held: 60, Joined: 1, MaxIntake: 5}, 120, 6},
	} {
		got := demand.Behind(c.pool, demand.Terms{Busy: 60})
		if math.Abs(got.Growth-c.growth) > 0.01 || math.Abs(got.Backlog-c.backlog) > 0.01 {
			t.Errorf("%s: got %+v, want a growth of %g and a backlog of %g", name, got, c.growth, c.backlog)
		}
	}
}
