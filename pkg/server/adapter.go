package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/archive"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/floors"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/resources"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/workloads"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/provider"
)

// adapter is the parts behind the API.
type adapter struct {
	options *options
	monitor *monitor
	watcher *cluster.Watcher
	samples *poller.Poller
	core    *provider.Provider
	past    *archive.Archive
	floors  *floors.Provider
	// rules stands before the floors and the core. Without a rules file it has no names.
	rules *promrules.Provider
}

// newAdapter builds the parts. Only the poller starts, and it ends with ctx.
func newAdapter(ctx context.Context, o *options, files loaded, kubeconfig *rest.Config) (*adapter, error) {
	watcher, err := cluster.NewWatcher(kubeconfig)
	if err != nil {
		return nil, err
	}
	api, err := resources.NewCluster(kubeconfig)
	if err != nil {
		return nil, err
	}
	a := &adapter{options: o, monitor: newMonitor(), watcher: watcher, past: archive.New()}
	a.past.Use(storeOf(files.setup))
	a.core = &provider.Provider{
		Cluster:        watcher.Mirror,
		ClusterCurrent: watcher.Current,
		Rules:          o.rules,
		Workloads:      workloads.NewFinder(watcher.Mirror, api),
	}
	if o.forward {
		a.core.Forwarder, err = provider.NewForwarder(kubeconfig, o.forwardTimeout, o.leftMetrics)
		if err != nil {
			return nil, err
		}
	}
	a.floors = &floors.Provider{Floors: floors.New(watcher.Mirror, a.past), Next: a.core, IsTaken: a.isBuiltin}
	engineOptions := promrules.Options{Cluster: rulesCluster{api, watcher}, RelistInterval: o.relistInterval, IsBuiltin: a.isBuiltin}
	a.rules = &promrules.Provider{Engine: promrules.NewEngine(engineOptions, files.rules, promQL(files.setup)), Core: a.floors, Left: o.leftMetrics}

	a.samples = poller.Start(ctx, poller.Options{Rules: o.rules, Interval: o.pollInterval, Observe: a.monitor.polled, InUse: a.builtinsInUse}, files.setup)
	a.core.Samples = a.samples
	legacyregistry.RawMustRegister(a.monitor.collectors()...)
	legacyregistry.RawMustRegister(&census{samples: a.samples, cluster: watcher.Mirror, clusterCurrent: watcher.Current, rules: o.rules})
	legacyregistry.RawMustRegister(a.newLedger())
	return a, nil
}

func (a *adapter) isBuiltin(name string) bool {
	_, found := a.samples.Catalog().Metric(name)
	return found
}

// isServedElsewhere reports whether HPAs get a name from a rule or from another adapter.
func (a *adapter) isServedElsewhere(name string) bool {
	return slices.Contains(a.options.leftMetrics, name) || a.rules.Engine.Defines(name)
}

func (a *adapter) builtinsInUse() []string {
	return slices.DeleteFunc(a.watcher.MetricsInUse(), a.isServedElsewhere)
}

// run does the work in the background until ctx ends.
func (a *adapter) run(ctx context.Context) {
	o := a.options
	reloadInterval := min(o.pollInterval, 5*time.Second)
	configFile := reloadedFile{what: "config", path: o.backend.ConfigFile, read: o.backend.ReadConfig, apply: a.applyConfig, valid: a.monitor.configValid}
	rulesFile := reloadedFile{what: "rules", path: o.rulesFile, read: o.readRules, apply: a.applyRules, valid: a.monitor.rulesValid}

	var running sync.WaitGroup
	running.Go(a.samples.Wait)
	running.Go(func() { paceCollector(ctx) })
	running.Go(func() { a.watcher.Run(ctx) })
	running.Go(func() { configFile.watch(ctx, reloadInterval) })
	running.Go(func() { rulesFile.watch(ctx, reloadInterval) })
	if o.rulesFile != "" {
		running.Go(func() { a.rules.Engine.Run(ctx) })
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
	a.rules.Engine.SetBackend(promQL(setup))
	a.past.Use(storeOf(setup))
	return nil
}

func (a *adapter) applyRules(text []byte) error {
	file, err := promrules.Parse(a.options.rulesFile, text)
	if err != nil {
		return err
	}
	a.rules.Engine.SetFile(file)
	return nil
}
