package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

// load reads the history, and brings it to busy pods. It says what it assumes on the way.
func (o *options) load(ctx context.Context) (history *trace.Trace, err error) {
	switch o.file {
	case "":
		history, err = o.loadLive(ctx)
	case "-":
		history, err = trace.Read(o.In)
	default:
		history, err = trace.ReadFile(o.file)
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range history.Warnings {
		fmt.Fprintln(o.ErrOut, "Warning:", warning)
	}
	switch {
	case o.meanPods > 0:
		history.ScaleTo(o.meanPods)
	case history.Requests != nil:
		history.ScaleTo(10)
		fmt.Fprintln(o.ErrOut, "Requests do not say how fast a pod is, so they are scaled to keep 10 pods busy. Set --mean-pods to your own figure.")
	case history.InFlight:
		history.ScaleTo(history.Mean() / float64(o.capacity))
		fmt.Fprintf(o.ErrOut, "The load is the requests in flight, with %d to a pod (--capacity). Time that they spent in a queue counts as work.\n", o.capacity)
	}
	if history.Duration() < time.Hour {
		fmt.Fprintln(o.ErrOut, "The history is under an hour long, so chance has a large part in the late work.")
	}
	if mean := history.Mean(); !(mean <= float64(o.terms.Max)) {
		return nil, fmt.Errorf("the load keeps %.4g pods busy on average, more than --max=%d: raise that, or if the load is in another unit, set --mean-pods", mean, o.terms.Max)
	}
	return history, nil
}

func (o *options) loadLive(ctx context.Context) (*trace.Trace, error) {
	o.backend.Timeout = cmp.Or(o.backend.Timeout, 2*time.Minute)
	setup, err := o.backend.Load()
	if err != nil {
		return nil, err
	}
	p, err := podReader{Setup: setup, workload: o.workload, since: time.Duration(o.since)}.readPast(ctx)
	if err != nil {
		return nil, err
	}
	if p.counter != "" {
		fmt.Fprintf(o.ErrOut, "The load is read from the server's %s.\n", p.counter)
	}
	if p.batch > 0 && !o.flags.Changed("capacity") {
		o.capacity = p.batch
		o.guessesCapacity = true
		fmt.Fprintf(o.ErrOut, "It is an LLM server. A pod is taken to be full at the most that one has done, with %d requests at once. Set --capacity and --mean-pods if it can do more.\n", p.batch)
	}
	return p.Trace, nil
}

// readColdStart takes the start time from the workload's pods. A replay needs no cluster, so any failure leaves the default.
func (o *options) readColdStart(ctx context.Context) {
	if o.flags.Changed("cold-start") || !o.HasCluster() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	workload, err := o.Workload(ctx, o.workload)
	if err != nil {
		return
	}
	if start, known := workload.StartTime(); known {
		o.terms.ColdStart = start
		fmt.Fprintf(o.ErrOut, "The pods of %s took %s to start. Set --cold-start to change that.\n", o.workload, start)
	}
}
