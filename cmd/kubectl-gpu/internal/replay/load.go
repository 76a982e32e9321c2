package replay

import (
	"fmt"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
)

// readTrace reads the file, and brings it to busy pods. It says what it assumes on the way.
func (o *options) readTrace() (history *trace.Trace, err error) {
	switch o.file {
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
