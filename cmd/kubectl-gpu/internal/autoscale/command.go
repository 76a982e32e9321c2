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
	asked           askedMetrics
	optionFlags     optionFlags
	dryRun          string
	keda, forecast  bool
	overwrite       bool
	activation      float64
	format          *show.Format
	// kept says what stays from an earlier run. It is true only once this run has succeeded.
	kept string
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
  llm        gpu_demand, at a target and a speed that suit the pods' start time and the traffic

Without --profile, an LLM server gets llm and any other workload gets inference.

With --min=0, a workload behind a gateway scales on gpu_demand. It sleeps when no request comes, and the next one wakes it.`,
		Example:           "  kubectl gpu autoscale deployment/web --max=10\n  kubectl gpu autoscale deployment/chat --ttft=2s\n  kubectl gpu autoscale deployment/web --metric=gpu_utilization --target=60 --metric=queue_depth --target=30\n  kubectl gpu autoscale deployment/chat --min=0\n  kubectl gpu autoscale deployment/chat --dry-run=client -o yaml",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: e.CompleteTarget(kinds...),
	}
	o := &options{Env: e, flags: command.Flags(), format: show.AddFormat(command, "name")}
	o.asked.list = []askedMetric{{}}
	o.flags.StringVar(&o.profile, "profile", "", "Kind of workload: inference, training, mixed or llm. The default is llm for an LLM server, and otherwise inference.")
	o.flags.Func("metric", "The `name` of a metric to scale on, in place of the profile's. Repeat it for several, each followed by its --target and --options.", o.asked.addMetric)
	o.flags.Func("target", "The `value` to hold per pod, such as 70, 70% or 2s, in place of the profile's.", o.asked.setTarget)
	o.flags.Func("options", "A `list` of the metric's options, such as stat=max,gpus=max. For a rule's metric, the labels of its series.", o.asked.addOptions)
	o.flags.Int32Var(&o.plan.Min, "min", 1, "Fewest replicas. 0 needs a gateway in front of the workload, or a signal from outside the pods.")
	o.flags.Int32Var(&o.plan.Max, "max", 10, "Most replicas.")
	o.flags.IntVar(&o.optionFlags.capacity, "capacity", 0, "Most requests that one pod runs at once, for gpu_demand. The default is to learn it.")
	o.flags.DurationVar(&o.optionFlags.tokenTime, "tpot", 0, "Longest time that one token should take, for gpu_demand.")
	o.flags.DurationVar(&o.optionFlags.firstTokenTime, "ttft", 0, "Longest wait for the first token, such as 2s, for gpu_demand.")
	o.flags.Float64Var(&o.optionFlags.percentile, "percentile", 0, "Percent of the requests that should meet --ttft. The default is 95.")
	o.flags.DurationVar(&o.optionFlags.window, "window", 0, "Smoothing window. The default is the adapter's.")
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
	if err := o.checkOptionFlags(); err != nil {
		return err
	}
	metrics, err := o.chooseMetrics(ctx)
	if err != nil {
		return err
	}
	o.applyForecast(ctx)
	if err := o.check(metrics); err != nil {
		return err
	}
	o.applyBehavior(ctx, metrics)
	o.applySleep(ctx)
	o.warnOfMeasurements(ctx)
	objects := []Object{o.plan.HPA()}
	if o.keda {
		objects = o.plan.keda(o.activation, o.podsOption(ctx))
		fmt.Fprintln(o.ErrOut, o.plan.kedaNotes())
	}
	if o.dryRun == "client" {
		return o.print(objects, slices.Repeat([]outcome{created}, len(objects)))
	}
	if err := o.checkCluster(ctx, metrics); err != nil {
		return err
	}
	outcomes, err := o.applyAll(ctx, objects)
	if err != nil {
		return err
	}
	return o.print(objects, outcomes)
}

func (o *options) print(objects []Object, outcomes []outcome) error {
	fmt.Fprint(o.ErrOut, o.kept)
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
