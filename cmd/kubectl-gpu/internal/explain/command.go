// Package explain is "kubectl gpu explain".
package explain

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	allowed := append([]cluster.Kind{env.HPA, env.AnyKind}, kinds.WithRole[cluster.Kind](kinds.Pod, kinds.Replicas, kinds.Batch, kinds.Mixed)...)
	command := &cobra.Command{
		Use:               "explain hpa/NAME | scaledobject/NAME | pod/NAME | deployment/NAME | KIND/NAME",
		Short:             "Show where each value comes from or why it is missing, and what the HPA makes of it",
		Example:           "  kubectl gpu explain hpa/gpu-hpa\n  kubectl gpu explain hpa/gpu-hpa --since=12h\n  kubectl gpu explain hpa/gpu-hpa --from=2026-03-01T22:00 --until=2026-03-02T06:00\n  kubectl gpu explain pod/web-0 --metric=gpu_demand --options=capacity=16",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: e.CompleteTarget(allowed...),
	}
	metric := command.Flags().String("metric", "", "Metric of a pod or workload. The default is its HPA's, else gpu_utilization.")
	options := command.Flags().String("options", "", "Options for --metric, such as window=5m,stat=max.")
	when := addPastFlags(command)
	format := show.AddFormat(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		target, _, err := e.ParseTargetOrScaledObject(command.Context(), args, allowed...)
		if err != nil {
			return err
		}
		if when.areSet() {
			past, err := explainPast(command.Context(), e, target, when)
			if err != nil {
				return err
			}
			return cmp.Or(write(e.Out, format, past), past.Findings.Err())
		}
		x, err := explainTarget(command.Context(), e, target, *metric, *options)
		if err != nil {
			return err
		}
		return cmp.Or(write(e.Out, format, x), x.Findings.Err())
	}
	return command
}

func write(w io.Writer, format *show.Format, result interface{ print(io.Writer) }) error {
	if format.Structured() {
		return show.Encode(w, format, result)
	}
	result.print(w)
	return nil
}
