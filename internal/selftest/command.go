package selftest

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// NewCommand returns the self-test subcommand.
func NewCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "self-test",
		Short: "Check that the installed adapter answers and can read Prometheus",
		Args:  cobra.NoArgs,
	}
	flags := command.Flags()
	namespace := flags.String("namespace", "default", "Namespace in which the caller may read the adapter's reports.")
	kubeconfig := flags.String("kubeconfig", "", "Kubeconfig file. The default is the pod's service account.")
	timeout := flags.Duration("timeout", time.Minute, "How long to wait for the adapter to answer.")

	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := loadConfig(*kubeconfig)
		if err != nil {
			return err
		}
		client, err := discovery.NewDiscoveryClientForConfig(config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(command.Context(), *timeout)
		defer cancel()
		return run(ctx, client.RESTClient(), *namespace, command.OutOrStdout())
	}
	return command
}

func loadConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig != "" {
		return clientcmd.BuildConfigFromFlags("", kubeconfig)
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; outside a cluster, set --kubeconfig", err)
	}
	return config, nil
}
