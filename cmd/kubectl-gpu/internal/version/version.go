// Package version is "kubectl gpu version".
package version

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/buildinfo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// versions is the command's JSON.
type versions struct {
	Plugin  string `json:"pluginVersion"`
	Adapter string `json:"adapterVersion,omitempty"`
}

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of the plugin and of the adapter",
		Args:  cobra.NoArgs,
	}
	onlyClient := command.Flags().Bool("client", false, "Print only the plugin's version, which needs no cluster.")
	format := show.AddFormat(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		found := versions{Plugin: buildinfo.Version()}
		var err error
		if !*onlyClient {
			found.Adapter, err = adapterVersion(command.Context(), e)
		}
		// As in kubectl, the client's version is printed even if the server cannot be reached.
		if format.Structured() {
			return cmp.Or(show.Encode(e.Out, format, found), err)
		}
		fmt.Fprintln(e.Out, "Plugin Version:", found.Plugin)
		if found.Adapter != "" {
			fmt.Fprintln(e.Out, "Adapter Version:", show.Text(found.Adapter))
		}
		return err
	}
	return command
}

func adapterVersion(ctx context.Context, e *env.Env) (string, error) {
	namespace, err := e.Namespace()
	if err != nil {
		return "", err
	}
	about, err := e.Report(ctx, report.Request{Namespace: namespace})
	if err != nil {
		return "", err
	}
	return cmp.Or(about.Adapter.Version, "unknown (it is too old to say)"), nil
}
