//go:build e2e

package e2e

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

func TestMistakesInUpkeepAreNamed(t *testing.T) {
	c := own(t, lab.Options{})
	w := c.deploy("upkeep", "gpu-workload.yaml", lab.Load{Busy: 0.5}, lab.Node{GPUs: 1})
	w.autoscale("gpu-hpa.yaml", on("gpu_utilization", "70"))

	t.Log("The chart grants what the rules in an existing ConfigMap need.")
	const rules = "rules: [{seriesQuery: used, metricsQuery: used, resources: {overrides: {claim: {resource: persistentvolumeclaim}}}}]"
	c.must(c.PrepareInstall())
	c.run("kubectl", "create", "configmap", "mine", "-n", lab.Release, "--from-literal=config.yaml="+rules)
	c.must(c.Install(lab.Chart, "--set", "replicas=1,rules.existing=mine"))
	c.must(contains(c.run("kubectl", "get", "clusterrole", lab.Release, "-o", "yaml"), "persistentvolumeclaims"))

	t.Log("Helm refuses a misspelt key.")
	c.must(refused(c.Install(lab.Chart, "--set", "config.signls=1"), "signls"))

	t.Log("doctor sees a file that the running adapter has refused.")
	c.run("kubectl", "patch", "configmap", "mine", "-n", lab.Release, "-p", `{"data":{"config.yaml":"rulez: []"}}`)
	c.doctorSays("has refused its changed rules file")

	t.Log("It sees that the next rollout is stuck.")
	c.run("kubectl", "patch", "deployment", lab.Release, "-n", lab.Release, "-p", `{"spec":{"progressDeadlineSeconds":2}}`)
	c.run("kubectl", "rollout", "restart", "deployment", lab.Release, "-n", lab.Release)
	c.doctorSays("The rollout of the adapter gpu-metrics-adapter/gpu-metrics-adapter is stuck")

	t.Log("It names the HPA that the uninstall leaves behind.")
	c.run("helm", "uninstall", lab.Release, "-n", lab.Release)
	c.doctorSays("HPA upkeep/gpu-hpa has no adapter for gpu_utilization")
}
