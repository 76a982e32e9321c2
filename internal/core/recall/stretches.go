package recall

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/demand"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/window"
)

// stretch is the length of one piece of the past. demand.Memory holds 768 of them, so a search returns at most 768 points.
const stretch = 15 * time.Minute

// summary is the most that any one pod ran, and kept waiting, in the stretch that ends at a time.
type summary struct {
	end              gpu.Time
	running, waiting float64
}

// findStretches returns the ends of up to four stretches, oldest first.
func (w *workload) findStretches(ctx context.Context, reader *past.Reader) ([]gpu.Time, error) {
	// Stretches end on the quarter hour, so that all replicas read the same ones. The live samples cover the time since then.
	last := time.Now().Truncate(stretch)
	highest := func(signal gpu.Signal) ([]gpu.Sample, error) {
		sources, _ := w.split(signal)
		if len(sources) == 0 {
			return nil, nil
		}
		return reader.Highest(ctx, sources[0], w.everyPod(), last, int(demand.Memory/stretch), stretch)
	}
	running, err := highest(gpu.Running)
	if err != nil || running == nil {
		return nil, err
	}
	waiting, err := highest(gpu.Waiting)
	if err != nil {
		return nil, err
	}
	var busy []summary
	for _, peak := range running {
		s := summary{end: peak.At, running: peak.Value}
		if waiting != nil {
			s.waiting = window.Nearest(waiting, peak.At).Value
		}
		if s.running > 0 {
			busy = append(busy, s)
		}
	}
	return pickStretches(busy, w.pods[0].Started), nil
}

// pickStretches chooses the stretches that have the most to teach. busy are those with any request, oldest first.
func pickStretches(busy []summary, oldestPodStarted gpu.Time) []gpu.Time {
	if len(busy) == 0 {
		return nil
	}
	fullest := func(a, b summary) int {
		return cmp.Or(cmp.Compare(a.running, b.running), cmp.Compare(a.waiting, b.waiting), cmp.Compare(a.end, b.end))
	}
	longestQueue := func(a, b summary) int { return cmp.Or(cmp.Compare(a.waiting, b.waiting), fullest(a, b)) }

	// The fullest stretch of all may be an earlier template's. So the time of the present pods, if they had requests, is searched too.
	ofPresentPods := busy
	if first := slices.IndexFunc(busy, func(s summary) bool { return s.end > oldestPodStarted }); first >= 0 {
		ofPresentPods = busy[first:]
	}
	ends := []gpu.Time{
		slices.MaxFunc(busy, fullest).end,
		slices.MaxFunc(ofPresentPods, fullest).end,
		slices.MaxFunc(ofPresentPods, longestQueue).end,
		busy[len(busy)-1].end, // the latest speed of a workload that has been idle since
	}
	slices.Sort(ends)
	return slices.Compact(ends)
}
