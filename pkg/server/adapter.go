package server

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/pools"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/provider"
)

// adapter is the parts behind the API.
type adapter struct {
	options *options
	monitor *monitor
	watcher *cluster.Watcher
	pools   *pools.Lister
	samples *poll.Poller
	past    *promql.Archive
	refused refusedFiles
	router
}

// newAdapter builds the parts. Only the poller starts, and it ends with ctx.
func newAdapter(ctx context.Context, o *options, files loaded, kubeconfig *rest.Config) (*adapter, error) {
	watcher, err := cluster.NewWatcher(kubeconfig)
	if err != nil {
		return nil, err
	}
	watcher.KeepDeparturesFor(o.rules.Retention() + o.rules.Warmup)
	api, err := lookup.NewCluster(kubeconfig)
	if err != nil {
		return nil, err
	}
	anyKind, err := dynamic.NewForConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	a := &adapter{pools: pools.NewLister(anyKind), options: o, monitor: newMonitor(), watcher: watcher, past: promql.NewArchive()}
	a.past.Use(storeOf(files.setup))
	a.core = &provider.Provider{
		Cluster:        watcher.Mirror,
		ClusterCurrent: watcher.Current,
		Rules:          o.rules,
		Workloads:      lookup.NewFinder(watcher.Mirror, api),
		Learning:       serving.NewLearning(ctx, func() past.Backend { return a.past.Store() }),
		Gateways:       serving.NewGateways(a.pools.List, lookup.NewBlueprintReader(api).Read),
	}
	if o.forward {
		a.core.Forwarder, err = provider.NewForwarder(kubeconfig, o.forwardTimeout, o.leftMetrics)
		if err != nil {
			return nil, err
		}
	}
	a.left = o.leftMetrics
	a.floors = forecast.NewFloors(watcher.Mirror, a.past)
	engineOptions := promrules.Options{Cluster: rulesCluster{api, watcher}, RelistInterval: o.relistInterval, MaxAge: o.metricsMaxAge, IsBuiltin: a.isBuiltin}
	a.rules = promrules.NewEngine(engineOptions, files.rules, promQL(files.setup))
	a.claimant = promrules.NewClaimant(a.rules)
	a.hasRules = o.rulesFile != ""

	a.samples = poll.Start(ctx, poll.Options{Rules: o.rules, Interval: o.pollInterval, Observe: a.monitor.polled, InUse: a.holdOwners}, files.setup)
	a.core.Samples = a.samples
	legacyregistry.RawMustRegister(a.monitor.collectors()...)
	legacyregistry.RawMustRegister(&census{samples: a.samples, server: a.observer()})
	legacyregistry.RawMustRegister(a.newHPALog())
	return a, nil
}

// observer reads what the API would serve, for the adapter's own metrics. It asks for no signal.
func (a *adapter) observer() *serving.Server {
	return &serving.Server{
		Directory:      lookup.Directory{Cluster: a.watcher.Mirror, Workloads: a.core.Workloads},
		ClusterCurrent: a.watcher.Current,
		Rules:          a.options.rules,
		Learning:       a.core.Learning,
		Gateways:       a.core.Gateways,
	}
}

// run does the work in the background until ctx ends.
func (a *adapter) run(ctx context.Context) {
	o := a.options
	reloadInterval := min(o.pollInterval, 5*time.Second)
	configFile := reloadedFile{what: "config", path: o.backend.ConfigFile, read: o.backend.ReadConfig, apply: a.applyConfig, valid: a.monitor.configValid, isRefused: &a.refused.config}
	rulesFile := reloadedFile{what: "rules", path: o.rulesFile, read: o.readRules, apply: a.applyRules, valid: a.monitor.rulesValid, isRefused: &a.refused.rules}

	var running sync.WaitGroup
	running.Go(a.samples.Wait)
	running.Go(func() { paceCollector(ctx) })
	running.Go(func() { a.watcher.Run(ctx) })
	running.Go(func() { a.pools.Run(ctx, o.pollInterval) })
	running.Go(func() { configFile.watch(ctx, reloadInterval) })
	running.Go(func() { rulesFile.watch(ctx, reloadInterval) })
	if o.rulesFile != "" {
		running.Go(func() { a.rules.Run(ctx) })
		running.Go(func() { a.claimant.Run(ctx) })
	}
	if o.forward {
		running.Go(func() { a.core.Forwarder.Run(ctx) })
	}
	running.Wait()
}

func (a *adapter) applyConfig(text []byte) error {
	setup, err := a.options.backend.Setup(text)
	if err != nil {
		return err
	}
	a.samples.Configure(setup)
	a.rules.SetBackend(promQL(setup))
	a.past.Use(storeOf(setup))
	return nil
}

func (a *adapter) applyRules(text []byte) error {
	file, err := promrules.Parse(a.options.rulesFile, text)
	if err != nil {
		return err
	}
	a.rules.SetFile(file)
	return nil
}
