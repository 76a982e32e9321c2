package usage

import (
	"context"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// endings says at which points each pod had ended. An exporter may name such a pod on a card that it has given back.
// A pod that never had is left out.
type endings map[gpu.Ref][]bool

func (e endings) has(pod gpu.Ref, point int) bool { return e[pod] != nil && e[pod][point] }

// changes returns the points at which a pod ends, or at which a new one takes its name.
func (e endings) changes(pod gpu.Ref) (points []int) {
	for point := 1; point < len(e[pod]); point++ {
		if e[pod][point] != e[pod][point-1] {
			points = append(points, point)
		}
	}
	return points
}

// endingsOf asks the cluster about the pods that it still has, and kube-state-metrics about the others too.
func (m *meter) endingsOf(ctx context.Context, cards map[string][]*series) (endings, error) {
	ended := endings{}
	mark := func(pod gpu.Ref, point int) {
		if ended[pod] == nil {
			ended[pod] = make([]bool, m.Points+1)
		}
		ended[pod][point] = true
	}
	named := podsNamedOn(cards)
	for pod := range named {
		live := m.mirror.Pod(pod)
		if live == nil || live.State != cluster.Finished {
			continue
		}
		for point := range m.Points + 1 {
			if gpu.At(m.instant(point)) > live.Ended {
				mark(pod, point)
			}
		}
	}
	if !m.lists(phaseSeries) {
		return ended, nil
	}
	for _, phase := range []string{"Succeeded", "Failed"} {
		query := m.store.Selector(phaseSeries, map[string]string{"phase": phase}) + " == 1"
		err := m.store.Steps(ctx, query, m.instant(0), m.instant(m.Points), m.Step, func(reply *querier.Series) {
			pod := describedPod(reply.Labels())
			if !named[pod] {
				return
			}
			for _, sample := range m.onInstants(reply.Samples) {
				mark(pod, m.pointOf(sample.At))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return ended, nil
}

func podsNamedOn(cards map[string][]*series) map[gpu.Ref]bool {
	named := map[gpu.Ref]bool{}
	for _, card := range cards {
		for _, s := range card {
			named[s.origin.Owner.Ref] = true
			named[s.origin.Target.Ref] = true
		}
	}
	return named
}
