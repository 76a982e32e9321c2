// Command gpu-metrics-adapter serves GPU metrics from Prometheus as custom.metrics.k8s.io.
package main

import (
	"fmt"
	"os"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/logs"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/selftest"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/server"
)

func main() {
	logs.InitLogs()
	command := server.NewCommand()
	command.AddCommand(selftest.NewCommand())
	command.CompletionOptions.DisableDefaultCmd = true
	err := command.ExecuteContext(genericapiserver.SetupSignalContext())
	logs.FlushLogs()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
