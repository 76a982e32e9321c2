package docs

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	logsapi "k8s.io/component-base/logs/api/v1"
	cmabase "sigs.k8s.io/custom-metrics-apiserver/pkg/cmd"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/server"
)

func writeFlags(_ *testing.T, p *page) {
	p.paragraph("## Flags")
	p.paragraph("These are the flags of `gpu-metrics-adapter`. Only `--prometheus-url` is required. With the chart, set [its values](#chart-values) instead, or use `extraArgs`.")
	p.paragraph("`--help` also lists the flags of the Kubernetes libraries, such as `--secure-port`, `--tls-cert-file` and `--v`. The subcommand `self-test` is what `helm test` runs.")
	p.table("Flag", "Default", "Meaning")
	fromLibraries := libraryFlags()
	server.NewCommand().Flags().VisitAll(func(f *pflag.Flag) {
		if fromLibraries.Lookup(f.Name) == nil {
			p.row(code("--"+f.Name), code(defaultOf(f)), f.Usage)
		}
	})
}

func libraryFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	(&cmabase.AdapterBase{FlagSet: flags}).InstallFlags()
	logsapi.AddFlags(logsapi.NewLoggingConfiguration(), flags)
	return flags
}

// defaultOf is empty for a flag that is off or unset, and writes 1m for 1m0s.
func defaultOf(f *pflag.Flag) string {
	if slices.Contains([]string{"[]", "false", "0s"}, f.DefValue) {
		return ""
	}
	return strings.Replace(f.DefValue, "m0s", "m", 1)
}
