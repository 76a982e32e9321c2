package autoscale

import (
	"context"
	"errors"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// sleepsBehindGateway reports whether the workload's own gpu_demand is to take it to zero and back.
func (p *Plan) sleepsBehindGateway() bool { return p.Min == 0 && p.metric(gpu.DemandMetric) != nil }

// atOnce lets an HPA go to any size in one move. It counts pods, because no percentage of zero pods wakes a workload.
func atOnce(maxReplicas int32) *autoscalingv2.HPAScalingRules {
	return &autoscalingv2.HPAScalingRules{
		StabilizationWindowSeconds: new(int32(0)),
		Policies:                   []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: maxReplicas, PeriodSeconds: 15}},
	}
}

// applySleep takes out the wait on the way up, which a request to a sleeping workload would have to sit through.
func (o *options) applySleep(ctx context.Context) {
	p := &o.plan
	switch {
	case p.sleepsBehindGateway():
		up := atOnce(p.Max)
		if p.Behavior.ScaleUp != nil {
			up.Tolerance = p.Behavior.ScaleUp.Tolerance
		}
		p.Behavior.ScaleUp = up
	case p.Min == 0 && !o.keda: // KEDA wakes a workload itself
		p.Behavior.ScaleUp.StabilizationWindowSeconds = o.existingWaitUp(ctx)
	}
}

// existingWaitUp is 0 for a new HPA. Earlier releases wrote a wait, and a second run must not fail for that.
func (o *options) existingWaitUp(ctx context.Context) *int32 {
	existing, err := o.AutoscalerOf(ctx, o.plan.Workload)
	keepsExisting := err == nil && existing != nil && !o.overwrite
	if !keepsExisting {
		return new(int32(0))
	}
	behavior := existing.Spec.Behavior
	if behavior == nil || behavior.ScaleUp == nil {
		return new(int32(0))
	}
	return behavior.ScaleUp.StabilizationWindowSeconds
}

func (o *options) isKnownToHaveHPA(ctx context.Context) bool {
	existing, err := o.AutoscalerOf(ctx, o.plan.Workload)
	return err == nil && existing != nil
}

// checkWake refuses to let a workload sleep if nothing would wake it.
func (o *options) checkWake(ctx context.Context, workload *env.Workload) error {
	w := o.plan.Workload
	sleepsUnderHPA := o.plan.Min == 0 && !o.keda
	isAtZero := workload.Replicas == 0
	if sleepsUnderHPA && isAtZero && !o.isKnownToHaveHPA(ctx) {
		fmt.Fprintf(o.ErrOut, "Warning: %s has no replicas. From Kubernetes 1.36, an HPA wakes only a workload that it put to zero itself, so scale it to 1.\n", w)
	}
	if !o.plan.sleepsBehindGateway() {
		return nil
	}
	demand, err := o.readDemand(ctx)
	if errors.Is(err, env.ErrNoAdapter) || apierrors.IsForbidden(err) {
		fmt.Fprintf(o.ErrOut, "Warning: the adapter could not be asked whether a gateway is in front of %s. Without one, it would sleep and never wake. Check that with kubectl gpu doctor.\n", w)
		return nil
	}
	if err != nil {
		return err
	}
	if err := whyNoWake(w, demand); err != nil {
		return err
	}
	if !demand.Gateway.IsWhollyScraped() {
		fmt.Fprintf(o.ErrOut, "Warning: %s can neither sleep nor wake yet, because %s. Next: %s.\n", w, gpu.GatewayNotScraped.Cause(), gpu.GatewayNotScraped.NextStep())
	}
	return nil
}

// readDemand waits for the adapter's first poll, which only this question may have started.
func (o *options) readDemand(ctx context.Context) (demand report.Value, err error) {
	request := o.plan.Workload.Request()
	request.Metrics = []string{gpu.DemandMetric}
	err = wait.PollUntilContextTimeout(ctx, time.Second, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		result, err := o.Report(ctx, request)
		switch {
		case err != nil:
			return false, err
		case result.Adapter.ForAverageValue() != gpu.Total:
			return false, env.ErrOldAdapter
		case len(result.Items) == 0: // the workload is newer than the adapter's list
			return false, nil
		}
		demand = result.Items[0].Values[gpu.DemandMetric]
		return demand.Problem == nil || demand.Problem.Reason != report.Loading, nil
	})
	if wait.Interrupted(err) {
		return demand, fmt.Errorf("the adapter has not read %s yet: try again", o.plan.Workload)
	}
	return demand, err
}

// whyNoWake is nil if the workload's gateway counts requests while it has no pods.
func whyNoWake(w env.Target, demand report.Value) error {
	switch gateway, problem := demand.Gateway, demand.Problem; {
	case gateway == nil && problem != nil && problem.Backend:
		return fmt.Errorf("--min=0 needs a gateway, and the adapter cannot look for one now, because %s: %s", problem.Cause, problem.NextStep)
	case gateway == nil:
		return fmt.Errorf("--min=0 needs a gateway to wake %s, and the adapter finds none in front of it: "+
			"let an InferencePool select its pods, define the gateway in the adapter's config, or give --metric a signal from outside the pods", w)
	case !gateway.CanWake:
		return fmt.Errorf("--min=0 needs a gateway that can wake %s, and %s counts no request while there are no pods: use --min=1", w, gateway.Kind)
	default:
		return nil
	}
}

var errCannotScaleToZero = errors.New("this cluster cannot scale to zero, because its API server refuses an HPA with minReplicas 0: " +
	"install KEDA and add --keda, turn on the feature gate HPAScaleToZero, or use Kubernetes 1.37 or later")

// refusesZero recognises an API server that has the feature gate HPAScaleToZero off.
func refusesZero(err error) bool {
	cause, found := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return found && cause.Field == "spec.minReplicas"
}
