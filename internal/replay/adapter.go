package replay

import (
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// adapter feeds the fleet's readings to the real aggregator.
type adapter struct {
	fleet   *fleet
	query   aggregator.Query
	view    aggregator.View
	scraped map[gpu.Signal][]scraped
}

type scraped struct {
	pod    *pod
	sample [1]gpu.Sample
}

// clock puts the replay's start well after the epoch, so that earlier times are positive too.
func clock(second int) gpu.Time { return gpu.Time(1e12).Add(time.Duration(second) * time.Second) }

func newAdapter(f *fleet, policy Policy) *adapter {
	rules := aggregator.DefaultRules()
	metric, _ := gpu.LookupMetric(policy.Metric)
	a := &adapter{
		fleet: f, query: aggregator.NewQuery(metric, rules), scraped: map[gpu.Signal][]scraped{},
		view: aggregator.View{Snapshot: aggregator.Snapshot{}, Cluster: noNeighbours{}, Rules: rules},
	}
	if a.query.Window = policy.Window; f.Capacity > 1 {
		a.query.Capacity = float64(f.Capacity)
	}
	for _, signal := range metric.Signals {
		// Like Triton, a server that does not batch reports its queue and its completions only.
		if traits, _ := signal.Traits(); signal != gpu.Running || f.Capacity > 1 {
			a.view.Snapshot[signal] = []*aggregator.History{aggregator.NewHistory(&dialect.Source{Series: dialect.Series{Signal: signal}, Traits: traits})}
		}
	}
	return a
}

func (a *adapter) scrape(now int) {
	f := a.fleet
	for signal := range a.view.Snapshot {
		readings := a.scraped[signal][:0]
		for _, p := range f.pods[:f.ready] {
			value := p.utilization
			switch signal {
			case gpu.Waiting:
				value = float64(f.arrived-f.started) / float64(f.ready)
			case gpu.Running:
				value = float64(p.running)
			case gpu.Finished:
				value = float64(p.finished)
			}
			readings = append(readings, scraped{p, [1]gpu.Sample{{At: clock(now), Value: value}}})
		}
		a.scraped[signal] = readings
	}
}

func (a *adapter) poll(now int) {
	for signal, histories := range a.view.Snapshot {
		update := histories[0].Update(a.view.Rules)
		for i := range a.scraped[signal] {
			s := &a.scraped[signal][i]
			update.Add(uint64(s.pod.id), func() gpu.Labels { return gpu.Labels{"namespace": s.pod.Namespace, "pod": s.pod.Name} }, s.sample[:], clock(now))
		}
		histories[0], _ = update.Finish(clock(now))
	}
}

func (a *adapter) values(now int) []float64 {
	a.view.Now = clock(now)
	values := make([]float64, 0, len(a.fleet.pods))
	for _, p := range a.fleet.pods {
		if reading := a.view.Pod(&p.Pod, a.query); reading.Omitted == "" {
			values = append(values, reading.Value)
		}
	}
	return values
}

// noNeighbours is enough of a cluster for pods that share nothing.
type noNeighbours struct{}

func (noNeighbours) Pod(gpu.Ref) *cluster.Pod     { return nil }
func (noNeighbours) PodsOn(string) []*cluster.Pod { return nil }
func (noNeighbours) HasNode(string) bool          { return false }
