package promise

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/pools"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// holdSeconds is how long flow control holds a request, and restartSeconds how long a picker takes to come back.
const holdSeconds, restartSeconds = 60, 20

// front is the endpoint picker of an llmWorld, and what its clients do.
type front struct {
	replicas []*picker
	// retries is how often a client tries again after it is shed. again holds those that will in the next second.
	retries int
	again   []servermodel.Request
	tries   map[requestSize]int
}

// requestSize tells requests apart well enough to count their tries.
type requestSize struct{ prompt, output float64 }

type picker struct {
	pod
	servermodel.Gateway
	backAt      int
	isUnscraped bool
	// refused counts the requests that were turned away before they could wait for a pod.
	refused map[refusal]float64
}

type refusal struct{ model, errorCode string }

func (w *llmWorld) addPickers() {
	name := string(gateway)
	service := corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: fixture.Namespace, Name: name}}
	service.Spec.Selector = map[string]string{"app": name}
	w.api.services = []corev1.Service{service}
	w.front.tries = map[requestSize]int{}
	for n := range w.pickers {
		p := &picker{refused: map[refusal]float64{}}
		p.pod = pod{name: podName(gateway, 0, n), node: "node-0", version: hashOf(0), role: gateway, scrapePhase: 3 + 5*n}
		p.startedLongAgo()
		p.created = p.arrived
		p.OnShed = w.front.tryAgain
		if w.flowControl {
			p.Timeout = holdSeconds
		}
		w.front.replicas = append(w.front.replicas, p)
		w.api.put(p.object())
	}
}

// gateways gives the adapter the InferencePool and the Deployment's template. It is nil if there is no picker.
func (w *llmWorld) gateways() *serving.Gateways {
	if w.pickers == 0 {
		return nil
	}
	list := pools.List{fixture.Namespace: {{Selector: serverLabels, Picker: string(gateway)}}}
	template := pod{role: server, version: hashOf(0), arguments: w.arguments()}
	return serving.NewGateways(
		func() (pools.List, bool) { return list, true },
		func(context.Context, schema.GroupVersionResource, gpu.Ref) (*lookup.Blueprint, error) {
			return &lookup.Blueprint{Pod: cluster.TrimPod(template.object()), Replicas: len(w.pods)}, nil
		})
}

func (f *front) tryAgain(r servermodel.Request) {
	size := requestSize{r.Prompt, r.Output}
	if f.tries[size] == f.retries {
		delete(f.tries, size)
		return
	}
	f.tries[size]++
	f.again = append(f.again, r)
}

// sendThroughPickers loses the requests that find no picker Ready.
func (w *llmWorld) sendThroughPickers(servers []*servermodel.Server, requests []servermodel.Request) {
	for _, r := range w.front.again {
		r.At = float64(w.second) + w.picks.Float64()
		requests = append(requests, r)
	}
	w.front.again = nil
	slices.SortFunc(requests, func(a, b servermodel.Request) int { return cmp.Compare(a.At, b.At) })

	ready := slices.DeleteFunc(slices.Clone(w.front.replicas), func(p *picker) bool { return !p.ready })
	if len(ready) == 0 {
		return
	}
	// The replicas share the servers, so they move on together, in short steps.
	const steps = 10
	for step := 1.0; step <= steps; step++ {
		until := float64(w.second) + step/steps
		for ; len(requests) > 0 && requests[0].At < until; requests = requests[1:] {
			p := ready[w.picks.IntN(len(ready))]
			p.Use(servers)
			p.Send(requests[0])
		}
		for _, p := range ready {
			p.Use(servers)
			p.Advance(until)
		}
	}
}

// tendPickers brings back and scrapes those that are due.
func (w *llmWorld) tendPickers() {
	for _, p := range w.front.replicas {
		switch {
		case !p.ready && p.backAt <= w.second:
			p.started = p.now()
			p.setReady(true)
			w.api.put(p.object())
		case p.ready && !p.isUnscraped && (w.second+p.scrapePhase)%w.scrapeSeconds == 0:
			w.scrapePicker(p)
		}
	}
}

func (w *llmWorld) scrapePicker(p *picker) {
	of := gpu.Labels{"namespace": fixture.Namespace, "pod": p.name}
	errors := maps.Clone(p.refused)
	for _, r := range p.Scrape() {
		switch {
		case r.ErrorCode != "":
			errors[refusal{model, r.ErrorCode}] += r.Value
		case strings.HasSuffix(r.Name, "_endpoints"):
			w.store.add(r.Name, of, r.Value)
		default:
			w.store.add(r.Name, with(of, "target_model_name", model), r.Value)
		}
	}
	for kind, count := range errors {
		labels := with(of, "error_code", kind.errorCode)
		if kind.model != "" { // Prometheus stores no empty label
			labels["target_model_name"] = kind.model
		}
		w.store.add("llm_d_epp_request_error_total", labels, count)
	}
}

func (w *llmWorld) restartPicker(p *picker) {
	p.Restart()
	clear(p.refused)
	p.backAt = w.second + restartSeconds
	p.started = time.Time{}
	p.setReady(false)
	w.api.put(p.object())
}

func (w *llmWorld) removeLastPicker() {
	last := len(w.front.replicas) - 1
	w.api.remove(w.front.replicas[last].name)
	w.front.replicas = w.front.replicas[:last]
}
