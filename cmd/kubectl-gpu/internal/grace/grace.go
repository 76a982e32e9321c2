// Package grace finds a workload whose pods are killed before their answers end.
package grace

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

const (
	// longOverMean gives a long request from the mean. If lengths are spread exponentially, 99% end within it.
	longOverMean = 5
	// roundTo is the step, in seconds, of the period that is advised.
	roundTo = 30
	// patience bounds the wait for the adapter's first poll, which only this question may have started.
	patience = 5 * time.Second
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
	advised := int(roundTo * math.Ceil(long/roundTo))
	if slices.ContainsFunc(pod.Containers, abortsOnStop) {
		findings.Add(show.Warning, "AbortsOnStop",
			fmt.Sprintf("Scaling down cuts answers: %s runs vLLM, which drops its requests as soon as it is told to stop.", target),
			fmt.Sprintf("add --shutdown-timeout=%d to its arguments, or a preStop hook that sleeps that long if your vLLM lacks the flag", advised))
	}
	if float64(period) >= long {
		return
	}
	fix := fmt.Sprintf("set terminationGracePeriodSeconds to %d in its pods", advised)
	if workload.Template != nil {
		const patch = `run kubectl patch %s -n %s --type=merge -p '{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":%d}}}}', which replaces the pods`
		fix = fmt.Sprintf(patch, target, target.Namespace, advised)
	}
	findings.Add(show.Warning, "ShortGracePeriod",
		fmt.Sprintf("Scaling down may cut answers: the pods of %s get %ds to stop, and a request takes %.0fs on average, so a long one about %.0fs.", target, period, mean, long),
		fix)
}

// abortsOnStop reports whether a container plainly runs vLLM, with nothing that lets its requests finish.
// A command that does not name vLLM, or a config file, may hide the flag.
func abortsOnStop(c corev1.Container) bool {
	line := strings.Join(slices.Concat(c.Command, c.Args), " ")
	runsVLLM := strings.Contains(line, "vllm serve") || len(c.Command) == 0 && strings.Contains(c.Image, "vllm-openai")
	hasHook := c.Lifecycle != nil && c.Lifecycle.PreStop != nil
	mayDrain := strings.Contains(strings.ReplaceAll(line, "_", "-"), "--shutdown-timeout") || strings.Contains(line, "--config")
	return runsVLLM && !hasHook && !mayDrain
}

// requestSeconds is the mean over the pods that have measured it.
func requestSeconds(ctx context.Context, e *env.Env, target env.Target) (mean float64, known bool) {
	request := target.Request()
	request.Metrics = []string{gpu.DemandMetric}
	request.Detail = true
	var demand report.Value
	_ = wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		result, err := e.Report(ctx, request)
		if err != nil || len(result.Items) == 0 {
			return true, err
		}
		demand = result.Items[0].Values[gpu.DemandMetric]
		return demand.Problem == nil || demand.Problem.Reason != report.Loading, nil
	})
	var lengths []float64
	for _, pod := range demand.Pods {
		if capacity := pod.Values[gpu.DemandMetric].Capacity; capacity != nil && capacity.RequestSeconds > 0 {
			lengths = append(lengths, capacity.RequestSeconds)
		}
	}
	if lengths == nil {
		return 0, false
	}
	return gpu.Mean.Of(lengths), true
}
