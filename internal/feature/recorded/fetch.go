package recorded

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

const (
	// maxPoints bounds the memory of one record to about 200 MiB.
	maxPoints = 25_000_000
	// shortestRate holds two scrapes, even if they are a minute apart.
	shortestRate = 2 * time.Minute
)

// presenceSignals show that a pod runs. Triton's vLLM backend has no gauge, but it counts seconds.
var presenceSignals = []gpu.Signal{gpu.Utilization, gpu.Running, gpu.TokenSeconds}

// record is what the backend holds of a workload.
type record struct {
	// sources are in the catalog's order.
	sources []recordedSource
	// presence is, for each pod, the part of each step in which it ran.
	presence map[gpu.Ref]steps
}

type recordedSource struct {
	*dialect.Source
	series []series
}

// series holds a gauge's mean in each step, or a counter's rate.
type series struct {
	labels gpu.Labels
	pod    gpu.Ref
	values steps
}

type fetcher struct {
	backend  Backend
	catalog  *dialect.Catalog
	workload Workload
	past     *Past
	// names are the backend's. They are nil if it does not list them.
	names    []string
	ourPods  *regexp.Regexp
	clusters promql.Clusters
	points   int
}

func newFetcher(ctx context.Context, backend Backend, catalog *dialect.Catalog, workload Workload, past *Past) *fetcher {
	names, _ := backend.Names(ctx, time.Since(past.From)+time.Hour) // without them, every known name is asked for
	return &fetcher{
		backend: backend, catalog: catalog, workload: workload, past: past,
		names:   slices.Sorted(slices.Values(names)),
		ourPods: regexp.MustCompile("^(?:" + workload.podPattern() + ")$"),
	}
}

// sourcesOf returns those of a signal that the backend has.
func (f *fetcher) sourcesOf(signal gpu.Signal) []*dialect.Source {
	return past.Listed(f.catalog.Sources(signal), f.names)
}

func (f *fetcher) record(ctx context.Context) (*record, error) {
	r := &record{presence: map[gpu.Ref]steps{}}
	metric, _ := gpu.LookupMetric(gpu.DemandMetric)
	for _, signal := range metric.Signals {
		for _, source := range f.sourcesOf(signal) {
			function, width := f.summaryOf(source)
			found, err := f.read(ctx, source, function, width)
			if err != nil {
				return nil, err
			}
			if len(found) == 0 {
				continue
			}
			if source.Counter {
				f.levelRates(found, width)
			}
			r.sources = append(r.sources, recordedSource{source, found})
			if !slices.Contains(presenceSignals, signal) {
				continue
			}
			scrapes, err := f.read(ctx, source, "count_over_time", f.past.Step)
			if err != nil {
				return nil, err
			}
			r.addPresence(scrapes)
		}
	}
	if f.clusters.AreMixed() {
		return nil, promql.ErrMixedClusters
	}
	return r, nil
}

// levelRates replaces the rates that reach beyond a series' life. They are too low, while a token takes as long
// as ever, which would teach that a larger batch costs nothing.
func (f *fetcher) levelRates(found []series, width time.Duration) {
	for _, s := range found {
		s.values.levelEdges(int(width / f.past.Step))
	}
}

// summaryOf returns the PromQL function that sums up a step, and the time that it looks at.
func (f *fetcher) summaryOf(source *dialect.Source) (function string, width time.Duration) {
	switch {
	case source.Counter:
		return "rate", max(f.past.Step, shortestRate)
	case source.Signal == gpu.Waiting && source.Role == dialect.Standalone:
		// Only a queue that stood all through a step shows that the step's mean batch was the pod's limit.
		return "min_over_time", f.past.Step
	default:
		return "avg_over_time", f.past.Step
	}
}

// addPresence compares the scrapes of each step with those of a whole one.
func (r *record) addPresence(scrapes []series) {
	for _, s := range scrapes {
		whole := 0.0
		for _, count := range s.values.values {
			if count > whole {
				whole = count
			}
		}
		presence := r.presence[s.pod]
		for n, count := range s.values.values {
			step := s.values.first + n
			_, ranBefore := s.values.at(step - 1)
			_, ranAfter := s.values.at(step + 1)
			switch {
			case math.IsNaN(count):
			case ranBefore && ranAfter:
				presence.raise(step, 1) // fewer scrapes are only lost ones
			default:
				presence.raise(step, count/whole)
			}
		}
		r.presence[s.pod] = presence
	}
}

// query applies a function to the series that name the workload's pods, in any of the labels that may do so.
func (f *fetcher) query(source *dialect.Source, function string, width time.Duration) string {
	var alternatives []string
	for _, family := range source.Layout.PodFamilies() {
		narrowed := *source
		narrowed.Match = append(slices.Clip(source.Match),
			dialect.Matcher{Label: family.Namespace, Op: dialect.Equal, Value: f.workload.Namespace},
			dialect.Matcher{Label: family.Pod, Op: dialect.Regexp, Value: f.workload.podPattern()})
		alternatives = append(alternatives, fmt.Sprintf("%s(%s[%s])", function, narrowed.Selector(), model.Duration(width)))
	}
	return strings.Join(alternatives, " or ")
}

// podOf returns the workload's pod that a series names. Whether the series is that pod's is for package attribution to say.
func (f *fetcher) podOf(origin gpu.Origin) (pod gpu.Ref, isOurs bool) {
	for _, pod := range []gpu.Ref{origin.Owner.Ref, origin.Target.Ref} {
		if pod.Namespace == f.workload.Namespace && f.ourPods.MatchString(pod.Name) {
			return pod, true
		}
		if !origin.Tentative {
			break
		}
	}
	return pod, false
}

func (f *fetcher) read(ctx context.Context, source *dialect.Source, function string, width time.Duration) ([]series, error) {
	var found []series
	p := f.past
	err := f.backend.Steps(ctx, f.query(source, function, width), p.From.Add(p.Step), p.Until(), p.Step, func(reply *querier.Series) {
		s := series{labels: reply.Labels()}
		origin, isWanted := source.Origin(s.labels)
		pod, isOurs := f.podOf(origin)
		if !isWanted || !isOurs || f.points > maxPoints {
			return
		}
		f.clusters.Add(reply)
		for _, sample := range reply.Samples {
			step := int(sample.At.Wall().Sub(p.From).Round(p.Step)/p.Step) - 1 // a backend may round the times
			if step >= 0 && step < len(p.Steps) {
				s.values.raise(step, sample.Value)
			}
		}
		s.pod = pod
		f.points += len(s.values.values)
		found = append(found, s)
	})
	if f.points > maxPoints {
		return nil, fmt.Errorf("the pods of %s have more than %d points in that time", f.workload.Name, maxPoints)
	}
	return found, err
}
