package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/autoscale"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// clusterWait bounds the reads that a replay can do without.
const clusterWait = 5 * time.Second

var kinds = []cluster.Kind{cluster.Deployment, cluster.StatefulSet, cluster.ReplicaSet, env.HPA, env.AnyKind}

// autoscaler is what scales the workload today. KEDA has both parts, except that it has no HPA while it is paused.
type autoscaler struct {
	hpa    *autoscalingv2.HorizontalPodAutoscaler
	scaled *keda.ScaledObject
}

func (a autoscaler) exists() bool { return a.hpa != nil || a.scaled != nil }

func (a autoscaler) String() string {
	if a.scaled != nil {
		return "scaledobject/" + a.scaled.Name
	}
	return "hpa/" + a.hpa.Name
}

// bounds keep one pod at least, since the replay does not model sleep.
func (a autoscaler) bounds() (fewest, most int) {
	if a.hpa != nil {
		return max(1, int(*cmp.Or(a.hpa.Spec.MinReplicas, new(int32(1))))), int(a.hpa.Spec.MaxReplicas)
	}
	const kedasDefaultMax = 100
	return max(1, int(a.scaled.Spec.MinReplicaCount)), int(cmp.Or(a.scaled.Spec.MaxReplicaCount, kedasDefaultMax))
}

// findWorkload reads the arguments, which name a workload or its autoscaler.
func (o *options) findWorkload(ctx context.Context, args []string) error {
	named, scaled, err := o.ParseTargetOrScaledObject(ctx, args, kinds...)
	if err != nil {
		return err
	}
	if named.Kind == env.HPA {
		return o.followHPA(ctx, named)
	}
	o.workload, o.present.scaled = named, scaled
	return nil
}

func (o *options) followHPA(ctx context.Context, named env.Target) error {
	client, err := o.Client()
	if err != nil {
		return err
	}
	o.present.hpa, err = client.AutoscalingV2().HorizontalPodAutoscalers(named.Namespace).Get(ctx, named.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("cannot read %s: %w; with no cluster, name the workload, such as deployment/NAME", named, err)
	}
	o.workload, err = o.TargetOf(named.Namespace, o.present.hpa.Spec.ScaleTargetRef)
	return err
}

// readCluster adds what the cluster knows of the workload. A replay needs no cluster, so a failure leaves the defaults.
func (o *options) readCluster(ctx context.Context) {
	if !o.HasCluster() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, clusterWait)
	defer cancel()
	if workload, err := o.Workload(ctx, o.workload); err == nil {
		o.template = workload.Template
		o.takeColdStart(workload)
	}
	if o.file == "" || o.present.exists() {
		o.readAutoscaler(ctx)
	}
}

func (o *options) takeColdStart(workload *env.Workload) {
	if start, known := workload.StartTime(); known && !o.flags.Changed("cold-start") {
		o.terms.ColdStart, o.readColdStart = start, true
		fmt.Fprintf(o.ErrOut, "The pods of %s took %s to start. Set --cold-start to change that.\n", o.workload, autoscale.ShortDuration(start))
	}
}

func (o *options) guessesColdStart() bool { return !o.readColdStart && !o.flags.Changed("cold-start") }

func (o *options) readAutoscaler(ctx context.Context) {
	var err error
	if o.present.hpa == nil {
		o.present.hpa, err = o.AutoscalerOf(ctx, o.workload)
	}
	if o.present.hpa != nil && o.present.scaled == nil {
		o.present.scaled, err = o.ScaledObjectOf(ctx, o.present.hpa)
	}
	if !o.present.exists() {
		o.present.scaled = o.ScaledObjectFor(ctx, o.workload)
	}
	o.readAutoscalers = err == nil
	if err != nil {
		fmt.Fprintf(o.ErrOut, "Cannot read the autoscaler of %s: %v\n", o.workload, err)
	}
	if o.present.exists() {
		o.takeBounds(o.present.bounds())
	}
}

// takeBounds sets those that the user has not. A bound of the user's moves the other one, if they would cross.
func (o *options) takeBounds(fewest, most int) {
	if !o.flags.Changed("max") {
		o.terms.Max = max(most, o.terms.Min)
	}
	if !o.flags.Changed("min") {
		o.terms.Min = min(fewest, o.terms.Max)
	}
}
