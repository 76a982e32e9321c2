//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// usageJSON is the part of the command's JSON that the tests read.
type usageJSON struct {
	Rows []struct {
		Namespace, Workload  string
		HeldHours, UsedHours float64
	}
}

func TestThePast(t *testing.T) {
	c := own(t, lab.Options{})
	c.must(c.Install(lab.Chart))
	w := c.deploy("night", "gpu-workload.yaml", lab.Load{Busy: 0.4})
	w.awaitSteady(1, "gpu_utilization", 40)
	w.kubectl("gpu", "autoscale", "deployment/"+name, "--target=70%", "--max=3", "--forecast", "--timezone=Europe/Berlin")
	w.kubectl("patch", "hpa", name, "--type=merge", "-p", `{"spec":{"behavior":{
		"scaleUp":{"stabilizationWindowSeconds":0,"policies":[{"type":"Pods","value":9,"periodSeconds":1}]},
		"scaleDown":{"stabilizationWindowSeconds":10,"policies":[{"type":"Pods","value":9,"periodSeconds":1}]}}}}`)
	const explain = "explain hpa/" + name + " -n night"
	c.pluginSays(explain+" --since=1h", "does not scrape the adapter", "monitoring.serviceMonitor")
	c.must(c.ScrapeAdapters())
	c.pluginSays(explain+" --since=1h", "Its size did not change")
	c.pluginSays(explain, "gpu_load_forecast is 0, because less than three days")

	// This fleet is steady, so its hours can be worked out by hand. It has lost scrapes and changing labels, like any lab.
	steady := map[string]struct {
		node       lab.Node
		example    string
		held, used float64
	}{
		"whole":  {lab.Node{GPUs: 3}, "gpu-workload.yaml", 2, 1},
		"sliced": {lab.Node{GPUs: 1, Slices: 7}, "mig-workload.yaml", 2.0 / 7, 1.0 / 7},
		"shared": {lab.Node{GPUs: 1, Sharers: 2}, "gpu-workload.yaml", 1, 1},
	}
	for namespace, fleet := range steady {
		c.deploy(namespace, fleet.example, lab.Load{Busy: 1}, fleet.node).kubectl("scale", "deployment", name, "--replicas=2")
	}

	w.SetLoad(w.namespace, lab.Load{Busy: 5})
	w.awaitSteady(3, "gpu_utilization", 100)
	w.SetLoad(w.namespace, lab.Load{Busy: 0.2})
	w.awaitSteady(1, "gpu_utilization", 20) // so a floor of 0 does not keep it from shrinking
	c.pluginSays(explain+" --since=1h", "-> 1 gpu_utilization was")
	w.kubectl("delete", "hpa,deployment", name)

	c.run("kubectl", "create", "rolebinding", "viewer", "-n", "night", "--clusterrole=view", "--user=viewer")
	c.pluginSays(explain+" --since=1h --as=viewer", "1 -> 2 gpu_utilization was", "target 70% 1 counted", "It was at its maximum")
	if output, _ := c.plugin(strings.Fields(explain + " --since=1h")...); strings.Contains(output, "set by hand") {
		t.Errorf("only the HPA has resized it:\n%s", output)
	}
	c.pluginSays("usage -n night --since=1h --price=2 --as=viewer", "night "+name, "IDLE-COST", "Prometheus has no GPU data")
	c.pluginSays("usage -A --as=viewer", "forbidden")
	c.pluginSays("explain hpa/x -n whole --since=1h --as=viewer", "forbidden")

	const seconds = 40
	c.await(func() error {
		var got usageJSON
		if err := json.Unmarshal([]byte(c.run("kubectl", "gpu", "usage", "-A", fmt.Sprintf("--since=%ds", seconds), "-o", "json")), &got); err != nil {
			return err
		}
		right := 0
		for _, row := range got.Rows {
			want, isSteady := steady[row.Namespace]
			isNear := func(hours, gpus float64) bool { return math.Abs(hours*3600/seconds/gpus-1) <= 0.02 }
			if isSteady && row.Workload == name && isNear(row.HeldHours, want.held) && isNear(row.UsedHours, want.used) {
				right++
			}
		}
		if right != len(steady) {
			return fmt.Errorf("got %+v, want these GPUs for %d s: %+v", got.Rows, seconds, steady)
		}
		return nil
	})
}
