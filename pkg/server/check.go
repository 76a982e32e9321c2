package server

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/chartvalues"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func checkValues(command *cobra.Command, paths []string) error {
	values, err := chartvalues.Check(paths)
	if err != nil {
		return err
	}
	for _, path := range values.Skipped {
		fmt.Fprintf(command.ErrOrStderr(), "Found no \"config\" or \"rules\" in %s, so nothing in it was checked. If it is a config file, give it to --config.\n", path)
	}
	if len(values.Skipped) == len(paths) {
		return nil
	}
	printMetrics(command.OutOrStdout(), values.Catalog, false)
	printRules(command, values.Rules)
	fmt.Fprintln(command.ErrOrStderr(), `The values under "config" and "rules" are valid. Helm checks the others.`)
	return nil
}

// printMetrics always lists the user's own signals. The built-in metrics take hundreds of lines.
func printMetrics(w io.Writer, catalog *dialect.Catalog, withBuiltin bool) {
	for _, metric := range catalog.Metrics() {
		builtin, found := gpu.LookupMetric(metric.Name)
		if isBuiltin := found && slices.Equal(builtin.Signals, metric.Signals); isBuiltin && !withBuiltin {
			continue
		}
		fmt.Fprintln(w, metric.Name)
		for _, source := range catalog.Sources(metric.Signals[0]) {
			fmt.Fprintf(w, "  %s: %s x %g\n", source.Dialect, source.Selector(), cmp.Or(source.Scale, 1))
		}
	}
}

func printRules(command *cobra.Command, rules *promrules.File) {
	for _, rule := range rules.All() {
		fmt.Fprintf(command.OutOrStdout(), "%s\n  %s: %q\n", cmp.Or(rule.OnlyName(), "(names that depend on the series)"), rule.ID, rule.Spec.SeriesQuery)
	}
	for _, warning := range rules.Warnings {
		fmt.Fprintln(command.ErrOrStderr(), "Warning:", warning)
	}
}
