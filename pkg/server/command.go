package server

import (
	"errors"
	"fmt"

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
	valuesFiles := command.Flags().StringArray("values", nil, "With --check, check config and rules in this values file of the chart. Repeatable, as in Helm.")
	command.MarkFlagsMutuallyExclusive("values", "config")
	command.MarkFlagsMutuallyExclusive("values", "rules")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if len(*valuesFiles) > 0 {
			if !*checkOnly {
				return errors.New("--values goes with --check")
			}
			return checkValues(command, *valuesFiles)
		}
		files, err := o.validate()
		if err != nil {
			return err
		}
		if !*checkOnly {
			return run(command.Context(), o, files)
		}
		printMetrics(command.OutOrStdout(), files.setup.Catalog, o.rulesFile == "")
		printRules(command, files.rules)
		fmt.Fprintln(command.ErrOrStderr(), "The flags and the files are valid.")
		return nil
	}
	return command
}
