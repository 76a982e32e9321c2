package main

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/replay"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

const (
	meanPods = 10
	// These are in seconds.
	minute, hour = 60, 3600
	warmUp       = 20 * minute
)

// load is what is played, and what a user would have known before.
type load struct {
	name  string
	trace *trace.Trace
	// warmUp is how many of the trace's seconds are not judged.
	warmUp int
	// history has the busy pods of each second before the judged part.
	history []float64
}

// public says which hours of a known trace are judged. All that comes before them is its history.
var public = []struct {
	name, inFileName string
	from, to         int
}{
	{name: "Chat", inFileName: "conv"},
	{name: "Coding", inFileName: "code"},
	{"Images", "gentd26", 12, 14},
	{"Daily peak", "daily-peak", 35, 37},
	{"ServeGen", "servegen", 24, 26},
}

// recorded is a whole trace, and the part of it that is played.
type recorded struct {
	whole *trace.Trace
	load
}

func readTraces(paths []string) []recorded {
	var traces []recorded
	for _, path := range paths {
		whole, err := trace.ReadFile(path)
		exitOn(err)
		whole.ScaleTo(meanPods)
		traces = append(traces, recorded{whole, partToPlay(filepath.Base(path), whole)})
	}
	return traces
}

// partToPlay takes up to two hours from the middle of a trace that it does not know.
func partToPlay(name string, whole *trace.Trace) load {
	from := len(whole.Load) / 2
	to := from + 2*hour
	for _, known := range public {
		if strings.Contains(name, known.inFileName) {
			name, from, to = known.name, known.from*hour, known.to*hour
			break
		}
	}
	if len(whole.Load) < 2*hour {
		return playedAgain(name, whole)
	}
	to = min(to, len(whole.Load))
	if from < warmUp || from >= to {
		exitOn(fmt.Errorf("the trace is too short to be the one called %s: rename its file", name))
	}
	return stretch(name, whole, from, to)
}

// stretch scales the judged seconds to meanPods.
func stretch(name string, whole *trace.Trace, from, to int) load {
	pods := slices.Clone(whole.Load[:to])
	factor := meanPods / trace.Mean(pods[from:])
	for i := range pods {
		pods[i] *= factor
	}
	return load{name: name, trace: &trace.Trace{Load: pods[from-warmUp:]}, warmUp: warmUp, history: pods[max(0, from-24*hour):from]}
}

// playedAgain is for a trace that is too short to split. It is its own history, and its end is the warm-up.
func playedAgain(name string, whole *trace.Trace) load {
	lead := min(warmUp, len(whole.Load))
	skipped := len(whole.Load) - lead
	played := &trace.Trace{Load: slices.Concat(whole.Load[skipped:], whole.Load)}
	for _, shift := range []int{-skipped, lead} {
		for _, r := range whole.Requests {
			if r.At += float64(shift); r.At >= 0 {
				played.Requests = append(played.Requests, r)
			}
		}
	}
	return load{name: name, trace: played, warmUp: lead, history: whole.Load}
}

func level(pods float64, seconds int) []float64 { return slices.Repeat([]float64{pods}, seconds) }

// step has a mean of 10 pods, and comes with no warning.
func step() load {
	pods := slices.Concat(level(2, 6*minute), level(12, 48*minute), level(2, 6*minute))
	return load{name: "Step", trace: &trace.Trace{Load: pods}, history: level(2, hour)}
}

// wave goes from 4.5 pods to 7.5 and back, twice. The first time is for tuning, and the second is judged.
func wave(name string) load {
	const period = 45 * minute
	pods := make([]float64, 2*period)
	for second := range pods {
		pods[second] = 6 - 1.5*math.Cos(2*math.Pi*float64(second)/period)
	}
	return load{name: name, trace: &trace.Trace{Load: pods}, warmUp: period, history: pods[:period]}
}

// ramp has the rates and the sizes of llm-d's trial of its latency rule. Its burn-in, and 10 quiet minutes, are the warm-up.
func ramp(server servermodel.Spec) load {
	type stage struct{ perSecond, seconds int }
	burnIn := []stage{{2, 285}, {6, 285}, {9, 285}, {3, 285}, {1, 600}}
	scored := []stage{{2, 330}, {4, 360}, {6, 360}, {8, 360}, {10, 360}, {4, 360}, {1, 300}}
	const prompt, output = 4000, 1000
	work := server.Work(servermodel.Request{Prompt: prompt, Output: output})

	l := load{name: "llm-d's ramp", trace: &trace.Trace{}}
	for i, s := range slices.Concat(burnIn, scored) {
		start := len(l.trace.Load)
		if i == len(burnIn) {
			l.warmUp, l.history = start, l.trace.Load
		}
		for n := range s.perSecond * s.seconds {
			at := float64(start + n/s.perSecond)
			l.trace.Requests = append(l.trace.Requests, trace.Request{At: at, Work: work, Prompt: prompt, Output: output})
		}
		l.trace.Load = append(l.trace.Load, level(work*float64(s.perSecond), s.seconds)...)
	}
	return l
}

// usualTerms have no cap yet. A contest sets that from the load.
func usualTerms() replay.Terms {
	terms := replay.DefaultTerms()
	terms.Server = servermodel.Large()
	terms.Patience = 30 * time.Second
	terms.Goals = replay.Goals{FirstToken: 3 * time.Second, TokenTime: 100 * time.Millisecond}
	terms.Max = 0
	return terms
}

// variant is a change to the usual terms.
type variant struct {
	name   string
	change func(*replay.Terms)
}

var (
	usual          = variant{"", func(*replay.Terms) {}}
	smallModel     = variant{", small model", func(t *replay.Terms) { t.Server = servermodel.Small() }}
	slowStart      = variant{", 8 min starts", func(t *replay.Terms) { t.ColdStart = 8 * time.Minute }}
	firstTokenOnly = variant{", first-token goal only", func(t *replay.Terms) { t.Goals.TokenTime = 0 }}
	withGateway    = variant{", gateway", func(t *replay.Terms) { t.GatewayTimeout = time.Minute }}
	plainServer    = variant{", plain server", func(t *replay.Terms) { t.Server, t.Goals = servermodel.Plain(), replay.Goals{FirstToken: t.LateAfter} }}
)

// variantsOf are played besides the usual terms and the plain server.
var variantsOf = map[string][]variant{"Step": {withGateway, slowStart}, "Images": {withGateway}, "Chat": {smallModel}, "ServeGen": {firstTokenOnly}}

func (l load) under(v variant) contest {
	c := contest{load: l, terms: usualTerms()}
	c.name += v.name
	c.terms.WarmUp = time.Duration(l.warmUp) * time.Second
	v.change(&c.terms)
	return c
}

func drifting(name string, drift replay.Drift) contest {
	drift.Over = 10 * time.Minute
	return wave(name).under(variant{change: func(t *replay.Terms) { t.Drift = drift }})
}

// rampContest has no fit to the trial's model. The large one at twice its speed needs the same 8 pods at the top.
func rampContest() contest {
	server := servermodel.Large().Faster(2)
	return ramp(server).under(variant{change: func(t *replay.Terms) {
		t.Server, t.ColdStart, t.Min, t.Max = server, 100*time.Second, 3, 8
	}})
}

func contests(traces []recorded) []contest {
	loads := []load{step()}
	for _, t := range traces {
		loads = append(loads, t.load)
	}
	var llm, plain []contest
	for _, l := range loads {
		llm = append(llm, l.under(usual))
		for _, v := range variantsOf[l.name] {
			llm = append(llm, l.under(v))
		}
		plain = append(plain, l.under(plainServer))
	}
	for _, t := range traces {
		if t.name == "ServeGen" && len(t.whole.Load) >= 48*hour {
			day := stretch("ServeGen, all of day 2", t.whole, 24*hour, 48*hour).under(firstTokenOnly)
			day.isTooLongForRivals = true
			llm = append(llm, day)
		}
	}
	madeUp := []contest{
		drifting("Prompts grow", replay.Drift{Prompts: 4}),
		drifting("Cache hits collapse", replay.Drift{LostPrefix: 3000}),
		drifting("Slower model", replay.Drift{Slowdown: 1.5}),
		rampContest(),
	}
	return slices.Concat(llm, madeUp, plain)
}

// wholeContests play the first day of each trace, with no history.
func wholeContests(traces []recorded) []contest {
	all := []contest{load{name: "Step", trace: step().trace}.under(usual)}
	for _, t := range traces {
		day := min(len(t.whole.Load), 24*hour)
		l := stretch(t.name, t.whole, min(warmUp, day), day)
		l.history = nil
		all = append(all, l.under(usual))
	}
	return all
}
