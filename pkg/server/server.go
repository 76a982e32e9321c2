package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/buildinfo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/provider"
)

// run serves until stop ends, then drains the requests in flight.
func run(stop context.Context, o *options, setup poller.Setup) error {
	klog.InfoS("Starting", "version", buildinfo.Version())
	kubeconfig, err := o.base.ClientConfig()
	if err != nil {
		return fmt.Errorf("%w; outside a cluster, set --lister-kubeconfig, --authentication-kubeconfig and --authorization-kubeconfig", err)
	}
	watcher, err := cluster.NewWatcher(kubeconfig)
	if err != nil {
		return err
	}

	// Polls and watches outlive the stop signal: draining requests still need fresh data.
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()

	monitor := newMonitor()
	samples := poller.Start(ctx, poller.Options{
		Rules: o.rules, Interval: o.pollInterval, Observe: monitor.polled,
		InUse: func() []string {
			return slices.DeleteFunc(watcher.MetricsInUse(), func(name string) bool { return slices.Contains(o.leftMetrics, name) })
		},
	}, setup)
	background.Go(samples.Wait)
	background.Go(func() { paceCollector(ctx) })
	background.Go(func() { watcher.Run(ctx) })
	background.Go(func() {
		watchConfig(ctx, &o.backend, min(o.pollInterval, 5*time.Second), samples.Configure, monitor.configValid)
	})
	legacyregistry.RawMustRegister(monitor.collectors()...)
	legacyregistry.RawMustRegister(&census{samples: samples, cluster: watcher.Mirror, clusterCurrent: watcher.Current, rules: o.rules})

	metrics := &provider.Provider{Cluster: watcher.Mirror, ClusterCurrent: watcher.Current, Samples: samples, Rules: o.rules}
	if o.forward {
		if metrics.Forwarder, err = provider.NewForwarder(kubeconfig, o.forwardTimeout, o.leftMetrics); err != nil {
			return err
		}
		background.Go(func() { metrics.Forwarder.Run(ctx) })
	}
	server, err := newAPIServer(stop, o, metrics)
	if err != nil {
		return err
	}
	if err := addProbes(server, watcher, samples); err != nil {
		return err
	}
	return server.PrepareRun().RunWithContext(stop)
}

func newAPIServer(stop context.Context, o *options, metrics *provider.Provider) (*genericapiserver.GenericAPIServer, error) {
	o.base.WithCustomMetrics(metrics)
	config, err := o.base.Config()
	if err != nil {
		return nil, err
	}
	config.GenericConfig.ShutdownDelayDuration = o.shutdownDelay
	config.GenericConfig.BuildHandlerChainFunc = func(api http.Handler, c *genericapiserver.Config) http.Handler {
		return shedConnections(stop, genericapiserver.DefaultBuildHandlerChain(metrics.Filter(api), c))
	}
	server, err := o.base.Server()
	if err != nil {
		return nil, err
	}
	return server.GenericAPIServer, nil
}

// addProbes leaves Prometheus out on purpose: an unready adapter makes its
// APIService unavailable, and that blocks namespace deletion in the whole cluster.
func addProbes(server *genericapiserver.GenericAPIServer, watcher *cluster.Watcher, samples *poller.Poller) error {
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
