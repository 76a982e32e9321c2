package autoscale

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// usualTargets are those that do not depend on the profile.
var usualTargets = map[string]float64{gpu.DemandMetric: hpa.UsualTarget, gpu.WaitingMetric: 4}

// chooseProfile settles on one, if the flag has not.
func (o *options) chooseProfile(isLLM bool) {
	if o.profile != "" {
		return
	}
	p := &o.plan
	o.profile = "inference"
	if o.asked.list[0].name != "" || !isLLM && p.Min != 0 {
		return
	}
	o.profile = "llm"
	why := p.Workload.String() + " runs an LLM server"
	switch {
	case !isLLM:
		why = p.Workload.String() + " is to be woken by its gateway"
	case o.hasLLMOptions():
		why = "--capacity, --tpot and --ttft are for an LLM server"
	}
	fmt.Fprintf(o.ErrOut, "%s, so it scales on gpu_demand. Prometheus must scrape the server's own metrics.\n", why)
}

func (o *options) chooseForProfile(ctx context.Context) (metric string, target float64, err error) {
	switch o.profile {
	case "training":
		return gpu.UtilizationMetric, 75, nil
	case "inference":
		return gpu.UtilizationMetric, hpa.UtilizationTarget, nil
	case "mixed":
		priority, err := o.priority(ctx)
		return gpu.UtilizationMetric, mixedTarget(priority), err
	case "llm":
		metric = gpu.DemandMetric
		if o.targetCountsWaitingRequests() {
			metric = gpu.WaitingMetric
			fmt.Fprintln(o.ErrOut, "With --profile=llm, --target counts waiting requests per pod. For a target in percent, use --metric=gpu_demand.")
		}
		return metric, usualTargets[metric], nil
	default:
		return "", 0, fmt.Errorf("unknown profile %q: choose from training, inference, llm, mixed", o.profile)
	}
}

// targetCountsWaitingRequests keeps the released meaning of "--profile=llm --target=8". As a gpu_demand, 8 would run to the maximum.
func (o *options) targetCountsWaitingRequests() bool {
	first := o.asked.list[0]
	if !o.flags.Changed("profile") || first.target == nil || first.name != "" {
		return false
	}
	meansDemand := o.hasLLMOptions() || first.target.IsPercent
	return !meansDemand
}

// isLLMServer goes by the flags, the pod template and the adapter's report, in that order. With
// no cluster or no adapter it answers from what it has, since a dry run needs neither.
func (o *options) isLLMServer(ctx context.Context) bool {
	if o.hasLLMOptions() {
		return true
	}
	if !o.HasCluster() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	workload, err := o.Workload(ctx, o.plan.Workload)
	if err != nil {
		return false
	}
	runsLLM := func(pod corev1.Pod) bool { return cluster.TrimPod(&pod).RunsLLM }
	return slices.ContainsFunc(workload.Examples(), runsLLM) || o.RunsLLMServer(ctx, o.plan.Workload.Request())
}

// podsOption is how to add up the pods for KEDA. The adapter may be installed later, so only its answer can choose the older way.
func (o *options) podsOption(ctx context.Context) gpu.Combine {
	if !o.HasCluster() {
		return gpu.Total
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	about, err := o.Report(ctx, report.Request{Namespace: o.plan.Workload.Namespace})
	if err != nil {
		return gpu.Total
	}
	return about.Adapter.ForAverageValue()
}

// priority prefers a running pod's, which needs no right to read PriorityClasses and includes the cluster's default.
func (o *options) priority(ctx context.Context) (int32, error) {
	workload, err := o.Workload(ctx, o.plan.Workload)
	if err != nil {
		return 0, err
	}
	className := ""
	if workload.Template != nil {
		className = workload.Template.Spec.PriorityClassName
	}
	for _, pod := range workload.Pods {
		isCurrent := className == "" || className == pod.Spec.PriorityClassName
		if pod.Spec.Priority != nil && isCurrent {
			return *pod.Spec.Priority, nil
		}
	}
	if className == "" {
		return 0, nil
	}
	client, _ := o.Client() // Workload has just used it
	class, err := client.SchedulingV1().PriorityClasses().Get(ctx, className, metav1.GetOptions{})
	return class.Value, err
}
