package offered_test

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

var recordings = flag.String("recordings", "testdata", "Folder of recordings, in the format that testdata/README.md describes.")

// recording is one pod's series under a known load.
type recording struct {
	MaxBatch int `json:"max_num_seqs"`
	// Step is the seconds between two values. It is 1 if it is left out.
	Step   int `json:"step"`
	Phases []struct {
		To      int     `json:"to"`
		TopRate float64 `json:"top_rate"`
	} `json:"phases"`
	Columns map[string]column `json:"columns"`
}

// column is stored as a scale, and the differences of the scaled values.
type column []float64

func (c *column) UnmarshalJSON(text []byte) error {
	var scale float64
	var differences []float64
	err := json.Unmarshal(text, &[]any{&scale, &differences})
	total := 0.0
	for _, difference := range differences {
		total += difference
		*c = append(*c, total/scale)
	}
	return err
}

func readRecording(t *testing.T, path string) *recording {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	r := &recording{Step: 1}
	if err := json.NewDecoder(text).Decode(r); err != nil {
		t.Fatal(err)
	}
	return r
}

// seriesUntil writes the scrapes up to a second of the recording, as lines for a scenario.
func (r *recording) seriesUntil(second int) string {
	var lines strings.Builder
	for name, values := range r.Columns {
		name, label, _ := strings.Cut(name, " ")
		if !strings.HasPrefix(name, "vllm:") || strings.HasSuffix(name, "_bucket") {
			continue
		}
		fmt.Fprintf(&lines, "\n\t%s{%s,+web}", name, cmp.Or(label, "engine=0"))
		const scrape = 15
		for at := second % scrape; at <= second; at += scrape {
			fmt.Fprint(&lines, " ", values[at/r.Step])
		}
	}
	return lines.String()
}

// trueLoad is the requests that really came, in percent of the top rate.
func (r *recording) trueLoad(from, to int, topRate float64) float64 {
	arrivals := r.Columns["true:arrivals"]
	return 100 * (arrivals[to/r.Step] - arrivals[from/r.Step]) / float64(to-from) / topRate
}

// The adapter starts anew for each reading, so it knows only the last 15 minutes.
func TestDemandFollowsRecordedLoad(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(*recordings, "*.json.gz"))
	if len(paths) == 0 {
		t.Fatalf("%s has no recordings", *recordings)
	}
	errors := map[bool][]float64{}
	for _, path := range paths {
		r := readRecording(t, path)
		for n, phase := range r.Phases {
			for _, knowsLimit := range []bool{false, true} {
				want, got := r.readEndOf(t, n, knowsLimit)
				mean := gpu.Mean.Of(got)
				t.Logf("%s until %d s, limit known %t: %.0f reads %.0f, from %.0f to %.0f", filepath.Base(path), phase.To, knowsLimit, want, mean, slices.Min(got), slices.Max(got))
				if !marginFor(want, knowsLimit).Contains(mean) {
					t.Errorf("%s until %d s, limit known %t: a load of %.0f reads %.0f", filepath.Base(path), phase.To, knowsLimit, want, mean)
				}
				for _, reading := range got {
					if want <= 100 {
						errors[knowsLimit] = append(errors[knowsLimit], math.Abs(reading-want))
					}
				}
			}
		}
	}
	t.Logf("The mean error under full load is %.1f points, and %.1f with the limit known.", gpu.Mean.Of(errors[false]), gpu.Mean.Of(errors[true]))
}

// readEndOf reads the last minutes of a phase, once a minute.
func (r *recording) readEndOf(t *testing.T, phase int, knowsLimit bool) (load float64, readings []float64) {
	question := "web gpu_demand"
	if knowsLimit {
		question += fmt.Sprint(" capacity=", r.MaxBatch)
	}
	end := r.Phases[phase].To
	start := end - 180
	for second := start; second <= end; second += 60 {
		reading := scene.Scenario{Series: r.seriesUntil(second)}.Build(t).Read(t, question)
		if reading.Omitted != "" {
			t.Fatalf("no value at %d s: %s", second, reading.Omitted)
		}
		readings = append(readings, reading.Value)
	}
	return r.trueLoad(start-60, end, r.Phases[phase].TopRate), readings
}

// marginFor allows for the backlog in an overload, and for the caution of a guessed limit.
func marginFor(load float64, knowsLimit bool) gpu.Range {
	switch {
	case load > 100:
		return gpu.Range{Min: 0.75 * load, Max: 1.25*load + 50}
	case knowsLimit:
		return gpu.Range{Min: load - 15, Max: load + 15}
	default:
		return gpu.Range{Min: load - 15, Max: load + 20}
	}
}
