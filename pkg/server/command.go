package server

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	_ "k8s.io/component-base/logs/json/register" // for --logging-format=json

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/buildinfo"
)

const name = "gpu-metrics-adapter"

// NewCommand returns the adapter's command, which serves until its context ends.
func NewCommand() *cobra.Command {
	command := &cobra.Command{
		Use:           name + " --prometheus-url URL",
		Short:         "Serve GPU metrics from Prometheus to Kubernetes autoscalers",
		Version:       buildinfo.Version(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	command.SetVersionTemplate(name + " {{.Version}}\n")
	o := newOptions(command.Flags())
	checkOnly := command.Flags().Bool("check", false, "Check the flags and the config file, list the metrics they give, and exit.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		setup, err := o.validate()
		if err != nil {
			return err
		}
		if !*checkOnly {
			return run(command.Context(), o, setup)
		}
		for _, metric := range setup.Catalog.Metrics() {
			fmt.Fprintln(command.OutOrStdout(), metric.Name)
			for _, source := range setup.Catalog.Sources(metric.Signals[0]) {
				fmt.Fprintf(command.OutOrStdout(), "  %s: %s x %g\n", source.Dialect, source.Selector(), cmp.Or(source.Scale, 1))
			}
		}
		return nil
	}
	return command
}
