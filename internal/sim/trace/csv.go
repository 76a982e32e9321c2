package trace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// A prompt token costs a tenth of a generated one, since a prompt is processed in parallel.
const promptWeight = 0.1

// Read parses CSV or JSON, gzipped or not.
func Read(file io.Reader) (*Trace, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	if beginsLikeJSON.MatchString(text) {
		return readJSON(text)
	}
	t, err := readTable(text)
	if err != nil {
		return nil, err
	}
	return t.trace()
}

// trace goes by the columns to tell what kind it is.
func (t *table) trace() (*Trace, error) {
	times, err := t.times()
	if err != nil {
		return nil, err
	}
	switch {
	case t.has(promptRole) && t.has(generatedRole):
		return t.requests(times)
	case t.has(promptRole) || t.has(generatedRole):
		return nil, errors.New("requests need both a context_tokens and a generated_tokens column: rename the other, or add it with zeros")
	case t.has(podRole):
		return t.pods(times)
	case t.has(loadRole):
		return t.steps(times)
	}
	return nil, errors.New("a utilization column needs a pod column beside it; for a number of busy pods, name the column load")
}

func (t *table) requests(times []float64) (*Trace, error) {
	prompts, err := t.numbers(promptRole)
	if err != nil {
		return nil, err
	}
	outputs, err := t.numbers(generatedRole)
	if err != nil {
		return nil, err
	}
	requests := make([]Request, len(times))
	for i, at := range times {
		requests[i] = Request{At: at, Work: promptWeight*prompts[i] + outputs[i], Prompt: prompts[i], Output: outputs[i]}
	}
	return fromRequests(requests)
}

func (t *table) pods(times []float64) (*Trace, error) {
	column := utilizationRole
	if !t.has(column) {
		column = loadRole
	}
	percents, err := t.numbers(column)
	if err != nil {
		return nil, err
	}
	top := slices.Max(percents)
	mayBeRatio := top > 0 && top <= 1 && !strings.Contains(t.columns[column][0], "%")
	if mayBeRatio {
		return nil, fmt.Errorf("line %d: the highest utilization is %g, which could be a ratio or a percentage: write it from 0 to 100", t.lines[slices.Index(percents, top)], top)
	}
	pods := map[string][]Reading{}
	for i, pod := range t.columns[podRole] {
		if percents[i] > 100 {
			return nil, fmt.Errorf("line %d: a utilization of %g%% is impossible: correct it, or remove the row", t.lines[i], percents[i])
		}
		pod = strings.ToLower(pod)
		pods[pod] = append(pods[pod], Reading{At: times[i], Load: percents[i] / 100})
	}
	return FromPods(pods)
}

func (t *table) steps(times []float64) (*Trace, error) {
	loads, err := t.numbers(loadRole)
	if err != nil {
		return nil, err
	}
	steps, seen := make([]Reading, len(times)), map[float64]int{}
	for i, at := range times {
		if earlier, twice := seen[at]; twice && loads[earlier] != loads[i] {
			return nil, fmt.Errorf("line %d: line %d has another load for the same time: add a pod column, or give the times more precisely", t.lines[i], t.lines[earlier])
		}
		if strings.Contains(t.columns[loadRole][i], "%") {
			return nil, fmt.Errorf("line %d: load is a number of busy pods, not a percentage; for utilization, add a pod column", t.lines[i])
		}
		steps[i], seen[at] = Reading{At: at, Load: loads[i]}, i
	}
	return FromSteps(steps)
}

// ReadFile is Read, with the path in any error.
func ReadFile(path string) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	t, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}
