//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// otherInstallation is a stand-in's pod, as prometheus-adapter's chart would make it.
const otherInstallation = `apiVersion: v1
kind: ConfigMap
metadata: {name: other-rules}
data:
  config.yaml: |
    rules:
      - seriesQuery: http_requests{namespace!=""}
        resources: {template: <<.Resource>>}
        metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
      - seriesQuery: DCGM_FI_DEV_GPU_UTIL{exported_pod!=""}
        resources: {overrides: {exported_namespace: {resource: namespace}, exported_pod: {resource: pod}}}
        name: {as: gpu_utilization}
        metricsQuery: max(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>) / 100
    externalRules:
      - seriesQuery: broker_messages
        resources: {namespaced: false}
        metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (queue)
---
apiVersion: v1
kind: Pod
metadata: {name: other-adapter, labels: {app: other-adapter}}
spec:
  containers:
    - name: adapter
      image: other-adapter
      args: [--config=/etc/adapter/config.yaml, "--prometheus-url=http://prometheus:9090"]
      volumeMounts: [{name: config, mountPath: /etc/adapter/}]
  volumes: [{name: config, configMap: {name: other-rules}}]
`

// exposeRequests shares a total among a namespace's workload pods, as the stand-in does.
func (w *workload) exposeRequests(total *atomic.Int64) {
	w.Expose("requests", func() string {
		pods, _ := w.Client.CoreV1().Pods(w.namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + name})
		page := "broker_messages{queue=\"images\"} 25\nbroker_messages{queue=\"videos\"} 400\n"
		for _, pod := range pods.Items {
			page += fmt.Sprintf("http_requests{namespace=%q,pod=%q} %d\n", pod.Namespace, pod.Name, total.Load()/int64(len(pods.Items)))
		}
		return page
	})
}

// TestMoveFromAnotherAdapter follows docs/migration.md, under an HPA that would follow a single wrong value.
func TestMoveFromAnotherAdapter(t *testing.T) {
	c := own(t, lab.Options{})
	var total atomic.Int64
	total.Store(300)
	c.otherAdapter(&total)
	w := c.deploy("moving", "gpu-workload.yaml", lab.Load{Busy: 1.5})
	c.apply("default", otherInstallation)
	c.run("kubectl", "set", "selector", "service/other-adapter", "app=other-adapter")
	w.exposeRequests(&total)
	w.autoscale("gpu-hpa.yaml", on("http_requests", "100"), hairTrigger(10))
	w.awaitSteadyOn("v1beta1", 3)
	w.history()

	c.pluginSays("migrate", "3 rules from ConfigMap default/other-rules", "moving gpu-hpa http_requests rules[0]", "once both adapters run")
	values := c.Path("values.yaml")
	c.must(os.WriteFile(values, []byte(c.run("kubectl", "gpu", "migrate", "-o", "values")), 0o600))
	install := func(more ...string) {
		c.must(c.Install(lab.Chart, append([]string{"-f", values, "--set", "replicas=1"}, more...)...))
	}
	install()
	c.pluginSays("migrate", "rules[0] 100 100", "agree on every value")

	install("--set-json", "forwarding.leaveMetrics=[]")
	w.pluginSays("explain hpa/gpu-hpa -n moving", `sum(http_requests{namespace="moving"`, "The mean of 3 pods is 100")
	c.run("kubectl", "delete", "apiservice", "v1beta1.custom.metrics.k8s.io")
	install("--set-json", "forwarding.leaveMetrics=[]", "--set", "forwarding.enabled=false")
	w.awaitSteadyOn("v1beta1", 3)
	w.awaitHPA(corev1.ConditionTrue)
	w.wantHistory(3)

	t.Log("The rule's gpu_utilization wins, on its own scale.")
	c.doctorSays("The rules file defines gpu_utilization")
	c.await(func() error {
		values, err := c.Values(w.pods("gpu_utilization"))
		if got := slices.Collect(maps.Values(values)); !slices.Equal(got, []float64{0.5, 0.5, 0.5}) {
			return errors.Join(fmt.Errorf("got %v, want 0.5 for each pod", values), err)
		}
		return nil
	})
	c.must(allEmpty(c.Values("/namespaces/default/pods/*/http_requests?metricLabelSelector=namespace%3Dmoving")))

	t.Log("An HPA scales on an external rule.")
	w.kubectl("patch", "hpa", "gpu-hpa", "--type=merge", "-p", `{"spec":{"metrics":[{"type":"External","external":{
		"metric":{"name":"broker_messages","selector":{"matchLabels":{"queue":"images"}}},"target":{"type":"AverageValue","averageValue":"5"}}}]}}`)
	w.await(func() error { return w.sized(5) })
	w.kubectl("patch", "hpa", "gpu-hpa", "--type=json", "-p", `[{"op":"replace","path":"/spec/metrics/0/external/metric/selector/matchLabels/queue","value":"imags"}]`)
	w.pluginSays("explain hpa/gpu-hpa -n moving", `no series broker_messages{} has queue="imags"`)

	t.Log("A bad version of the file leaves the last good one in force.")
	c.run("kubectl", "patch", "configmap", lab.Release+"-rules", "-n", lab.Release, "-p", `{"data":{"config.yaml":"rulez: []"}}`)
	c.await(func() error { return contains(c.Adapters()[0].Log(), "Keeping the last good rules", "config.yaml:1") })
	w.awaitSteady(5, "http_requests", 60)

	t.Log("The chart does not take external metrics from another owner.")
	c.run("kubectl", "annotate", "apiservice", "v1beta1.external.metrics.k8s.io", "--overwrite", "meta.helm.sh/release-name=keda")
	c.must(refused(c.Install(lab.Chart, "--reuse-values"), "v1beta1.external.metrics.k8s.io belongs to", "never takes one over"))
}

func allEmpty(values map[string]float64, err error) error {
	if len(values) > 0 {
		return fmt.Errorf("got %v from another namespace", values)
	}
	return err
}

// awaitSteadyOn waits for that many pods at the target, through one version of the API.
func (w *workload) awaitSteadyOn(version string, replicas int32) {
	w.t.Helper()
	w.await(func() error {
		reply, err := w.Run("", "kubectl", "get", "--raw", "/apis/custom.metrics.k8s.io/"+version+w.pods("http_requests"))
		if strings.Count(reply, `"value":"100"`) != int(replicas) {
			return errors.Join(fmt.Errorf("got %s", reply), err)
		}
		return w.sized(replicas)
	})
}
