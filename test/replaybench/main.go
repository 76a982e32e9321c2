// Command replaybench compares gpu_demand with other autoscalers, in simulation.
//
// usage: replaybench [-detail | -forecast] TRACE...
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

const (
	meanPods = 10
	// longest is how much of a trace is played, in seconds.
	longest = 24 * 3600
)

var (
	detail       = flag.Bool("detail", false, "Add the latencies of each rival.")
	onlyForecast = flag.Bool("forecast", false, "Measure the forecast instead, on the whole of each trace.")
)

type load struct {
	name string
	*trace.Trace
}

func main() {
	flag.Parse()
	loads, err := readLoads(flag.Args())
	exitOn(err)
	if *onlyForecast {
		compareForecasts(loads[1:]) // the step is only an hour long
		return
	}

	fmt.Println(llmHeading())
	for _, l := range loads {
		for _, start := range []time.Duration{2 * time.Minute, 8 * time.Minute} {
			compareLLM(newContest(l, "small", servermodel.Small(), start))
			compareLLM(newContest(l, "large", servermodel.Large(), start))
		}
	}
	fmt.Println("\n" + plainHeading)
	for _, l := range loads {
		comparePlain(newContest(l, "plain", servermodel.Plain(), replay.DefaultTerms().ColdStart))
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func readLoads(paths []string) ([]load, error) {
	// 48 of 60 minutes at 12 and the rest at 2 make a mean of 10.
	step, err := trace.FromSteps([]trace.Reading{{At: 0, Load: 2}, {At: 360, Load: 12}, {At: 3240, Load: 2}, {At: 3599, Load: 2}})
	if err != nil {
		return nil, err
	}
	loads := []load{{"step", step}}
	for _, path := range paths {
		t, err := trace.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if !*onlyForecast {
			t.Load = t.Load[:min(len(t.Load), longest)]
		}
		t.ScaleTo(meanPods)
		loads = append(loads, load{filepath.Base(path), t})
	}
	return loads, nil
}
