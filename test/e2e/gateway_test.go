//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

const poolMember = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: chat, llm-d.ai/role: %[1]s}}
  template:
    metadata: {labels: {app: chat, llm-d.ai/role: %[1]s}}
    spec:
      containers:
        - {name: server, image: vllm/vllm-openai, args: [--model=small, --max-num-seqs=16], resources: {limits: {nvidia.com/gpu: 1}}}
      tolerations: [{operator: Exists}]
`

var chatPool = lab.Pool{Name: "chat", App: "chat", Model: "small"}

// traffic is so many pods' worth for the servers of poolMember.
func traffic(busy float64) lab.Load { return lab.Load{Busy: busy, Batch: 16} }

// neverReady keeps new pods loading, so that all that an HPA does is one move, and no test depends on timing.
func neverReady(load lab.Load) lab.Load {
	load.LoadTime = time.Hour
	return load
}

// addPool makes a namespace with a picker, and no servers yet.
func (c cluster) addPool(namespace string, pool lab.Pool, load lab.Load) {
	c.t.Helper()
	c.must(c.AddNamespace(namespace, lab.Node{GPUs: 24}))
	c.t.Cleanup(func() {
		c.SetLoad(namespace, lab.Load{})
		c.must(c.Retire(namespace))
	})
	c.SetLoad(namespace, load)
	c.must(c.AddPool(namespace, pool))
}

// addRole starts a Deployment with the name of its role, and waits until the adapter sees its pods behind the gateway.
func (c cluster) addRole(namespace, role string, replicas int) *workload {
	c.t.Helper()
	w := c.watch(namespace, role)
	w.apply(namespace, fmt.Sprintf(poolMember, role, replicas))
	w.awaitCondition(fmt.Sprint("jsonpath={.status.readyReplicas}=", replicas), "deployment", role)
	w.awaitSum("inference_gateway_requests_held", func(float64) bool { return true })
	w.awaitSum("gpu_demand", func(demand float64) bool { return demand > 1 })
	return w
}

func (w *workload) awaitSum(metric string, isRight func(float64) bool) {
	w.t.Helper()
	w.await(func() error {
		values, err := w.Values(fmt.Sprintf("/namespaces/%s/deployments.apps/%s/%s?metricLabelSelector=pods%%3Dsum", w.namespace, w.deployment, metric))
		if err == nil && !isRight(values[w.deployment]) {
			err = fmt.Errorf("the total of %s is %v", metric, values)
		}
		return err
	})
}

// awaitSeries waits until a query, in which NS stands for the namespace's matcher, has a result.
func (w *workload) awaitSeries(query string) {
	w.t.Helper()
	w.await(func() error {
		_, err := w.Query(strings.ReplaceAll(query, "NS", fmt.Sprintf("namespace=%q", w.namespace)))
		return err
	})
}

// scaleOnDemand applies the example HPA, which knows nothing of a gateway.
func (w *workload) scaleOnDemand(least int32) {
	w.t.Helper()
	w.autoscale("demand-hpa.yaml", func(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
		spec.MinReplicas, spec.MaxReplicas = &least, 24
		spec.Behavior.ScaleUp = &autoscalingv2.HPAScalingRules{
			Policies: []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 24, PeriodSeconds: 1}},
		}
	})
	w.awaitHPA(corev1.ConditionTrue)
}

func (w *workload) awaitAtLeast(replicas int32) {
	w.t.Helper()
	w.await(func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if slices.Max(w.sizes) < replicas {
			return fmt.Errorf("replicas went %v, want %d or more", w.sizes, replicas)
		}
		return nil
	})
}

// Three pods get 2 pods' worth, and then 6, which needs 9 at a target of 70, or 8 within the HPA's tolerance. Their own work asks for 5.
func aStepBehindAGateway(t *testing.T) {
	c := shared(t)
	c.addPool("pool-step", chatPool, traffic(2))
	w := c.addRole("pool-step", "decode", 3)
	w.awaitScrapes(10)
	w.scaleOnDemand(3)

	w.SetLoad(w.namespace, neverReady(traffic(6)))
	w.awaitAtLeast(8)
	// The queue is in the gateway. It stops growing when requests time out, and the size must still be right.
	w.awaitSeries(`max(vllm:num_requests_waiting{NS}) < 16 and on() max(llm_d_epp_flow_control_queue_size{NS}) > 100`)
	w.awaitSeries(`llm_d_epp_request_error_total{NS,error_code="ResourceExhausted"}`)
	w.awaitScrapes(15)
	sizes := w.history()
	if t.Log("replicas went", sizes); slices.Max(sizes) > 13 || sizes[len(sizes)-1] < 8 {
		t.Errorf("replicas went %v, want them to end at 8 or more, and never above 13", sizes)
	}
}

// Only the prompts get longer. The decode pods then get a third of their work, and will need to do all of it again.
// Longer contexts make that 3.4 pods' worth, so 5 are right.
func prefillIsTheLimit(t *testing.T) {
	c := shared(t)
	pool := chatPool
	pool.IsAlpha = true
	load := traffic(2.6)
	load.Prompt = 1000
	c.addPool("pool-roles", pool, load)
	decode := c.addRole("pool-roles", "decode", 4)
	prefill := c.addRole("pool-roles", "prefill", 2)
	decode.awaitScrapes(10)
	decode.scaleOnDemand(1)
	prefill.scaleOnDemand(1)
	decode.awaitScrapes(12)
	t.Log("at first, prefill went", prefill.history(), "and decode", decode.history())

	load.Prompt = 5000
	c.SetLoad("pool-roles", neverReady(load))
	prefill.awaitAtLeast(6)
	prefill.awaitSeries(`llm_d_epp_request_error_total{NS,error_code="ResourceExhausted"}`)
	decode.awaitScrapes(25)
	sizes := decode.history()
	if t.Log("prefill went", prefill.history(), "and decode", sizes); slices.Min(sizes) < 4 || slices.Max(sizes) > 8 {
		t.Errorf("decode went %v, want it from 4 to 8", sizes)
	}
}

func TestSleepAndWake(t *testing.T) {
	c := own(t, lab.Options{})
	c.must(c.Install(lab.Chart, "--set", "replicas=1"))
	c.addPool("night", chatPool, traffic(0.5))
	w := c.addRole("night", "decode", 1)
	const autoscale = "autoscale deployment/decode -n night --min=0 --max=8"
	readAsKEDA, path := w.kedaReader(strings.Fields(autoscale)...)
	w.pluginSays(autoscale, "horizontalpodautoscaler.autoscaling/decode created")
	// It follows a single low value at once.
	w.must(w.HastenScaleDown(w.namespace, "decode", 0))
	kedaReads := func(value string) {
		t.Helper()
		w.await(func() error {
			reply, err := readAsKEDA(path)
			return errors.Join(err, contains(reply, `"value":"`+value+`"`))
		})
	}
	fallsAsleep := func() {
		t.Helper()
		w.await(func() error { return w.sized(0) })
		kedaReads("0")
		w.history()
	}

	t.Log("The evening lasts well beyond the pod's slow start. Asleep, it is healthy.")
	w.awaitScrapes(25)
	w.SetLoad(w.namespace, traffic(0))
	fallsAsleep()
	w.await(func() error {
		if output, code := w.plugin("doctor"); code != 0 || strings.Contains(output, "PROBLEM") {
			return fmt.Errorf("doctor exits with %d: %s", code, output)
		}
		return nil
	})

	t.Log("A new picker wakes nothing. Its first request wakes one pod, which stays long after the request has timed out.")
	w.must(w.ReplacePicker(w.namespace))
	w.awaitScrapes(5)
	kedaReads("0")
	w.wantHistory(0)
	w.SetLoad(w.namespace, neverReady(traffic(0)))
	w.SendRequest(w.namespace)
	w.await(func() error { return w.sized(1) })
	w.awaitSeries(`llm_d_epp_request_error_total{NS,error_code="ServiceUnavailable"} == 1`)
	w.awaitScrapes(20)
	kedaReads("1")
	w.wantHistory(0, 1)
	w.SetLoad(w.namespace, traffic(0))
	w.kubectl("delete", "pods", "-l", "app=chat") // the next one does become Ready
	fallsAsleep()

	t.Log("The morning's traffic needs 4 pods. The adapter knows that from the evening, before any pod has started.")
	w.SetLoad(w.namespace, neverReady(traffic(2.5)))
	w.awaitAtLeast(4)
	w.awaitScrapes(8)
	sizes := w.history()
	if t.Log("replicas went", sizes); slices.Max(sizes) > 6 {
		t.Errorf("replicas went %v, want no more than 6", sizes)
	}
}
