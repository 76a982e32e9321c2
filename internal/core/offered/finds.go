package offered

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// finds holds what the latest lesson has found. The same pods are read next, and finding their
// tracks is most of that work. Only one lesson is kept, since a report may read a whole fleet.
type finds map[attribution.PodScope][]signalFound

type signalFound struct {
	signal gpu.Signal
	attribution.Found
}

// server finds a pod's server, and keeps the tracks.
func (f finds) server(view *attribution.View, scope attribution.PodScope) *server {
	kept := make([]signalFound, 0, len(new(server).slots()))
	s := findServer(func(signal gpu.Signal) attribution.Found {
		found := view.Pod(scope, signal)
		kept = append(kept, signalFound{signal, found})
		return found
	})
	f[scope] = kept
	return s
}

// Find is View.Pod, without the work that the latest lesson has done already.
func (r *Reader) Find(view *attribution.View, scope attribution.PodScope, signal gpu.Signal) attribution.Found {
	for _, kept := range r.finds[scope] {
		if kept.signal == signal {
			return kept.Found
		}
	}
	return view.Pod(scope, signal)
}
