// Package grace finds a workload whose pods are killed before their answers end.
package grace

import (
	"cmp"
	"context"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const (
	// longOverMean gives a long request from the mean. If lengths are spread exponentially, 99% end within it.
	longOverMean = 5
	// roundTo is the step, in seconds, of the period that is advised.
	roundTo = 30
	// margin is the time, in seconds, that a server gets to exit after its timeout.
	margin = 15
)

// Check warns if a pod that is removed would not finish its requests. It says nothing if their length is unknown.
func Check(ctx context.Context, e *env.Env, target env.Target, findings *show.Findings) {
	mean, known := requestSeconds(ctx, e, target)
	if !known {
		return
	}
	workload, err := e.Workload(ctx, target)
	if err != nil || len(workload.Examples()) == 0 {
		return
	}
	pod := workload.Examples()[0].Spec
	period := *cmp.Or(pod.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	long := longOverMean * mean
	advised := roundTo * int64(math.Ceil(long/roundTo))
	lengths := fmt.Sprintf("A request takes %.0fs on average, so a long one about %.0fs.", mean, long)

	advisedPeriod := advised + margin
	for _, container := range pod.Containers {
		d, known := drainOf(container)
		if !known {
			continue
		}
		if float64(d.seconds()) >= long {
			advisedPeriod = max(advisedPeriod, d.seconds()+margin)
			continue
		}
		advisedPeriod = max(advisedPeriod, d.sleep+advised+margin)
		fix := fmt.Sprintf("set --shutdown-timeout=%d in its arguments, or a preStop hook that sleeps that long if your vLLM lacks the flag", advised)
		if period < advisedPeriod {
			fix += fmt.Sprintf(", and set terminationGracePeriodSeconds to %d", advisedPeriod)
		}
		findings.Add(show.Warning, "AbortsOnStop",
			fmt.Sprintf("Scaling down cuts answers: %s runs vLLM, which drops its requests %s it is told to stop. %s", target, d.when(), lengths), fix)
	}
	if float64(period) >= long {
		return
	}
	fix := fmt.Sprintf("set terminationGracePeriodSeconds to %d in its pods", advisedPeriod)
	if workload.Template != nil {
		const patch = `run kubectl patch %s -n %s --type=merge -p '{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":%d}}}}', which replaces the pods`
		fix = fmt.Sprintf(patch, target, target.Namespace, advisedPeriod)
	}
	findings.Add(show.Warning, "ShortGracePeriod",
		fmt.Sprintf("Scaling down may cut answers: the pods of %s get %ds to stop. %s", target, period, lengths), fix)
}

// requestSeconds is the mean over the pods that have measured it.
func requestSeconds(ctx context.Context, e *env.Env, target env.Target) (mean float64, known bool) {
	var lengths []float64
	for _, capacity := range e.Capacities(ctx, target, "") {
		if capacity.RequestSeconds > 0 {
			lengths = append(lengths, capacity.RequestSeconds)
		}
	}
	if lengths == nil {
		return 0, false
	}
	return gpu.Mean.Of(lengths), true
}
