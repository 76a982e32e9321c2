package autoscale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

const (
	demandTarget = 70
	queueTarget  = 4
)

// applyProfile fills in the metric and the target, where flags have not.
func (o *options) applyProfile(ctx context.Context) (err error) {
	p := &o.plan
	metric, target := gpu.UtilizationMetric, 0.0
	switch o.profile {
	case "training":
		target = 75
	case "inference":
		target = 55
	case "mixed":
		var priority int32
		priority, err = o.priority(ctx)
		target = mixedTarget(priority)
	case "llm":
		if metric, target = gpu.DemandMetric, demandTarget; p.Capacity == 0 && p.Metric == "" {
			metric, target = gpu.WaitingMetric, queueTarget
			fmt.Fprintln(o.ErrOut, "Scaling on the queue. With --capacity, the requests that one pod runs at once, it would use gpu_demand, which scales before requests wait.")
		}
	default:
		return fmt.Errorf("unknown profile %q: choose from training, inference, llm, mixed", o.profile)
	}
	if p.Metric = cmp.Or(p.Metric, metric); p.Metric != metric {
		target = map[string]float64{gpu.DemandMetric: demandTarget, gpu.WaitingMetric: queueTarget}[p.Metric]
	}
	if !o.flags.Changed("target") {
		p.Target = target
	}
	// gpu_demand knows the right size at once, so the slow climb would only delay it.
	if p.Behavior = cooldowns(); p.Metric == gpu.DemandMetric {
		p.Behavior.ScaleUp = nil
	}
	return err
}

// template returns the workload's pod template, and its selector.
func (o *options) template(ctx context.Context) (*corev1.PodSpec, *metav1.LabelSelector, error) {
	client, err := o.Client()
	if err != nil {
		return nil, nil, err
	}
	w := o.plan.Workload
	if w.Kind == cluster.StatefulSet {
		set, err := client.AppsV1().StatefulSets(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
		return &set.Spec.Template.Spec, set.Spec.Selector, err
	}
	deployment, err := client.AppsV1().Deployments(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	return &deployment.Spec.Template.Spec, deployment.Spec.Selector, err
}

// priority prefers a running pod's, which needs no right to read PriorityClasses and includes the cluster's default.
func (o *options) priority(ctx context.Context) (int32, error) {
	spec, selector, err := o.template(ctx)
	if err != nil {
		return 0, err
	}
	client, _ := o.Client() // template has just used it
	pods, _ := client.CoreV1().Pods(o.plan.Workload.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	for _, pod := range pods.Items {
		if pod.Spec.Priority != nil && (spec.PriorityClassName == "" || spec.PriorityClassName == pod.Spec.PriorityClassName) {
			return *pod.Spec.Priority, nil
		}
	}
	if spec.PriorityClassName == "" {
		return 0, nil
	}
	class, err := client.SchedulingV1().PriorityClasses().Get(ctx, spec.PriorityClassName, metav1.GetOptions{})
	return class.Value, err
}

// resolveMetric asks the adapter about a name that is not built in.
func (o *options) resolveMetric(ctx context.Context) (gpu.Metric, error) {
	p := &o.plan
	if metric, builtin := gpu.LookupMetric(p.Metric); builtin {
		return metric, nil
	}
	about, err := o.Report(ctx, report.Request{Namespace: p.Workload.Namespace, Metrics: []string{p.Metric}})
	if err != nil {
		return gpu.Metric{}, err
	}
	if i := slices.IndexFunc(about.Adapter.Metrics, func(m report.Metric) bool { return m.Name == p.Metric && m.Object != "" }); i >= 0 {
		p.Outside = &env.Target{Kind: cluster.Kind(about.Adapter.Metrics[i].Object), Namespace: p.Workload.Namespace, Name: cmp.Or(o.object, p.Workload.Name)}
		p.Undivided = about.Adapter.Metrics[i].Combine != gpu.Sum
	}
	return gpu.Metric{Name: p.Metric, Scope: gpu.PerPod}, nil
}

// check refuses an autoscaler that could not work, giving every reason at once.
func (o *options) check(metric gpu.Metric) error {
	var problems []error
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	p, activation := &o.plan, o.flags.Changed("activation")
	const cannotWake = "needs a signal from outside the pods, such as a gateway's queue: with no pod there is no %s to wake the workload"
	refuse(metric.Kind.Counts(), "%s counts devices, and is not served for pods", p.Metric)
	refuse(!(p.Target >= 0.001 && p.Target <= gpu.MaxValue), "give a --target above 0 for %s", p.Metric)
	refuse(metric.Unit == gpu.Percent && metric.Kind != gpu.Demand && p.Target > 0 && !hpa.Stock().CanRise(p.Target, 100),
		"a target of %g can never scale up: %s stops at 100, and the HPA ignores 10%% over its target; use 90 or less", p.Target, p.Metric)
	refuse(metric.Unit == gpu.Celsius && p.Target*1.1 >= 150, "a target of %g can never scale up: readings over 150 °C are dropped as impossible", p.Target)
	refuse(p.Min < 0 || p.Max < max(1, p.Min), "--max must be at least 1 and at least --min, which must not be negative")
	refuse(p.Min == 0 && p.Outside == nil, "--min=0 "+cannotWake, p.Metric)
	refuse(activation && p.Outside == nil, "--activation "+cannotWake, p.Metric)
	refuse(activation && (!o.keda || p.Min != 0 || !(o.activation >= 0)), "--activation goes with --keda and --min=0, and must not be negative")
	refuse(o.object != "" && p.Outside == nil, "--object goes with a signal from outside the pods")
	refuse(p.Capacity < 0 || p.Capacity > 0 && metric.Kind != gpu.Demand, "--capacity must be positive, and goes with --profile=llm or --metric=gpu_demand")
	refuse(p.Window < 0 || p.Window%time.Second != 0, "--window must be a positive number of whole seconds")
	return errors.Join(problems...)
}

// checkCluster refuses what only the cluster can show to be wrong.
func (o *options) checkCluster(ctx context.Context, metric gpu.Metric) error {
	spec, _, err := o.template(ctx)
	if err != nil {
		return err
	}
	w := o.plan.Workload
	if metric.Scope.Hardware() && !cluster.TrimPod(&corev1.Pod{Spec: *spec}).HoldsDevice {
		return fmt.Errorf("%s would have no %s, because %s: %s", w, metric.Name, gpu.NoGPU.Cause(), gpu.NoGPU.NextStep())
	}
	if o.plan.Window > 0 {
		// The adapter may be installed later, so only its answer can refuse.
		if about, err := o.Report(ctx, report.Request{Namespace: w.Namespace}); err == nil && o.plan.Window > about.Adapter.MaxWindow.Duration {
			return fmt.Errorf("--window is over the adapter's limit of %s: shorten it, or raise the chart's maxWindow", ShortDuration(about.Adapter.MaxWindow.Duration))
		}
	}
	client, _ := o.Client() // template has just used it
	hpas, err := client.AutoscalingV2().HorizontalPodAutoscalers(w.Namespace).List(ctx, metav1.ListOptions{})
	for _, other := range hpas.Items {
		if ref := other.Spec.ScaleTargetRef; ref.Kind == string(w.Kind) && ref.Name == w.Name {
			return fmt.Errorf("hpa/%s already scales %s, and two would stop each other: delete it first", other.Name, w)
		}
	}
	return err
}
