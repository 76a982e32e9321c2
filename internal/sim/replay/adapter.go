package replay

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/attribution"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/forecast"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Timings of the control loop, in seconds. Its three stages run out of step, as real ones do.
const (
	exporterPeriod = 30
	// Period is that of the scrapes, the polls and the HPA.
	Period    = 15
	pollPhase = 5
	// HPAPhase is how long after a scrape the HPA acts on it.
	HPAPhase = 10
)

const utilizationSeries = "DCGM_FI_DEV_GPU_UTIL"

var simulatedDialects = []string{"dcgm", "vllm", "triton", "endpoint-picker"}

// plainSeries gives Triton's name for each series that a server that does not batch has.
var plainSeries = map[string]string{
	"vllm:num_requests_waiting":  "nv_inference_pending_request_count",
	"vllm:request_success_total": "nv_inference_request_success",
}

// template makes the fleet's pods siblings.
var template = cluster.TrimPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
	OwnerReferences: []metav1.OwnerReference{{Kind: string(cluster.StatefulSet), Name: "replay", Controller: new(true)}},
}}).Template

// nextRevision owns the pods of a rollout, so that the adapter can tell them from the old ones.
var nextRevision = cluster.TrimPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
	OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "replay-2", Controller: new(true)}},
}}).Owner

// adapter is a Scaler made of the real aggregator and the model of a stock HPA.
type adapter struct {
	target     float64
	tolerance  hpa.Tolerance
	query      rollup.Query
	view       attribution.View
	memory     *offered.Memory
	gateways   gateway.Map
	controller hpa.Controller
	// floor is nil for a policy without a forecast.
	floor *floor
	// scraped holds the last scrape, by the name of the series.
	scraped map[string][]scraped
}

type scraped struct {
	pod    *pod
	sample gpu.Sample
}

// clock puts the replay's start well after the epoch, so that earlier times are positive too.
func clock(second int) gpu.Time { return gpu.Time(1e12).Add(time.Duration(second) * time.Second) }

func newAdapter(terms Terms, policy Policy) *adapter {
	catalog, _ := dialect.NewCatalog(dialect.Choices{}) // only a choice can be wrong
	metric, _ := catalog.Metric(policy.Metric)
	a := &adapter{
		target:     policy.Target,
		tolerance:  *cmp.Or(policy.Tolerance, new(hpa.Stock())),
		query:      rollup.NewQuery(metric, timing.Default()),
		view:       attribution.View{Snapshot: samples.Snapshot{}, Rules: timing.Default()},
		controller: hpa.Controller{Min: terms.Min, Max: terms.Max, Behavior: policy.Behavior},
		memory:     offered.NewMemory(),
		scraped:    map[string][]scraped{},
	}
	a.query.Window = policy.Window
	a.query.FirstTokenTime = policy.FirstTokenTime
	a.query.TokenTime = policy.TokenTime
	if policy.Lead > 0 {
		a.floor = &floor{options: forecast.Options{Lead: policy.Lead, Zone: time.UTC}}
	}
	if terms.TellsCapacity {
		a.query.Capacity = float64(terms.Server.MaxBatch)
	}
	signals := metric.Signals
	if terms.GatewayTimeout > 0 {
		signals = slices.Concat(signals, gateway.Signals())
		a.gateways = gateway.Map{Pools: onePool, Kinds: catalog.Gateways()}
	}
	for _, signal := range signals {
		for _, source := range catalog.Sources(signal) {
			// The simulated servers' series have none of the labels that a matcher asks for.
			if (len(source.Match) == 0 || signal == gpu.GatewayShed) && slices.Contains(simulatedDialects, source.Dialect) {
				a.view.Snapshot[signal] = append(a.view.Snapshot[signal], samples.New(source))
			}
		}
	}
	return a
}

func (a *adapter) Scale(now int, f *Fleet) int {
	switch now % Period {
	case 0:
		a.scrape(now, f)
	case pollPhase:
		a.poll(now)
	case HPAPhase:
		return a.decide(now, f)
	}
	return f.Replicas()
}

func (a *adapter) scrape(now int, f *Fleet) {
	for name := range a.scraped {
		a.scraped[name] = a.scraped[name][:0]
	}
	if f.terms.GatewayTimeout > 0 {
		// With a server always there, it has one kind of error.
		for _, reading := range f.gateway.Scrape() {
			a.scraped[reading.Name] = append(a.scraped[reading.Name], scraped{picker, gpu.Sample{At: clock(now), Value: reading.Value}})
		}
	}
	for i, server := range f.servers {
		add := func(name string, value float64) {
			a.scraped[name] = append(a.scraped[name], scraped{f.pods[i], gpu.Sample{At: clock(now), Value: value}})
		}
		add(utilizationSeries, f.pods[i].utilization)
		for _, reading := range server.Scrape() {
			if f.terms.Server.Batches() {
				add(reading.Name, reading.Value)
			} else if name, exists := plainSeries[reading.Name]; exists {
				add(name, reading.Value)
			}
		}
	}
}

func (a *adapter) poll(now int) {
	for _, histories := range a.view.Snapshot {
		for i, h := range histories {
			series := a.scraped[h.Source().Name]
			if len(series) == 0 {
				continue
			}
			update := h.Update(a.view.Rules)
			for _, s := range series {
				labels := func() gpu.Labels { return gpu.Labels{"namespace": s.pod.Namespace, "pod": s.pod.Name} }
				update.Add(uint64(s.pod.id), labels, []gpu.Sample{s.sample}, clock(now))
			}
			histories[i], _ = update.Finish(clock(now))
		}
	}
}

// read returns what the HPA sees.
func (a *adapter) read(now int, f *Fleet) hpa.Pods {
	a.view.Now = clock(now)
	a.view.Cluster = fleetCluster{f}
	a.gateways.Cluster = fleetCluster{f}
	aggregator := rollup.Aggregator{View: a.view, Offered: offered.Reader{Memory: a.memory, Gateways: a.gateways}}
	seen := hpa.Pods{Replicas: f.Replicas()}
	for _, p := range f.pods {
		if reading := aggregator.Pod(&p.Pod, a.query); reading.Omitted == "" {
			seen.Values = append(seen.Values, reading.Value)
		} else {
			seen.Missing++
		}
	}
	return seen
}

func (a *adapter) decide(now int, f *Fleet) int {
	seen := a.read(now, f)
	if len(seen.Values) == 0 {
		return f.Replicas()
	}
	wish := seen.Propose(a.target, a.tolerance).Replicas
	if a.floor != nil {
		a.floor.record(now, gpu.Sum.Of(seen.Values))
		expected := hpa.Object{Replicas: f.Replicas(), Existing: f.Replicas(), Value: a.floor.at(now)}
		wish = max(wish, expected.ProposeForAverage(a.target, a.tolerance).Replicas)
	}
	return a.controller.Decide(time.Duration(now)*time.Second, f.Replicas(), wish)
}
