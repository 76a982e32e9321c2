//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

const otherChart = "test/e2e/testdata/other-adapter"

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

// TestMoveFromAnotherAdapter follows docs/migration.md there and back, first from Git and then with Helm.
// Every metric is probed throughout, and the HPA would follow a single wrong value.
func TestMoveFromAnotherAdapter(t *testing.T) {
	c := own(t, lab.Options{})
	var total atomic.Int64
	total.Store(300)
	c.serveOther(c.whileInstalled(c.standIn(&total)))
	c.run("kubectl", "set", "selector", "service/other-adapter", "app=other-adapter")
	c.must(c.PrepareInstall())
	theirs := c.commit("theirs", c.run("helm", "template", "other", otherChart))
	c.run("kubectl", "apply", "-k", theirs)

	w := c.deploy("moving", "gpu-workload.yaml", lab.Load{Busy: 1.5})
	w.exposeRequests(&total)
	w.kubectl("scale", "deployment", name, "--replicas=3")
	w.await(func() error {
		_, err := w.Query(`count(max by (exported_pod) (DCGM_FI_DEV_GPU_UTIL{exported_pod!=""}) == 50) == 3 and count(http_requests == 100) == 3`)
		return err
	})
	p := w.startProbes()
	w.autoscale("gpu-hpa.yaml", on("http_requests", "100"), hairTrigger(10), func(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
		spec.Metrics = append(spec.Metrics, *spec.Metrics[0].DeepCopy())
		spec.Metrics[1].Pods.Metric.Name, spec.Metrics[1].Pods.Target.AverageValue = "gpu_utilization", new(resource.MustParse("500m"))
	})
	w.awaitHPA(corev1.ConditionTrue)
	w.history()
	c.pluginSays("migrate", "3 rules from ConfigMap default/other-rules", "moving gpu-hpa gpu_utilization rules[1]", "once both adapters run",
		"the names that HPAs use: http_requests.", "maxAge: 1h", "other adapter: --secure-port.")

	t.Log("One commit makes the whole move, and its revert goes back.")
	ours := c.commit("ours", c.run("helm", "template", lab.Release, lab.Chart, "-n", lab.Release, "--skip-tests",
		"-f", c.migrateValues("--replace"), "--set", c.ChartValues()+",replicas=1"))
	p.sync(theirs, ours, func() {
		c.run("kubectl", "rollout", "status", "deployment", lab.Release, "-n", lab.Release, "--timeout=3m")
	})
	p.sync(ours, theirs, func() {})
	c.await(func() error { return wantNone(c.Adapters()) })

	t.Log("Helm makes the move in steps.")
	installOther := func() { c.run("helm", "upgrade", "--install", "other", otherChart, "--take-ownership") }
	installOther()
	c.must(c.Install(lab.Chart, "-f", c.migrateValues(), "--set", "replicas=1"))
	c.pluginSays("migrate", "rules[0] 100 100", "agree on every value")
	upgrade := func(args ...string) { c.must(c.Install(lab.Chart, append([]string{"--reuse-values"}, args...)...)) }
	upgrade("--set-json", "forwarding.leaveMetrics=[]")
	p.switchAPIServices(func() {
		c.run("helm", "uninstall", "other")
		upgrade("--set", "apiService.external=true")
	})
	upgrade("--set", "forwarding.enabled=false", "--history-max=2")
	w.checkMovedRules()

	t.Log("On the way back, no rollback takes the other adapter's APIService or frees ours.")
	_, err := c.Run(c.run("helm", "template", "other", otherChart), "kubectl", "create", "-f", "-")
	c.must(refused(err, `"v1beta1.external.metrics.k8s.io" already exists`))
	for range 2 {
		c.run("helm", "rollback", lab.Release, "-n", lab.Release)
		c.must(contains(c.run("kubectl", "get", "apiservices", "-o", "jsonpath={range .items[*]}{.metadata.name}={.spec.service.name} {end}"),
			"v1beta1.custom.metrics.k8s.io=other-adapter", "v1beta1.external.metrics.k8s.io="+lab.Release))
	}
	p.switchAPIServices(func() {
		c.run("helm", "uninstall", lab.Release, "-n", lab.Release)
		installOther()
	})
	w.awaitHPA(corev1.ConditionTrue)
	p.finish()
	w.wantHistory(3)

	t.Log("The chart does not take external metrics from another owner.")
	err = c.Install(lab.Chart, "-f", c.migrateValues(), "--set", "apiService.external=true")
	c.must(refused(err, "v1beta1.external.metrics.k8s.io belongs to", "never takes one over"))
}

// whileInstalled answers only while the other adapter's objects exist, as its pods would.
func (c cluster) whileInstalled(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := c.Client.CoreV1().Pods("default").Get(r.Context(), "other-adapter", metav1.GetOptions{}); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	})
}

// migrateValues saves the values that migrate prints, and returns their path.
func (c cluster) migrateValues(args ...string) string {
	c.t.Helper()
	values := c.run("kubectl", append([]string{"gpu", "migrate", "-o", "values"}, args...)...)
	c.must(os.WriteFile(c.Path("values.yaml"), []byte(values), 0o600))
	return c.Path("values.yaml")
}

// commit makes a folder that stands for one commit. Its objects get its name as a label, so that they can be pruned.
func (c cluster) commit(name, manifests string) (folder string) {
	c.t.Helper()
	page, err := os.ReadFile(filepath.Join(c.Root, "docs/migration.md"))
	c.must(err)
	patches := regexp.MustCompile("(?m)^patches:[^`]+").Find(page)
	kustomization := fmt.Sprintf("resources: [all.yaml]\nlabels: [{pairs: {commit: %s}}]\n%s", name, patches)
	folder = c.Path(name)
	c.must(errors.Join(
		os.Mkdir(folder, 0o700),
		os.WriteFile(filepath.Join(folder, "all.yaml"), []byte(manifests), 0o600),
		os.WriteFile(filepath.Join(folder, "kustomization.yaml"), []byte(kustomization), 0o600),
	))
	return folder
}

// sync plays a GitOps tool that goes from one commit to the next, in the order that the docs ask for.
func (p *probes) sync(from, to string, awaitPods func()) {
	p.t.Helper()
	const kinds = "apiservices,deployments,pods,services,configmaps,secrets,serviceaccounts,poddisruptionbudgets,roles,rolebindings,clusterroles,clusterrolebindings"
	p.run("kubectl", "apply", "-k", to, "-l", "apply!=last")
	awaitPods()
	p.switchAPIServices(func() {
		p.run("kubectl", "apply", "-k", to)
		p.run("kubectl", "delete", kinds, "-A", "-l", "commit="+filepath.Base(from))
	})
}

func wantNone(pods []*lab.HostedPod) error {
	if len(pods) > 0 {
		return fmt.Errorf("%d adapter pods still run", len(pods))
	}
	return nil
}

// checkMovedRules uses the rules while this adapter alone serves them.
func (w *workload) checkMovedRules() {
	c, t := w.cluster, w.t
	w.pluginSays("explain hpa/gpu-hpa -n moving", `sum(http_requests{namespace="moving"`, "The mean of 3 pods is 100")
	c.doctorSays("The rules file defines gpu_utilization")
	c.must(allEmpty(c.Values("/namespaces/" + lab.Release + "/pods/*/http_requests?metricLabelSelector=namespace%3Dmoving")))

	t.Log("An HPA scales on an external rule.")
	queue := c.deploy("queue", "gpu-workload.yaml", lab.Load{})
	queue.autoscale("gpu-hpa.yaml")
	queue.kubectl("patch", "hpa", "gpu-hpa", "--type=merge", "-p", `{"spec":{"metrics":[{"type":"External","external":{
		"metric":{"name":"broker_messages","selector":{"matchLabels":{"queue":"images"}}},"target":{"type":"AverageValue","averageValue":"5"}}}]}}`)
	queue.await(func() error { return queue.sized(5) })
	queue.kubectl("patch", "hpa", "gpu-hpa", "--type=json", "-p", `[{"op":"replace","path":"/spec/metrics/0/external/metric/selector/matchLabels/queue","value":"imags"}]`)
	queue.pluginSays("explain hpa/gpu-hpa -n queue", `no series broker_messages{} has queue="imags"`)
	queue.kubectl("delete", "hpa", "gpu-hpa")

	t.Log("A bad version of the file leaves the last good one in force.")
	good := c.run("kubectl", "get", "configmap", lab.Release+"-rules", "-n", lab.Release, "-o", "jsonpath={.data}")
	setRules := func(data string) {
		c.run("kubectl", "patch", "configmap", lab.Release+"-rules", "-n", lab.Release, "-p", `{"data":`+data+"}")
	}
	setRules(`{"config.yaml":"rulez: []"}`)
	c.await(func() error { return contains(c.Adapters()[0].Log(), "Keeping the last good rules", "config.yaml:1") })
	w.awaitSteady(3, "http_requests", 100)
	setRules(good)
}

func allEmpty(values map[string]float64, err error) error {
	if len(values) > 0 {
		return fmt.Errorf("got %v from another namespace", values)
	}
	return err
}
