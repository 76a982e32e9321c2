package lab

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// epoch is time 0 of the LLM servers.
var epoch = time.Now()

// speed is how many times as fast as in production everything goes in a lab.
const speed = 15

// These are the tokens of a request in the measurements behind servermodel.Small.
const meanPrompt, meanOutput = 200, 140

func (w *workload) spec() servermodel.Spec {
	spec := servermodel.Small().Faster(speed)
	spec.MaxBatch = int(w.Batch)
	return spec
}

// serveRequests plays the traffic since the last call, if the pods are LLM servers.
func (w *workload) serveRequests(now float64) {
	from := w.advanced
	w.advanced = now
	if w.Batch == 0 {
		return
	}
	var servers []*servermodel.Server
	for _, pod := range w.serving {
		if pod.server == nil {
			pod.server = servermodel.New(w.spec(), from)
		}
		servers = append(servers, pod.server)
	}
	switch {
	case w.pool != nil:
		w.serveThroughPicker(from, now)
	case len(servers) == 0:
	case w.Open:
		w.sendAtRandom(servers, from, now)
	default:
		w.keepInFlight(servers, from, now)
	}
	// Prefill pods go first, because they give the others work.
	for _, pod := range w.serving {
		if isPrefill(pod.pod) {
			pod.server.Advance(now)
		}
	}
	for _, server := range servers {
		server.Advance(now)
	}
}

func vary(mean float64) float64 { return mean * (0.5 + rand.Float64()) }

func (w *workload) randomRequest(at float64) servermodel.Request {
	return servermodel.Request{At: at, Prompt: vary(cmp.Or(w.Prompt, meanPrompt)), Output: vary(meanOutput)}
}

// arrivals yields the times of open traffic.
func (w *workload) arrivals(from, until float64) iter.Seq[float64] {
	perSecond := w.Busy / w.spec().Work(servermodel.Request{Prompt: meanPrompt, Output: meanOutput})
	return func(yield func(float64) bool) {
		for at := from + rand.ExpFloat64()/perSecond; at < until; at += rand.ExpFloat64() / perSecond {
			if !yield(at) {
				return
			}
		}
	}
}

func (w *workload) sendAtRandom(servers []*servermodel.Server, from, until float64) {
	w.router.Use(servers)
	for at := range w.arrivals(from, until) {
		w.router.Send(w.randomRequest(at))
	}
}

// keepInFlight sends a new request whenever one ends.
func (w *workload) keepInFlight(servers []*servermodel.Server, from, until float64) {
	clients := int(math.Ceil(w.Busy * w.Batch))
	for at := from; at < until; {
		idleClients := clients
		for _, server := range servers {
			server.Advance(at)
			idleClients -= server.InFlight()
		}
		w.router.Use(servers)
		for range idleClients {
			w.router.Send(w.randomRequest(at))
		}
		at = math.Inf(1)
		for _, server := range servers {
			at = min(at, server.NextEvent())
		}
	}
}

// writeServers writes what each vLLM pod exposes.
func (w *workload) writeServers(out io.Writer, namespace string) {
	for _, pod := range w.serving {
		if pod.server == nil {
			continue
		}
		labels := fmt.Sprintf(`engine="0",model_name="simulated",namespace=%q,pod=%q,track=%q`, namespace, pod.pod.Name, changingLabel())
		for _, r := range slices.Concat(pod.server.Scrape(), pod.server.ScrapeBuckets()) {
			fmt.Fprintf(out, "%s{%s,le=%q} %g\n", r.Name, labels, r.Bound, r.Value) // Prometheus drops an empty label
		}
		if w.hasRouter {
			fmt.Fprintf(out, "vllm:num_requests_waiting{namespace=%q,pod=%q,server=%q} %d\n", namespace, routerApp, pod.pod.Name, len(pod.server.Queue()))
		}
	}
}
