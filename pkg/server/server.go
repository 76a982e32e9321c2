package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/buildinfo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// run serves until stop ends, then drains the requests in flight.
func run(stop context.Context, o *options, files loaded) error {
	klog.InfoS("Starting", "version", buildinfo.Version())
	kubeconfig, err := o.base.ClientConfig()
	if err != nil {
		return fmt.Errorf("%w; outside a cluster, set --lister-kubeconfig, --authentication-kubeconfig and --authorization-kubeconfig", err)
	}

	// Polls and watches outlive the stop signal: draining requests still need fresh data.
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()

	a, err := newAdapter(ctx, o, files, kubeconfig)
	if err != nil {
		return err
	}
	background.Go(func() { a.run(ctx) })
	server, err := newAPIServer(stop, o, a)
	if err != nil {
		return err
	}
	if err := addProbes(server, a.watcher, a.samples); err != nil {
		return err
	}
	return server.PrepareRun().RunWithContext(stop)
}

func newAPIServer(stop context.Context, o *options, a *adapter) (*genericapiserver.GenericAPIServer, error) {
	o.base.WithCustomMetrics(&a.router)
	if o.rulesFile != "" { // a reload may bring the first external rule
		o.base.WithExternalMetrics(&a.router)
	}
	config, err := o.base.Config()
	if err != nil {
		return nil, err
	}
	config.GenericConfig.ShutdownDelayDuration = o.shutdownDelay
	config.GenericConfig.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler {
		api = a.withPast(a.core.Filter(api))
		api = serveReport(wire.FilesRoute, a.refused.answer, api)
		api = serveReport(wire.RulesRoute, answerRules(&a.router, c.Authorization.Authorizer), api)
		return shedConnections(stop, genericapiserver.DefaultBuildHandlerChain(api, c))
	}
	server, err := o.base.Server()
	if err != nil {
		return nil, err
	}
	return server.GenericAPIServer, nil
}

// addProbes leaves Prometheus out on purpose: an unready adapter makes its
// APIService unavailable, and that blocks namespace deletion in the whole cluster.
func addProbes(server *genericapiserver.GenericAPIServer, watcher *cluster.Watcher, samples *poll.Poller) error {
	return errors.Join(
		server.AddReadyzChecks(healthz.NamedCheck("cluster-synced", func(*http.Request) error {
			if !watcher.Synced() {
				return errors.New("the first list of the cluster's objects is not complete")
			}
			return nil
		})),
		server.AddLivezChecks(0, healthz.NamedCheck("poller", func(*http.Request) error {
			if silence := time.Since(samples.LastTick()); silence > time.Minute {
				return fmt.Errorf("the poller has not ticked for %s", silence.Round(time.Second))
			}
			return nil
		})),
	)
}
