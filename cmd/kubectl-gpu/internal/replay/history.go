package replay

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/podnames"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// podReader reads a workload's past from Prometheus. Its past pods are gone
// from the cluster, so they are found by the names that its controller gives them.
type podReader struct {
	poll.Setup
	workload env.Target
	since    time.Duration
}

// byPod holds each pod's readings of one signal.
type byPod map[string][]trace.Reading

// past is a workload's load, and what its server says of itself.
type past struct {
	*trace.Trace
	// counter names what the load was read from. It is empty for utilization.
	counter string
	// batch is the most requests that a pod has run at once. It is 0 for a server that does not batch.
	batch int
}

// readPast prefers the server's counters, because utilization hides the load of an LLM server.
func (r podReader) readPast(ctx context.Context) (*past, error) {
	read := map[gpu.Signal]byPod{}
	for _, signal := range []gpu.Signal{gpu.Utilization, gpu.Running, gpu.Tokens, gpu.Finished} {
		pods, err := r.read(ctx, signal)
		if err != nil {
			return nil, fmt.Errorf("%w; %s", err, querier.FaultOf(err).NextStep())
		}
		read[signal] = pods
	}
	p := &past{batch: int(math.Ceil(read[gpu.Running].highest()))}
	if len(read[gpu.Running]) > 0 {
		p.batch = max(2, p.batch)
	}
	rates := read[gpu.Tokens]
	p.counter = "generated tokens"
	if rates.highest() == 0 {
		rates, p.counter = read[gpu.Finished], "finished requests"
	}

	var err error
	switch {
	case rates.highest() > 0:
		p.Trace, err = trace.FromPods(rates.dividedBy(fullRate(rates, read[gpu.Utilization], p.batch > 0)))
	case p.batch > 0:
		p.counter = "running requests"
		p.Trace, err = trace.FromPods(read[gpu.Running].dividedBy(float64(p.batch)))
	case len(read[gpu.Utilization]) > 0:
		p.counter = ""
		p.Trace, err = trace.FromPods(read[gpu.Utilization].dividedBy(100))
	default:
		const message = "no GPU utilization for the pods of %s in namespace %s in the last %s: check the name and -n, or run kubectl gpu doctor"
		err = fmt.Errorf(message, r.workload, r.workload.Namespace, r.since)
	}
	return p, err
}

// fullRate is the counter's rate on a pod that is fully busy. Utilization shows that for a plain
// server. For an LLM server the highest rate seen must do, which makes the load err high.
func fullRate(rates, utilization byPod, batches bool) float64 {
	if batches || utilization.highest() == 0 {
		return rates.highest()
	}
	return rates.mean() / (utilization.mean() / 100)
}

func (r podReader) read(ctx context.Context, signal gpu.Signal) (byPod, error) {
	pattern := podnames.Pattern(r.workload.Name, r.workload.Kind == cluster.StatefulSet)
	ours := regexp.MustCompile("^" + pattern + "$")
	pods := byPod{}
	for _, source := range r.Catalog.Sources(signal) {
		found := podSamples{}
		for _, label := range source.Layout.PodLabels() {
			narrowed := *source
			narrowed.Match = append(slices.Clip(source.Match), dialect.Matcher{Label: label, Op: dialect.Regexp, Value: pattern})
			err := r.Backend.Range(ctx, narrowed.Selector(), r.since, func(s *querier.Series) {
				origin, wanted := source.Origin(s.Labels())
				if wanted && origin.Owner.Namespace == r.workload.Namespace && ours.MatchString(origin.Owner.Name) {
					found.add(origin, source, s.Samples)
				}
			})
			if err != nil {
				return nil, err
			}
		}
		for pod := range found {
			if pods[pod] == nil { // else a preferred source has it
				pods[pod] = found.readings(pod, source)
			}
		}
	}
	return pods, nil
}

func (p byPod) loads() (loads []float64) {
	for _, readings := range p {
		for _, reading := range readings {
			loads = append(loads, reading.Load)
		}
	}
	return loads
}

func (p byPod) highest() float64 { return slices.Max(append(p.loads(), 0)) }

func (p byPod) mean() float64 { return trace.Mean(p.loads()) }

func (p byPod) dividedBy(full float64) byPod {
	divided := byPod{}
	for pod, readings := range p {
		for _, reading := range readings {
			divided[pod] = append(divided[pod], trace.Reading{At: reading.At, Load: reading.Load / full})
		}
	}
	return divided
}

// podSamples holds each pod's values by minute and part. A part's scrapes in one minute are averaged, so one that is scraped twice counts once.
type podSamples map[string]map[gpu.Time]map[part][]float64

type part struct {
	gpu.Device
	share string
}

func (p podSamples) add(origin gpu.Origin, source *dialect.Source, raw []gpu.Sample) {
	var samples []gpu.Sample
	for _, sample := range raw {
		if value, possible := source.Convert(sample.Value); possible {
			samples = append(samples, gpu.Sample{At: sample.At, Value: value})
		}
	}
	if source.Counter {
		samples = window.Rates(samples, timing.Default().MaxSampleAge)
	}
	pod, key := origin.Owner.Name, part{origin.Device, origin.Share}
	for _, sample := range samples {
		minute := gpu.At(sample.At.Wall().Truncate(time.Minute))
		if p[pod] == nil {
			p[pod] = map[gpu.Time]map[part][]float64{}
		}
		if p[pod][minute] == nil {
			p[pod][minute] = map[part][]float64{}
		}
		p[pod][minute][key] = append(p[pod][minute][key], sample.Value)
	}
}

// readings averages a pod's GPUs, and adds up its engines.
func (p podSamples) readings(pod string, source *dialect.Source) (readings []trace.Reading) {
	combine := gpu.Sum
	if source.Scope.Hardware() {
		combine = gpu.Mean
	}
	for at, parts := range p[pod] {
		var means []float64
		for _, values := range parts {
			means = append(means, trace.Mean(values))
		}
		slices.Sort(means) // so that the sum's rounding is the same each time
		readings = append(readings, trace.Reading{At: float64(at) / 1000, Load: combine.Of(means)})
	}
	return readings
}
