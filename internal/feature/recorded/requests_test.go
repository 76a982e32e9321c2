package recorded

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func TestJitterShowsTheSizeOfARequest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []float64{0.05, 2} {
		p := &Past{Step: time.Minute}
		for range 300 {
			work := 0.0
			for at := random.ExpFloat64() * size / 3; at < 60; at += random.ExpFloat64() * size / 3 {
				work += size * random.ExpFloat64()
			}
			p.Steps = append(p.Steps, Step{Pods: 6, Load: Range{work / 60, work / 60}})
		}
		if got := p.workByJitter(); got < size/2 || got > 2*size {
			t.Errorf("got %g pod-seconds, want about %g", got, size)
		}
	}
}

func TestRateShowsTheSizeOfARequest(t *testing.T) {
	p := &Past{Steps: []Step{{Pods: 1, Load: Range{0.8, 0.8}}}}
	finished := recordedSource{&dialect.Source{}, []series{{values: steps{values: []float64{400}}}}}
	finished.Signal = gpu.Finished
	if got := p.workByRate(&record{sources: []recordedSource{finished}}); math.Abs(got-0.002) > 1e-9 {
		t.Errorf("got %g pod-seconds, want 0.002", got)
	}
}
