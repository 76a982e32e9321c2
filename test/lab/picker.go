package lab

import (
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/servermodel"
)

// picker is one pod of an endpoint picker, with flow control on.
type picker struct {
	pod     *corev1.Pod
	gateway servermodel.Gateway
	// In a pool with two roles, the gateway sends to the prefill pods, and they hand on to these.
	decoders     servermodel.Router
	haveDecoders bool
}

// setPicker starts or stops a picker's pod. What it held and counted ends with it.
func (w *workload) setPicker(pod *corev1.Pod, isRunning bool) {
	switch {
	case isRunning:
		w.picker = &picker{pod: pod, gateway: servermodel.Gateway{Timeout: w.pool.hold().Seconds(), Faster: speed}}
	case w.picker != nil && w.picker.pod == pod:
		w.picker = nil
	}
}

func isPrefill(pod *corev1.Pod) bool { return pod.Labels["llm-d.ai/role"] == "prefill" }

// serveThroughPicker plays open traffic, which also arrives when no pod serves. With no picker, it is lost.
func (w *workload) serveThroughPicker(from, until float64) {
	p := w.picker
	if p == nil {
		return
	}
	p.use(w.serving)
	for at := range w.arrivals(from, until) {
		p.send(w.randomRequest(at))
	}
	p.gateway.Advance(until)
}

func (p *picker) use(pods []*worker) {
	var prefill, decode []*servermodel.Server
	for _, pod := range pods {
		if isPrefill(pod.pod) {
			pod.server.OnFirstToken = p.handOn
			prefill = append(prefill, pod.server)
		} else {
			decode = append(decode, pod.server)
		}
	}
	if len(prefill) == 0 {
		p.gateway.Decoders = nil
		p.gateway.Use(decode)
		return
	}
	p.decoders.Use(decode)
	p.haveDecoders = len(decode) > 0
	p.gateway.Decoders = &p.decoders
	p.gateway.Use(prefill)
}

// send asks a prefill pod for one token, as llm-d's sidecar does.
func (p *picker) send(r servermodel.Request) {
	if p.gateway.Decoders != nil {
		r.Output = 1
	}
	p.gateway.Send(r)
}

// handOn gives a decode pod a request whose prompt has been read, and so costs it no reading.
func (p *picker) handOn(r servermodel.Request, waited float64) {
	if p.haveDecoders {
		p.decoders.Send(servermodel.Request{At: r.At + waited, Prompt: r.Prompt, Shared: r.Prompt, Output: vary(meanOutput)})
	}
}

// olderNames gives the name under which the picker writes a series a second time.
var olderNames = strings.NewReplacer(
	"llm_d_epp_ready_endpoints", "inference_pool_ready_pods",
	"llm_d_epp_request_total", "inference_objective_request_total",
	"llm_d_epp_request_error_total", "inference_objective_request_error_total",
	"llm_d_epp_flow_control_queue_size", "inference_extension_flow_control_queue_size",
)

// writePicker writes what the picker exposes, with the labels that a PodMonitor adds.
func (w *workload) writePicker(out io.Writer, namespace string) {
	if w.picker == nil || w.hidesPicker {
		return
	}
	target := fmt.Sprintf(`namespace=%q,pod=%q,container="epp",track=%q`, namespace, w.picker.pod.Name, changingLabel())
	for _, r := range w.picker.gateway.Scrape() {
		labels := target + "," + w.pool.labelsOf(r)
		fmt.Fprintf(out, "%s{%s} %g\n", r.Name, labels, r.Value)
		if older := olderNames.Replace(r.Name); older != r.Name {
			fmt.Fprintf(out, "%s{%s} %g\n", older, labels, r.Value)
		}
	}
}

// labelsOf names no pool on the counters of requests, like the real picker.
func (p Pool) labelsOf(r servermodel.GatewayReading) string {
	flow := fmt.Sprintf(`model_name=%q,target_model_name=%[1]q,fairness_id="default-flow",priority="0"`, p.Model)
	switch {
	case strings.HasPrefix(r.Name, "llm_d_epp_request_"):
		return fmt.Sprintf("%s,error_code=%q", flow, r.ErrorCode) // Prometheus drops an empty label
	case strings.HasSuffix(r.Name, "_queue_size"):
		return fmt.Sprintf("%s,inference_pool=%q", flow, p.Name)
	default:
		return fmt.Sprintf("name=%q", p.Name)
	}
}
