// Package env is the plugin's way to the cluster: kubectl's flags, with the user's own rights.
package env

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Env is shared by all subcommands.
type Env struct {
	genericiooptions.IOStreams
	Flags *genericclioptions.ConfigFlags
	// Client is built at its first use, so that commands that need no cluster need no kubeconfig.
	Client func() (kubernetes.Interface, error)
}

// New adds kubectl's flags to the root command.
func New(root *cobra.Command, streams genericiooptions.IOStreams) *Env {
	e := &Env{IOStreams: streams, Flags: genericclioptions.NewConfigFlags(true)}
	e.Flags.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.QPS, config.Burst = 50, 100
		return config
	}
	e.Client = sync.OnceValues(func() (kubernetes.Interface, error) {
		config, err := e.Flags.ToRESTConfig()
		if err != nil {
			return nil, err
		}
		return kubernetes.NewForConfig(config)
	})
	e.Flags.AddFlags(root.PersistentFlags())
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", e.completeNamespaces))
	return e
}

// Namespace is that of -n, or of the kubeconfig's context.
func (e *Env) Namespace() (string, error) {
	if *e.Flags.Namespace != "" {
		return *e.Flags.Namespace, nil
	}
	namespace, _, err := e.Flags.ToRawKubeConfigLoader().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		return "default", nil
	}
	return namespace, err
}

// Get reads JSON from a path of the API server.
func Get[T any](ctx context.Context, request *rest.Request) (*T, error) {
	result := request.MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	var value T
	return &value, json.Unmarshal(body, &value)
}

// ErrNoAdapter means that nothing, or something else, answers on the adapter's route.
var ErrNoAdapter = errors.New("gpu-metrics-adapter does not answer in this cluster; kubectl gpu doctor says why")

// Report asks the adapter, through kube-apiserver.
func (e *Env) Report(ctx context.Context, r report.Request) (*report.Report, error) {
	result, err := getFromAdapter[report.Report](ctx, e, r.Namespace, r.Path(), r.Params())
	if apierrors.IsServiceUnavailable(err) || apierrors.IsNotFound(err) && !IsUnknownMetric(err) {
		if e.isAboutObject(ctx, r) {
			return nil, err
		}
		return nil, fmt.Errorf("%w (%w)", ErrNoAdapter, err)
	}
	if err != nil {
		return nil, err
	}
	completeOldReport(result, r)
	return result, nil
}

// HasCluster reports whether the user has named a cluster, in a kubeconfig or with --server.
func (e *Env) HasCluster() bool {
	kubeconfig, err := e.Flags.ToRawKubeConfigLoader().RawConfig()
	return err == nil && len(kubeconfig.Clusters) > 0 || *e.Flags.APIServer != ""
}

// IsUnknownMetric reports whether the adapter answered, but does not have the metric.
func IsUnknownMetric(err error) bool {
	return apierrors.IsNotFound(err) && strings.HasPrefix(err.Error(), report.UnknownMetric)
}

// isAboutObject reports whether the adapter answers a plain request, so that it refused only the object that this one names.
func (e *Env) isAboutObject(ctx context.Context, failed report.Request) bool {
	if failed.Kind == "" {
		return false
	}
	_, err := e.Report(ctx, report.Request{Namespace: failed.Namespace})
	return err == nil
}
