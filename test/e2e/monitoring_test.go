//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

func TestEveryDashboardQueryHasData(t *testing.T) {
	c := own(t, lab.Options{})
	files := filepath.Join(c.Root, lab.Chart, "files")
	c.must(errors.Join(c.LoadRules(filepath.Join(files, "alerts.yaml")), c.Install(lab.Chart, "--set", "replicas=1")))
	withGoal := c.deploy("goal", "gpu-workload.yaml", lab.Load{Busy: 0.5, Batch: 16, Open: true})
	withGoal.autoscale("demand-hpa.yaml", func(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
		spec.MaxReplicas = 1
		spec.Metrics[0].Pods.Metric.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"ttft": "2s", "tpot": "50ms"}}
	})
	w := c.deploy("dashboard", "gpu-workload.yaml", lab.Load{})
	w.hold(2)
	w.SetLoad(w.namespace, lab.Load{Busy: 1.4, LoadTime: time.Hour})
	w.kubectl("rollout", "restart", "deployment", name) // a pod that is left out
	c.addPool("pool", chatPool, traffic(0.5))
	behindGateway := c.addRole("pool", "decode", 1)
	behindGateway.pluginSays("autoscale deployment/decode -n pool --max=1", "created")

	c.must(c.ScrapeAdapters())
	// kube-state-metrics is simulated, from the real HPA.
	c.Expose("kube-state-metrics", func() (page string) {
		hpa, _ := w.hpa()
		for name, value := range map[string]int32{
			"status_current_replicas": hpa.Status.CurrentReplicas, "status_desired_replicas": hpa.Status.DesiredReplicas, "spec_max_replicas": hpa.Spec.MaxReplicas,
		} {
			page += fmt.Sprintf("kube_horizontalpodautoscaler_%s{namespace=%q,horizontalpodautoscaler=%q} %d\n", name, hpa.Namespace, hpa.Name, value)
		}
		return page
	})

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile(filepath.Join(files, "dashboard.json"))
	if c.must(errors.Join(err, json.Unmarshal(text, &dashboard))); len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	queries := []string{`gpu:workload_utilization:avg{namespace="dashboard",workload="gpu-workload"}`, "gpu_metrics_adapter_build_info"}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, regexp.MustCompile(`\$(cluster|namespace|hpa)`).ReplaceAllString(target.Expr, ".*"))
		}
	}
	for _, query := range queries {
		c.await(func() error {
			_, err := c.Query(query)
			return err
		})
	}
	withGoal.pluginSays("explain hpa/gpu-hpa -n goal", "of a pod's capacity", "Within ttft=2s", "of the token times", "Measured by the pods")
	withGoal.pluginSays("explain hpa/gpu-hpa -n goal --since=5m", "missed ttft=2s", "of the requests", "Measured by the pods")
}

func TestConfigReload(t *testing.T) {
	c := own(t, lab.Options{})
	c.must(c.Install(lab.Chart, "--set", "replicas=1"))
	w := c.deploy("reload", "gpu-workload.yaml", lab.Load{Busy: 0.5})
	write := func(text string) {
		c.run("kubectl", "patch", "secret", lab.Release+"-config", "-n", lab.Release, "-p", fmt.Sprintf(`{"stringData":{"config.yaml":%q}}`, text))
	}
	write("version: 1\nsignals:\n  - {name: engine, series: DCGM_FI_PROF_GR_ENGINE_ACTIVE, scale: 1000}\n")
	w.awaitSteady(1, "engine", 500)

	write("version: 1\nsignals:\n  - {name: engine, series: DCGM_FI_PROF_GR_ENGINE_ACTIVE, scael: 10}\n")
	pod := c.Adapters()[0]
	c.await(func() error {
		return contains(pod.Log(), "Keeping the last good config", "config.yaml:3", "did you mean")
	})
	w.SetLoad(w.namespace, lab.Load{Busy: 0.25})
	w.awaitSteady(1, "engine", 250)
	adapter, err := c.Direct(pod)
	c.must(err)
	page, err := adapter.Get().AbsPath("/metrics").DoRaw(ctx)
	c.must(errors.Join(err, contains(string(page), "gpu_metrics_adapter_config_valid 0")))
}
