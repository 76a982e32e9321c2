package promise

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

const (
	minute = 60
	model  = "m"
	// hpaSeconds is how often an HPA asks, and startSeconds how long a new pod loads its model.
	hpaSeconds, startSeconds = 15, 60
)

// llmWorld is a Deployment of simulated vLLM servers under random arrivals. It has no GPU exporter.
// Its requests depend only on the case and the load, so two worlds can be compared reading by reading.
type llmWorld struct {
	llmCase
	// load is in percent of one pod.
	load            float64
	second          int
	arrivals, picks *rand.Rand
	router          servermodel.Router
	// pods are oldest first.
	pods     []*llmPod
	podsMade int
	// edit, if set, may change a reading on its way to Prometheus, or drop it.
	edit  func(p *llmPod, r *servermodel.Reading) (isKept bool)
	front front

	api     *apiServer
	store   *store
	adapter *adapter
}

type llmPod struct {
	pod
	readyAt int
	// server is nil until the pod is Ready.
	server *servermodel.Server
}

// inLLMWorld calls run on a fake clock, when the adapter has just started.
func inLLMWorld(t *testing.T, c llmCase, pods int, load float64, run func(*llmWorld)) {
	synctest.Test(t, func(*testing.T) {
		time.Sleep(c.shift)
		w := &llmWorld{llmCase: c, load: load, api: newAPIServer(), store: newStore()}
		w.arrivals = rand.New(rand.NewPCG(c.seed, 5))
		w.picks = rand.New(rand.NewPCG(c.seed, 6))
		w.api.addFixedObjects()
		for range pods {
			p := w.addPod()
			p.startedLongAgo()
			p.server = servermodel.New(c.spec, -c.spec.SlowFor)
			w.api.put(p.object())
		}
		w.addPickers()
		w.pass(c.secondsAlone)
		w.adapter = newAdapter(w.api, w.store, 1)
		w.adapter.provider.Gateways = w.gateways()
		defer func() { w.adapter.stop() }()
		run(w)
	})
}

func (w *llmWorld) addPod() *llmPod {
	w.podsMade++
	p := &llmPod{readyAt: w.second + startSeconds}
	p.pod = pod{name: podName(server, 0, w.podsMade), node: fmt.Sprint("node-", w.podsMade%nodes), version: hashOf(0), role: server}
	p.created, p.arrived, p.started, p.sidecarStarted, p.readinessChanged = p.now(), p.now(), p.now(), p.now(), p.now()
	p.scrapePhase = 7 * w.podsMade
	p.arguments = w.arguments()
	w.pods = append(w.pods, p)
	return p
}

func (c llmCase) arguments() []string {
	arguments := []string{"--model=" + model}
	if c.statesLimit {
		arguments = append(arguments, fmt.Sprint("--max-num-seqs=", c.spec.MaxBatch))
	}
	return arguments
}

// resize removes the newest pods first.
func (w *llmWorld) resize(replicas int) {
	for len(w.pods) < replicas {
		w.api.put(w.addPod().object())
	}
	for _, p := range w.pods[replicas:] {
		w.api.remove(p.name)
	}
	w.pods = w.pods[:replicas]
}

func (w *llmWorld) pass(seconds int) {
	for range seconds {
		time.Sleep(time.Second)
		synctest.Wait()
		w.serveOneSecond()
		w.second++
		for _, p := range w.pods {
			switch {
			case p.server == nil && p.readyAt <= w.second:
				p.server = servermodel.New(w.spec, float64(w.second))
				p.setReady(true)
				w.api.put(p.object())
			case p.server != nil && (w.second+p.scrapePhase)%w.scrapeSeconds == 0:
				w.scrape(p)
			}
		}
		w.tendPickers()
	}
	synctest.Wait()
}

func (w *llmWorld) serveOneSecond() {
	var servers []*servermodel.Server
	for _, p := range w.pods {
		if p.server != nil {
			servers = append(servers, p.server)
		}
	}
	if w.pickers > 0 {
		w.sendThroughPickers(servers, w.arrivalsOfOneSecond())
	} else {
		w.sendDirectly(servers, w.arrivalsOfOneSecond())
	}
	for _, s := range servers {
		s.Advance(float64(w.second + 1))
	}
}

func (w *llmWorld) requestsPerSecond() float64 { return w.load / 100 / w.spec.Work(w.mean) }

func (w *llmWorld) arrivalsOfOneSecond() (requests []servermodel.Request) {
	perSecond := w.requestsPerSecond()
	end := float64(w.second + 1)
	for at := float64(w.second) + w.arrivals.ExpFloat64()/perSecond; at < end; at += w.arrivals.ExpFloat64() / perSecond {
		requests = append(requests, w.request(at, w.arrivals))
	}
	return requests
}

func (w *llmWorld) sendDirectly(servers []*servermodel.Server, requests []servermodel.Request) {
	w.router.Use(servers)
	for _, r := range requests {
		if w.picksEmptiest {
			w.router.Send(r)
		} else {
			servers[w.picks.IntN(len(servers))].Add(r)
		}
	}
}

func (w *llmWorld) scrape(p *llmPod) {
	of := gpu.Labels{"namespace": fixture.Namespace, "pod": p.name}
	for _, r := range p.server.Scrape() {
		if w.edit == nil || w.edit(p, &r) {
			w.store.add(r.Name, of, r.Value)
		}
	}
}

var serverLabels = labels.SelectorFromSet(labels.Set{"app": string(server)})

// options are those of the HPA's metric.
func (c llmCase) options() labels.Set {
	if c.goal == 0 {
		return labels.Set{}
	}
	return labels.Set{"ttft": c.goal.String()}
}

// total returns the Deployment's gpu_demand with pods=total.
func (w *llmWorld) total() (total float64, hasValue bool) {
	deployments := schema.GroupResource{Group: "apps", Resource: "deployments"}
	info := cmprovider.CustomMetricInfo{GroupResource: deployments, Namespaced: true, Metric: gpu.DemandMetric}
	name := types.NamespacedName{Namespace: fixture.Namespace, Name: "web"}
	options := labels.Merge(w.options(), labels.Set{"pods": "total"})
	item, err := w.adapter.provider.GetMetricByName(context.Background(), name, info, options.AsSelector())
	if err != nil {
		return 0, false
	}
	return item.Value.AsApproximateFloat64(), true
}

// look returns what an HPA on gpu_demand sees now. If the request fails, no pod has a value.
func (w *llmWorld) look() hpa.Pods {
	info := cmprovider.CustomMetricInfo{GroupResource: schema.GroupResource{Resource: "pods"}, Metric: gpu.DemandMetric}
	seen := hpa.Pods{Replicas: len(w.pods)}
	list, err := w.adapter.provider.GetMetricBySelector(context.Background(), fixture.Namespace, serverLabels, info, w.options().AsSelector())
	if err == nil {
		for _, item := range list.Items {
			seen.Values = append(seen.Values, item.Value.AsApproximateFloat64())
		}
	}
	slices.Sort(seen.Values)
	seen.Missing = len(w.pods) - len(seen.Values)
	return seen
}

// watch returns what an HPA sees at each of its turns in the coming seconds.
func (w *llmWorld) watch(seconds int) (turns []hpa.Pods) {
	for range seconds / hpaSeconds {
		w.pass(hpaSeconds)
		turns = append(turns, w.look())
	}
	return turns
}

// wish is the size that the HPA asks for. With no value it asks for no change.
func (c llmCase) wish(seen hpa.Pods) int {
	if len(seen.Values) == 0 {
		return seen.Replicas
	}
	return seen.Propose(c.target, hpa.Stock()).Replicas
}
