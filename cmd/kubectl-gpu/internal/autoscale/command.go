// Package autoscale is "kubectl gpu autoscale".
package autoscale

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

type options struct {
	*env.Env
	flags           *pflag.FlagSet
	plan            Plan
	profile, object string
	target          show.Target
	dryRun          string
	keda, forecast  bool
	overwrite       bool
	activation      float64
	format          *show.Format
}

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	kinds := []cluster.Kind{cluster.Deployment, cluster.StatefulSet, cluster.ReplicaSet, env.AnyKind}
	command := &cobra.Command{
		Use:   "autoscale deployment/NAME | KIND/NAME",
		Short: "Create an autoscaler that suits a GPU workload",
		Long: `Create an autoscaler that suits a GPU workload. The profiles are:

  inference  gpu_utilization at 55
  training   gpu_utilization at 75
  mixed      gpu_utilization from 80 down to 50, as the pods' priority rises to a million
  llm        gpu_demand at 70

Without --profile, an LLM server gets llm and any other workload gets inference.

With --min=0, a workload behind a gateway scales on gpu_demand. It sleeps when no request comes, and the next one wakes it.`,
		Example:           "  kubectl gpu autoscale deployment/web --max=10\n  kubectl gpu autoscale deployment/chat --min=0\n  kubectl gpu autoscale deployment/chat --dry-run=client -o yaml",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: e.CompleteTarget(kinds...),
	}
	o := &options{Env: e, flags: command.Flags(), format: show.AddFormat(command, "name")}
	o.flags.StringVar(&o.profile, "profile", "", "Kind of workload: inference, training, mixed or llm. The default is llm for an LLM server, and otherwise inference.")
	o.flags.StringVar(&o.plan.Metric, "metric", "", "Metric to scale on, in place of the profile's.")
	o.flags.Var(&o.target, "target", "Value to hold per pod, such as 70 or 70%, in place of the profile's.")
	o.flags.Int32Var(&o.plan.Min, "min", 1, "Fewest replicas. 0 needs a gateway in front of the workload, or a signal from outside the pods.")
	o.flags.Int32Var(&o.plan.Max, "max", 10, "Most replicas.")
	o.flags.IntVar(&o.plan.Capacity, "capacity", 0, "Most requests that one pod runs at once, for gpu_demand. The default is to learn it.")
	o.flags.DurationVar(&o.plan.TokenTime, "tpot", 0, "Longest time that one token should take, for gpu_demand.")
	o.flags.DurationVar(&o.plan.Window, "window", 0, "Smoothing window. The default is the adapter's.")
	o.flags.StringVar(&o.object, "object", "", "Name of the object that a signal from outside the pods is about, if it is not the workload's.")
	o.flags.BoolVar(&o.forecast, "forecast", false, "Add a floor from past days, so that pods are ready before a daily peak.")
	o.flags.DurationVar(&o.plan.Lead, "lead", 0, "With --forecast, how far ahead to look. The default is twice the time that the pods took to start.")
	o.flags.StringVar(&o.plan.Zone, "timezone", "", "With --forecast, the zone of the workload's users, such as Europe/Berlin. The default is UTC.")
	o.flags.BoolVar(&o.keda, "keda", false, "Write a KEDA ScaledObject, with its credentials, in place of an HPA.")
	o.flags.Float64Var(&o.activation, "activation", 0, "With --keda, the value above which the workload wakes from zero.")
	o.flags.BoolVar(&o.overwrite, "overwrite", false, "Replace the settings of the autoscaler that has the workload's name.")
	o.flags.StringVar(&o.dryRun, "dry-run", "none", "none, client or server.")
	env.Choices(command, "profile", "inference", "training", "mixed", "llm")
	env.Choices(command, "dry-run", "none", "client", "server")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if o.plan.Workload, err = e.ParseTarget(args, kinds...); err != nil {
			return err
		}
		return o.run(command.Context())
	}
	return command
}

var dryRunNotes = map[string]string{"none": "", "client": " (dry run)", "server": " (server dry run)"}

func (o *options) run(ctx context.Context) error {
	if _, known := dryRunNotes[o.dryRun]; !known {
		return fmt.Errorf("--dry-run must be none, client or server, not %q", o.dryRun)
	}
	if err := o.applyProfile(ctx); err != nil {
		return err
	}
	o.applyForecast(ctx)
	metric, err := o.resolveMetric(ctx)
	if err == nil {
		err = o.check(metric)
	}
	if err != nil {
		return err
	}
	o.applySleep(ctx)
	objects := []Object{o.plan.HPA()}
	if o.keda {
		objects = o.plan.keda(o.activation, o.podsOption(ctx))
		fmt.Fprintln(o.ErrOut, kedaTrustNote)
	}
	if o.dryRun == "client" {
		return o.print(objects, slices.Repeat([]outcome{created}, len(objects)))
	}
	if err := o.checkCluster(ctx, metric); err != nil {
		return err
	}
	outcomes, err := o.applyAll(ctx, objects)
	if err != nil {
		return err
	}
	return o.print(objects, outcomes)
}

func (o *options) print(objects []Object, outcomes []outcome) error {
	switch {
	case o.format.String() == "name":
		for _, object := range objects {
			fmt.Fprintln(o.Out, nameOf(object))
		}
		return nil
	case !o.format.Structured():
		for i, object := range objects {
			fmt.Fprintf(o.Out, "%s %s%s\n", nameOf(object), outcomes[i], dryRunNotes[o.dryRun])
		}
		return nil
	case len(objects) == 1:
		return show.Encode(o.Out, o.format, objects[0])
	}
	return show.Encode(o.Out, o.format, struct {
		metav1.TypeMeta `json:",inline"`
		Items           []Object `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, objects})
}
