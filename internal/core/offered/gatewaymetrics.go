package offered

import (
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/measure"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// GatewayMetric reads one of the gateway's own metrics for a pod, or for a workload that has none.
type GatewayMetric func(view *attribution.View, p *Pool, q Options) measure.Reading

// ForPod applies a GatewayMetric to a pod in service.
func (r *Reader) ForPod(view *attribution.View, pod *cluster.Pod, q Options, signal gpu.Signal, read GatewayMetric) measure.Reading {
	r.view = view
	return r.readGateway(r.poolOf(pod, NameOf(pod), q), q, signal, read)
}

// ForBlueprint applies a GatewayMetric to a workload with no pod in service.
func (r *Reader) ForBlueprint(view *attribution.View, w Workload, q Options, signal gpu.Signal, read GatewayMetric) measure.Reading {
	r.view = view
	p := r.poolOfWorkload(w, q)
	reading := r.readGateway(p, q, signal, read)
	if p != nil && p.ownRole().Pods > 0 {
		reading.Value = 0 // the pods of other workloads have shared it all out
	}
	return reading
}

func (r *Reader) readGateway(p *Pool, q Options, signal gpu.Signal, read GatewayMetric) measure.Reading {
	switch {
	case p == nil || !p.Has(signal):
		return measure.Omitted(gpu.NoGateway)
	case !p.IsWhole(p.Traffic):
		return measure.Omitted(gpu.GatewayNotScraped)
	}
	return read(r.view, p, q)
}

// HeldShare splits the held requests evenly among the pods of a role, so that several workloads do not each answer all of them.
func HeldShare(_ *attribution.View, p *Pool, _ Options) measure.Reading {
	return measure.Reading{Value: p.Held / float64(max(1, p.ownRole().Pods)), At: p.At}
}

// FirstTokenQuantile is 0 while no request is there, because an HPA does not scale down while a metric has no value.
func FirstTokenQuantile(rank float64) GatewayMetric {
	return func(view *attribution.View, p *Pool, q Options) measure.Reading {
		value, observed := p.FirstTokens(view, q.Window, q.Until).Quantile(rank)
		if !observed && p.Held+p.ownRole().Running > 0 {
			return measure.Omitted(gpu.NoObservations)
		}
		return measure.Reading{Value: value, At: p.At}
	}
}
