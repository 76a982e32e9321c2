package promise

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/past"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/provider"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

const pollInterval = 15 * time.Second

// configs are two config files that give one metric different scales. Its HPAs change their target with it.
var configs = [2]string{
	commonConfig + "  - {name: jobs, series: jobs_in_progress}",
	commonConfig + "  - {name: jobs, series: jobs_in_progress_percent}",
}

const commonConfig = `version: 1
signals:
  - {name: answers, series: answers_total, type: counter}
  - {name: gateway_requests, series: gateway_requests, object: {kind: Deployment, name_label: backend}}
`

// adapter is the real adapter, short of its HTTP server.
type adapter struct {
	api     *apiServer
	backend *fixture.Backend
	// backendDown fails every query, and refusesAMD those for one vendor's names.
	backendDown, refusesAMD atomic.Bool
	config                  int
	seed                    uint64

	provider *provider.Provider
	poller   *poller.Poller
	stop     func()
}

func newAdapter(api *apiServer, samples *store, seed uint64) *adapter {
	listsNames := seed%3 != 0
	a := &adapter{api: api, seed: seed, backend: &fixture.Backend{ListsNames: listsNames}}
	a.backend.ServeSeries(samples.all)
	a.backend.Fail(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case a.backendDown.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case a.refusesAMD.Load() && strings.HasPrefix(r.FormValue("query"), "amd_"):
			w.WriteHeader(http.StatusForbidden)
		default:
			a.backend.Answer(w, r)
		}
	})
	a.start()
	return a
}

func (a *adapter) start() {
	ctx, cancel := context.WithCancel(context.Background())
	rules := aggregator.DefaultRules()
	watcher := must(cluster.NewWatcher(&rest.Config{Host: "http://apiserver.invalid", Transport: a.api}))
	samples := poll.StartSeeded(ctx, poller.Options{Rules: rules, Interval: pollInterval}, a.setup(), a.seed)
	var running sync.WaitGroup
	running.Go(func() { watcher.Run(ctx) })
	running.Go(samples.Wait)

	a.poller = samples
	a.provider = &provider.Provider{
		Cluster:        watcher.Mirror,
		ClusterCurrent: watcher.Current,
		Samples:        samples,
		Rules:          rules,
		Learning:       serving.NewLearning(ctx, func() past.Backend { return a.backend.Client() }),
	}
	a.stop = func() {
		cancel()
		running.Wait()
	}
}

func (a *adapter) restart() {
	a.stop()
	a.start()
}

func (a *adapter) reload() {
	a.config = 1 - a.config
	a.poller.Configure(a.setup())
}

func (a *adapter) jobsPerWork() float64 { return [2]float64{1, 100}[a.config] }

func (a *adapter) setup() poller.Setup {
	settings := must(config.Parse("config", []byte(configs[a.config])))
	// Most of a run's time would go into asking for names that have no series.
	kept := map[string]bool{"dcgm": true, "amd": true, "vllm": true, "endpoint-picker": true}
	for _, name := range dialect.Names(dialect.Builtin()) {
		if !kept[name] {
			settings.Choices.Disable = append(settings.Choices.Disable, name)
		}
	}
	return poller.Setup{Catalog: must(dialect.NewCatalog(settings.Choices)), Backend: a.backend.Client()}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
