package autoscale

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/sizing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// toleranceSince is the first release of Kubernetes in which an HPA may have its own tolerance with no feature gate set.
var toleranceSince = utilversion.MajorMinor(1, 35)

// applyBehavior sets how fast the autoscaler moves. For gpu_demand it derives that, and the target if none is given, from the workload.
func (o *options) applyBehavior(ctx context.Context, metrics []chosenMetric) {
	i := slices.IndexFunc(metrics, func(m chosenMetric) bool { return m.Name == gpu.DemandMetric })
	if i < 0 {
		o.plan.Behavior = cooldowns()
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// The start time and the traffic change from day to day, and a second run must not fail for that.
	if earlier, found := o.earlierChoice(ctx); found && !o.overwrite {
		o.keep(earlier, metrics[i])
		return
	}
	o.follow(sizing.Advise(o.gatherFacts(ctx, metrics[i])), metrics[i])
}

// choice is what a run of this command derives.
type choice struct {
	target   float64
	behavior *autoscalingv2.HorizontalPodAutoscalerBehavior
}

func (o *options) keep(earlier choice, demand chosenMetric) {
	o.plan.Behavior = earlier.behavior
	kept := "its behavior"
	if demand.asked.target == nil {
		demand.Target = earlier.target
		kept += fmt.Sprintf(" and its target of %g", earlier.target)
	}
	o.kept = fmt.Sprintf("The autoscaler keeps %s. Add --overwrite to choose anew from today's start time and traffic.\n", kept)
}

// BehaviorOf returns the advice as an HPA has it.
func BehaviorOf(advice sizing.Advice) *autoscalingv2.HorizontalPodAutoscalerBehavior {
	up, down := rulesOf(advice.Behavior.Up), rulesOf(advice.Behavior.Down)
	if t := advice.Tolerance; t != nil {
		up.Tolerance, down.Tolerance = quantityOf(t.Up), quantityOf(t.Down)
	}
	return &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: up, ScaleDown: down}
}

func (o *options) follow(advice sizing.Advice, demand chosenMetric) {
	o.plan.Behavior = BehaviorOf(advice)

	why := advice.Why
	if demand.asked.target == nil {
		demand.Target = advice.Target
	} else {
		why.Target = ""
	}
	if o.plan.sleepsBehindGateway() {
		why.ScaleUp = "It goes up to any size in one move, because a request may be waiting for the first pod."
	}
	for _, reason := range []string{why.Target, why.ScaleUp, why.ScaleDown, why.Tolerance} {
		if reason != "" {
			fmt.Fprintln(o.ErrOut, reason)
		}
	}
}

func rulesOf(rules hpa.Rules) *autoscalingv2.HPAScalingRules {
	written := &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(int32(rules.Stabilization.Seconds()))}
	for _, p := range rules.Policies {
		policy := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: int32(p.Pods), PeriodSeconds: int32(p.Period.Seconds())}
		if p.Percent > 0 {
			policy.Type, policy.Value = autoscalingv2.PercentScalingPolicy, int32(p.Percent)
		}
		written.Policies = append(written.Policies, policy)
	}
	return written
}

func quantityOf(value float64) *resource.Quantity {
	return resource.NewMilliQuantity(int64(math.Round(value*1000)), resource.DecimalSI)
}

// gatherFacts leaves out what cannot be read, since a dry run needs no cluster and the adapter may be installed later.
func (o *options) gatherFacts(ctx context.Context, demand chosenMetric) sizing.Facts {
	facts := sizing.Facts{HasGoals: hasGoal(demand.Options), HasTokenTime: demand.Options["tpot"] != ""}
	if !o.HasCluster() {
		return facts
	}
	w := o.plan.Workload
	if workload, err := o.Workload(ctx, w); err == nil {
		facts.StartTime, _ = workload.StartTime()
	}
	// Whether a ScaledObject keeps a tolerance depends on KEDA's release.
	facts.HasTolerance = !o.keda && o.clusterHasTolerance(ctx)
	params := url.Values{"workload": {string(w.Kind) + "/" + w.Name}}
	if load, err := env.Ask[history.Load](ctx, o.Env, w.Namespace, wire.LoadRoute, params); err == nil {
		facts.Load, facts.Step = load.BusyPods, load.Step.Duration
	}
	return facts
}

func (o *options) clusterHasTolerance(ctx context.Context) bool {
	info, err := env.GetPath[version.Info](ctx, o.Env, "/version")
	if err != nil {
		return false
	}
	release, err := utilversion.ParseGeneric(info.GitVersion)
	return err == nil && release.AtLeast(toleranceSince)
}

// earlierChoice reads the workload's autoscaler, if it has one on gpu_demand with a behavior like those that this command writes.
func (o *options) earlierChoice(ctx context.Context) (earlier choice, found bool) {
	if !o.HasCluster() {
		return earlier, false
	}
	if o.keda {
		earlier = o.choiceInScaledObject(ctx)
	} else {
		earlier = o.choiceInHPA(ctx)
	}
	hasScaleDown := earlier.behavior != nil && earlier.behavior.ScaleDown != nil
	hasWaitDown := hasScaleDown && earlier.behavior.ScaleDown.StabilizationWindowSeconds != nil
	return earlier, earlier.target > 0 && hasWaitDown
}

func (o *options) choiceInHPA(ctx context.Context) choice {
	autoscaler, err := o.AutoscalerOf(ctx, o.plan.Workload)
	if err != nil || autoscaler == nil || autoscaler.Name != o.ownHPAName() {
		return choice{}
	}
	for _, m := range hpa.Trim(autoscaler).Metrics {
		if m.Name == gpu.DemandMetric {
			return choice{m.Target, autoscaler.Spec.Behavior}
		}
	}
	return choice{}
}

func (o *options) choiceInScaledObject(ctx context.Context) choice {
	w := o.plan.Workload
	scaled, err := env.GetPath[keda.ScaledObject](ctx, o.Env, keda.Path(w.Namespace, w.Name))
	if err != nil {
		return choice{}
	}
	for _, t := range scaled.Spec.Triggers {
		if strings.Contains(t.Metadata["url"], "/"+gpu.DemandMetric+"?") {
			target, _ := strconv.ParseFloat(t.Metadata["targetValue"], 64)
			return choice{target, scaled.Spec.Advanced.HPA.Behavior}
		}
	}
	return choice{}
}
