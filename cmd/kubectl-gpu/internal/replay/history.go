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
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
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

// read asks package attribution whose samples are whose, as the adapter does for the values that it serves.
func (r podReader) read(ctx context.Context, signal gpu.Signal) (byPod, error) {
	view := attribution.View{Snapshot: samples.Snapshot{}, Cluster: cluster.NewMirror(), Rules: timing.Default(), Now: gpu.At(time.Now())}
	view.Rules.MaxWindow = r.since
	lastSeen := map[gpu.Ref]gpu.Time{}
	for _, source := range r.Catalog.Sources(signal) {
		history, err := r.readSource(ctx, source, &view, lastSeen)
		if err != nil {
			return nil, err
		}
		view.Snapshot[signal] = append(view.Snapshot[signal], history)
	}

	pods := byPod{}
	for ref, last := range lastSeen {
		pod := &cluster.Pod{Ref: ref, HoldsDevice: true, RandomName: true}
		found := view.Pod(attribution.PodScope{Pod: pod, Period: attribution.Period{Until: last + 1}}, signal)
		if readings := byMinute(found.Tracks); readings != nil {
			pods[ref.Name] = readings
		}
	}
	return pods, nil
}

// readSource reads the workload's series of one name, and notes the last sample of each pod.
func (r podReader) readSource(ctx context.Context, source *dialect.Source, view *attribution.View, lastSeen map[gpu.Ref]gpu.Time) (*samples.History, error) {
	pattern := podnames.Pattern(r.workload.Name, r.workload.Kind == cluster.StatefulSet)
	ours := regexp.MustCompile("^" + pattern + "$")
	update := samples.New(source).Update(view.Rules)
	add := func(s *querier.Series) {
		origin, _ := source.Origin(s.Labels())
		if pod := origin.Owner.Ref; pod.Namespace == r.workload.Namespace && ours.MatchString(pod.Name) {
			update.Add(s.ID(), s.Labels, s.Samples, view.Now)
			lastSeen[pod] = max(lastSeen[pod], window.Newest(s.Samples).At)
		}
	}
	for _, label := range source.Layout.PodLabels() {
		narrowed := *source
		narrowed.Match = append(slices.Clip(source.Match), dialect.Matcher{Label: label, Op: dialect.Regexp, Value: pattern})
		if err := r.Backend.Range(ctx, narrowed.Selector(), r.since, add); err != nil {
			return nil, err
		}
	}
	history, _ := update.Finish(view.Now)
	return history, nil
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

// byMinute averages a pod's GPUs, and adds up its engines.
func byMinute(tracks []attribution.Track) (readings []trace.Reading) {
	combine := gpu.Sum
	parts := map[int64][]float64{}
	for _, track := range tracks {
		if track.Source.Scope.Hardware() {
			combine = gpu.Mean
		}
		values := map[int64][]float64{}
		for _, sample := range track.Samples {
			minute := sample.At.Wall().Truncate(time.Minute).Unix()
			values[minute] = append(values[minute], sample.Value)
		}
		for minute := range values {
			parts[minute] = append(parts[minute], trace.Mean(values[minute]))
		}
	}
	for minute := range parts {
		readings = append(readings, trace.Reading{At: float64(minute), Load: combine.Of(parts[minute])})
	}
	return readings
}
