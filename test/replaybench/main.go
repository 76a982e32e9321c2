// Command replaybench compares gpu_demand with other autoscalers, in simulation. docs/comparison.md has the method.
//
// usage: replaybench [-only REGEXP] [-rivals=false] [-out PREFIX] [-gateway | -forecast] TRACE...
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
)

var (
	only         = flag.String("only", "", "Play only the loads whose names match this regular expression.")
	withRivals   = flag.Bool("rivals", true, "Tune the rivals too. Without them, a change to gpu_demand is tried in seconds.")
	out          = flag.String("out", "", "Write the full table to this path plus .csv, and the picture to this path plus .svg.")
	onlyGateway  = flag.Bool("gateway", false, "Measure what a gateway's queue costs instead.")
	onlyForecast = flag.Bool("forecast", false, "Measure the forecast instead, on the whole of each trace.")
)

func main() {
	flag.Parse()
	debug.SetGCPercent(1000) // a replay keeps little and makes much garbage
	traces := readTraces(flag.Args())
	switch {
	case *onlyForecast:
		compareForecasts(traces)
	case *onlyGateway:
		compareQueues(chosen(wholeContests(traces)))
	default:
		compareRivals(chosen(contests(traces)))
	}
}

func chosen(all []contest) []contest {
	names, err := regexp.Compile(*only)
	exitOn(err)
	return slices.DeleteFunc(all, func(c contest) bool { return !names.MatchString(c.name) })
}

func compareRivals(contests []contest) {
	fmt.Println(summaryHeading)
	var outcomes []outcome
	for _, c := range contests {
		o := c.hold(*withRivals)
		o.printSummary()
		outcomes = append(outcomes, o)
		save(outcomes) // after each, so that a run that is stopped loses little
	}
}

func save(outcomes []outcome) {
	if *out != "" {
		exitOn(os.WriteFile(*out+".csv", fullTable(outcomes), 0o644))
		exitOn(os.WriteFile(*out+".svg", picture(outcomes), 0o644))
	}
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
