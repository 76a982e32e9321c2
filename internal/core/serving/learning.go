package serving

import (
	"context"
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/recall"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Learning is what gpu_demand keeps from one request to the next. It is safe for concurrent use.
type Learning struct {
	memory   *offered.Memory
	recaller *recall.Recaller
}

// NewLearning takes the way to the backend in force, from which it rebuilds what an earlier adapter knew. Its queries end with ctx.
func NewLearning(ctx context.Context, backend func() past.Backend) *Learning {
	memory := offered.NewMemory()
	return &Learning{memory: memory, recaller: recall.New(ctx, memory, backend)}
}

// recall reads the past of the subjects' LLM workloads, the first time that their gpu_demand is asked for.
func (l *Learning) recall(ctx context.Context, moment *Moment, signals []gpu.Signal, subjects []lookup.Subject) (waited bool) {
	if l == nil || !slices.Contains(signals, gpu.TokenSeconds) || !moment.state.Loaded(gpu.Running, gpu.Waiting, gpu.Tokens, gpu.TokenSeconds) {
		return false
	}
	var pods []*cluster.Pod
	for i := range subjects {
		pods = append(pods, subjects[i].Pods...)
	}
	return l.recaller.Await(ctx, &moment.aggregator.View, pods)
}
