package trace

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

const (
	// A prompt token costs a tenth of a generated one, since a prompt is processed in parallel.
	promptWeight = 0.1
	// maxTokens is more than a model's context is likely to hold.
	maxTokens = 10_000_000
	// A trace lists so many requests, or so many for each second if that is more. Beyond that it lists a sample.
	maxListed, maxListedPerSecond = 2_000_000, 4
	// A silence is a gap if it is over shortestGap seconds and over gapFactor times the mean time between requests.
	// That mean needs fewestForGap requests.
	shortestGap, gapFactor, fewestForGap = 120, 30, 20
)

func (t *table) requests() (*Trace, error) {
	trace, err := t.blank()
	if err != nil {
		return nil, err
	}
	wanted := min(t.count, max(maxListed, maxListedPerSecond*len(trace.Load)))
	listed := make([]Request, 0, wanted)
	unseen := t.count
	random := rand.New(rand.NewPCG(1, 1))
	err = t.timedRows(func(r *row, millis int64) error {
		prompt, output := t.number(r, promptRole), t.number(r, generatedRole)
		request := Request{At: seconds(millis), Work: promptWeight*prompt + output, Prompt: prompt, Output: output}
		if max(prompt, output) > maxTokens {
			t.warnings.addAt(r.line, "the request has over 10 million tokens, and is counted so: correct it if that is a mistake")
		}
		trace.Load[millis/1000] += request.Work
		// This is selection sampling: each request has the same chance, and exactly the wanted number are taken.
		if random.IntN(max(1, unseen)) < wanted-len(listed) {
			listed = append(listed, request)
		}
		unseen--
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listed, func(a, b Request) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Work, b.Work), cmp.Compare(a.Prompt, b.Prompt))
	})
	trace.Requests = listed
	t.warnOfRepeats(listed)
	t.warnOfSilence(trace.Load)
	if wanted < t.count {
		t.warnings.add("the load counts all %d requests, and a random %d of them stand for the rest in the replay", t.count, wanted)
	}
	trace.matchListedWork(float64(t.count) / float64(wanted))
	return trace, nil
}

// matchListedWork makes each request of a sample stand for several. A whole list
// is added up again in its sorted order, so that the file's order cannot change the rounding.
func (t *Trace) matchListedWork(standsFor float64) {
	if standsFor > 1 {
		for i := range t.Requests {
			t.Requests[i].Work *= standsFor
		}
		return
	}
	clear(t.Load)
	for _, r := range t.Requests {
		t.Load[int(r.At)] += r.Work
	}
}

// warnOfRepeats lets a few pass, since two requests may be alike by chance.
func (t *table) warnOfRepeats(sorted []Request) {
	repeats := 0
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			repeats++
		}
	}
	if repeats > len(sorted)/1000 {
		t.warnings.add("%.1f%% of the requests repeat another's time and tokens, and all are counted: remove the duplicates if two exports overlap", 100*float64(repeats)/float64(len(sorted)))
	}
}

// warnOfSilence names the longest time without work, if it is far too long to be chance.
func (t *table) warnOfSilence(load []float64) {
	longest, end, run := 0, 0, 0
	for second, work := range load {
		run++
		if work > 0 {
			run = 0
		}
		if run > longest {
			longest, end = run, second+1
		}
	}
	meanGap := float64(len(load)-longest) / float64(t.count)
	if t.count >= fewestForGap && float64(longest) > max(shortestGap, gapFactor*meanGap) {
		t.warnings.add("there is a gap of %s without a request, %s after the start: it is replayed as no load", asDuration(float64(longest)), asDuration(float64(end-longest)))
	}
}
