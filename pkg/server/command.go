package server

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	_ "k8s.io/component-base/logs/json/register" // for --logging-format=json

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/buildinfo"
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
	checkOnly := command.Flags().Bool("check", false, "Check the flags, the config file and the rules file, list the metrics they give, and exit.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		files, err := o.validate()
		if err != nil {
			return err
		}
		if !*checkOnly {
			return run(command.Context(), o, files)
		}
		listMetrics(command.OutOrStdout(), files)
		for _, warning := range files.rules.Warnings {
			fmt.Fprintln(command.ErrOrStderr(), "Warning:", warning)
		}
		fmt.Fprintln(command.ErrOrStderr(), "The flags and the files are valid.")
		return nil
	}
	return command
}

func listMetrics(w io.Writer, files loaded) {
	catalog := files.setup.Catalog
	for _, metric := range catalog.Metrics() {
		fmt.Fprintln(w, metric.Name)
		for _, source := range catalog.Sources(metric.Signals[0]) {
			fmt.Fprintf(w, "  %s: %s x %g\n", source.Dialect, source.Selector(), cmp.Or(source.Scale, 1))
		}
	}
	for _, rule := range files.rules.All() {
		fmt.Fprintf(w, "%s\n  %s: %q\n", cmp.Or(rule.OnlyName(), "(names that depend on the series)"), rule.ID, rule.Spec.SeriesQuery)
	}
}
