package autoscale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// usual is how to scale on a metric, where it does not depend on the profile.
var usual = map[string]struct {
	target float64
	// knowsSize is set if the metric gives the right size at once, so that a slow climb would only delay it.
	knowsSize bool
}{
	gpu.DemandMetric:  {target: hpa.UsualTarget, knowsSize: true},
	gpu.WaitingMetric: {target: 4},
}

// applyProfile fills in the metric and the target, where flags have not.
func (o *options) applyProfile(ctx context.Context) error {
	p := &o.plan
	isLLM := o.profile == "llm" || o.isLLMServer(ctx)
	if o.profile == "" {
		o.profile = "inference"
		if (isLLM || p.Min == 0) && p.Metric == "" {
			o.profile = "llm"
			why := p.Workload.String() + " runs an LLM server"
			switch {
			case !isLLM:
				why = p.Workload.String() + " is to be woken by its gateway"
			case p.hasLLMOptions():
				why = "--capacity and --tpot are for an LLM server"
			}
			fmt.Fprintf(o.ErrOut, "%s, so it scales on gpu_demand. Prometheus must scrape the server's own metrics.\n", why)
		}
	}
	metric, target, err := o.chooseForProfile(ctx)
	if err != nil {
		return err
	}
	p.Metric = cmp.Or(p.Metric, metric)
	if p.Metric != metric {
		target = usual[p.Metric].target
	}
	builtin, _ := gpu.LookupMetric(p.Metric)
	if misleading, misleads := hpa.MisleadsOnLLMServer(builtin); isLLM && misleads {
		fmt.Fprintf(o.ErrOut, "Warning: %s runs an LLM server. %s Leave out --profile and --metric to scale on gpu_demand.\n", p.Workload, misleading.Why)
	}
	p.Target = target
	if o.flags.Changed("target") {
		p.Target = o.target.Value
	}
	if builtin.Unit == gpu.Percent && p.Target > 0 && p.Target <= 1 {
		fmt.Fprintf(o.ErrOut, "Warning: the target is %g%%. If you mean a ratio, write --target=%g%%.\n", p.Target, math.Round(100*p.Target))
	}
	p.Behavior = cooldowns()
	if usual[p.Metric].knowsSize {
		p.Behavior.ScaleUp = nil
	}
	return nil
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
		return metric, usual[metric].target, nil
	default:
		return "", 0, fmt.Errorf("unknown profile %q: choose from training, inference, llm, mixed", o.profile)
	}
}

// targetCountsWaitingRequests keeps the released meaning of "--profile=llm --target=8". As a gpu_demand, 8 would run to the maximum.
func (o *options) targetCountsWaitingRequests() bool {
	givesBoth := o.flags.Changed("profile") && o.flags.Changed("target")
	meansDemand := o.plan.hasLLMOptions() || o.target.IsPercent
	return givesBoth && !meansDemand && o.plan.Metric == ""
}

// isLLMServer goes by the flags, the pod template and the adapter's report, in that order. With
// no cluster or no adapter it answers from what it has, since a dry run needs neither.
func (o *options) isLLMServer(ctx context.Context) bool {
	if o.plan.hasLLMOptions() {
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
	ceiling := rollup.Ceiling(rollup.Query{Metric: metric, GPUs: metric.Combine})
	takesCapacity := rollup.FormulaOf(metric).TakesCapacity
	refuse(metric.Kind.Counts(), "%s counts devices, and is not served for pods", p.Metric)
	refuse(!(p.Target >= 0.001 && p.Target <= gpu.MaxValue), "give a --target above 0 for %s", p.Metric)
	refuse(p.Target > 0 && !hpa.Stock().CanRise(p.Target, ceiling),
		"a target of %g can never scale up: %s stops at %g, and the HPA ignores 10%% over its target; use %g or less", p.Target, p.Metric, ceiling, hpa.HighestTargetUnder(ceiling))
	refuse(o.target.IsPercent && metric.Unit != gpu.Percent, "%s is not a percentage: write the --target without %%", p.Metric)
	refuse(p.Min < 0 || p.Max < max(1, p.Min), "--max must be at least 1 and at least --min, which must not be negative")
	refuse(p.Min == 0 && p.Outside == nil && !p.sleepsBehindGateway(),
		"--min=0 needs a signal from outside the pods, or gpu_demand behind a gateway: with no pod there is no %s to wake the workload", p.Metric)
	refuse(activation && p.Outside == nil, "--activation needs a signal from outside the pods: behind a gateway, any request wakes the workload")
	refuse(activation && (!o.keda || p.Min != 0 || !(o.activation >= 0)), "--activation goes with --keda and --min=0, and must not be negative")
	refuse(o.object != "" && p.Outside == nil, "--object goes with a signal from outside the pods")
	refuse(p.Capacity < 0, "--capacity must be positive")
	refuse(p.Capacity > 0 && !takesCapacity, "--capacity goes with --profile=llm or --metric=gpu_demand")
	refuse(p.TokenTime < 0 || p.TokenTime%time.Millisecond != 0, "--tpot must be a positive number of whole milliseconds, such as 50ms")
	refuse(p.TokenTime > 0 && !takesCapacity, "--tpot goes with --profile=llm or --metric=gpu_demand")
	refuse(p.Window < 0 || p.Window%time.Second != 0, "--window must be a positive number of whole seconds")
	return errors.Join(append(problems, o.checkForecast())...)
}

// checkCluster refuses what only the cluster can show to be wrong.
func (o *options) checkCluster(ctx context.Context, metric gpu.Metric) error {
	w := o.plan.Workload
	workload, err := o.Workload(ctx, w)
	if err != nil {
		return err
	}
	examples := workload.Examples()
	holdsDevice := func(pod corev1.Pod) bool { return cluster.TrimPod(&pod).HoldsDevice }
	lacksGPU := len(examples) > 0 && !slices.ContainsFunc(examples, holdsDevice)
	if metric.Scope.Hardware() && lacksGPU {
		return fmt.Errorf("%s would have no %s, because %s: %s", w, metric.Name, gpu.NoGPU.Cause(), gpu.NoGPU.NextStep())
	}
	if err := o.checkWake(ctx, workload); err != nil {
		return err
	}
	if o.plan.Window > 0 {
		// The adapter may be installed later, so only its answer can refuse.
		if about, err := o.Report(ctx, report.Request{Namespace: w.Namespace}); err == nil && o.plan.Window > about.Adapter.MaxWindow.Duration {
			return fmt.Errorf("--window is over the adapter's limit of %s: shorten it, or raise the chart's maxWindow", ShortDuration(about.Adapter.MaxWindow.Duration))
		}
	}
	client, _ := o.Client() // Workload has just used it
	hpas, err := client.AutoscalingV2().HorizontalPodAutoscalers(w.Namespace).List(ctx, metav1.ListOptions{})
	for _, other := range hpas.Items {
		if w.IsScaledBy(&other) && other.Name != o.ownHPAName() {
			return fmt.Errorf("hpa/%s already scales %s, and two would stop each other: delete it first", other.Name, w)
		}
	}
	return err
}

// ownHPAName is that of the HPA that comes from an earlier run of this command.
func (o *options) ownHPAName() string {
	if o.keda {
		return "keda-hpa-" + o.plan.Workload.Name
	}
	return o.plan.Workload.Name
}
