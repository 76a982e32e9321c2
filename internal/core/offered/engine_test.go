package offered_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

// names are a server's series of running and waiting requests, of tokens, and of the seconds that those took.
type names struct{ running, waiting, tokens, seconds string }

var vllm = names{"vllm:num_requests_running", "vllm:num_requests_waiting", "vllm:generation_tokens_total", "vllm:inter_token_latency_seconds_sum"}

// engine is one on which a token takes base x (1 + batch/32) seconds. With a limit of 64,
// a batch of 8 is (8/40) / (64/96) = 30% of its top speed, and one of 32 is 75%.
type engine struct {
	names
	// labels are those of its series, such as "+web".
	labels string
	base   float64
	// batches are the requests that it runs, from each scrape to the next. waiting is its queue at the end of each.
	batches []float64
	waiting func(batch float64) float64
}

// around is ten minutes in which a batch swings by a quarter, and then a minute in which it holds still.
func around(batch float64) []float64 {
	var batches []float64
	for scrape := range 40 {
		batches = append(batches, batch*(1+math.Sin(float64(scrape)/3)/4))
	}
	return append(batches, slices.Repeat([]float64{batch}, 5)...)
}

func steady(pod string, batch float64) engine {
	return engine{names: vllm, labels: "+" + pod, base: 0.02, batches: around(batch)}
}

func (e engine) gauge(name string, of func(batch float64) float64) string {
	line := fmt.Sprintf("\n\t%s{%s}", name, e.labels)
	for _, batch := range e.batches {
		line += fmt.Sprint(" ", of(batch))
	}
	return line
}

func (e engine) counter(name string, perSecond func(batch float64) float64) string {
	total := 1e4
	return e.gauge(name, func(batch float64) float64 {
		total += fixture.Step.Seconds() * perSecond(batch)
		return total
	})
}

func same(batch float64) float64 { return batch }

func always(value float64) func(float64) float64 { return func(float64) float64 { return value } }

func (e engine) tokensPerSecond(batch float64) float64 { return batch / (e.base * (1 + batch/32)) }

func (e engine) String() string {
	waiting := e.waiting
	if waiting == nil {
		waiting = always(0)
	}
	return e.gauge(e.running, same) + e.gauge(e.names.waiting, waiting) + e.counter(e.tokens, e.tokensPerSecond) + e.counter(e.seconds, same)
}

// with returns a changed copy.
func (e engine) with(change func(*engine)) engine {
	change(&e)
	return e
}

// queuedAt has a long queue whenever the batch is at a limit.
func queuedAt(limit float64) func(float64) float64 {
	return func(batch float64) float64 {
		if batch < limit {
			return 0
		}
		return 20
	}
}

// onceFull ran at a limit of 16 for two minutes, and has run about 8 since. That is 60% of its top speed.
func onceFull(pod string) engine {
	return steady(pod, 8).with(func(e *engine) {
		e.batches = append(slices.Repeat([]float64{16}, 8), e.batches...)
		e.waiting = queuedAt(16)
	})
}

func lines(engines ...engine) string {
	var all strings.Builder
	for _, e := range engines {
		all.WriteString(e.String())
	}
	return all.String()
}

// wantNear checks a reading to within 3 points.
func wantNear(t *testing.T, what string, reading rollup.Reading, want float64) {
	t.Helper()
	if reading.Omitted != "" || math.Abs(reading.Value-want) > 3 {
		t.Errorf("%s: got %.1f %s, want about %g", what, reading.Value, reading.Omitted, want)
	}
}

type loads struct {
	pods   scene.Pods
	series string
	want   map[string]float64
}

func checkLoads(t *testing.T, cases map[string]loads) {
	t.Helper()
	for name, c := range cases {
		world := scene.Scenario{Pods: c.pods, Series: c.series}.Build(t)
		for question, want := range c.want {
			wantNear(t, name+", "+question, world.Read(t, question), want)
		}
	}
}
