//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// scalableKind defines a kind with a scale subresource. No controller runs for it, so a test makes its children.
func scalableKind(kind, group string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      subresources:
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
`, strings.ToLower(kind), kind, group)
}

// create installs a kind, and makes one object of it whose scale has that selector. It returns an owner reference to it.
func (w *workload) create(kind, group, selector string) string {
	w.t.Helper()
	resource := strings.ToLower(kind) + "s." + group
	w.apply(w.namespace, scalableKind(kind, group))
	w.await(func() error {
		_, err := w.Run(fmt.Sprintf("apiVersion: %s/v1alpha1\nkind: %s\nmetadata: {name: web}\nspec: {replicas: 2}\nstatus: {replicas: 2, selector: %q}",
			group, kind, selector), "kubectl", "apply", "-f", "-", "-n", w.namespace)
		return err
	})
	uid := w.kubectl("get", resource, "web", "-o", "jsonpath={.metadata.uid}")
	return fmt.Sprintf("{apiVersion: %s/v1alpha1, kind: %s, name: web, uid: %s, controller: true}", group, kind, uid)
}

func (w *workload) replicaSet(app, owner string) {
	w.t.Helper()
	w.apply(w.namespace, fmt.Sprintf(`apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: %[1]s, ownerReferences: [%[2]s]}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: server, image: model, resources: {limits: {nvidia.com/gpu: 1}}}]
`, app, owner))
}

func (w *workload) awaitTotalOf(object string, want float64) {
	w.t.Helper()
	w.await(func() error {
		values, err := w.Values("/namespaces/" + w.namespace + "/" + object + "/gpu_utilization?metricLabelSelector=pods%3Dtotal")
		return errors.Join(err, allNear(values, 1, want))
	})
}

// Every kind here is installed after the adapter has started.
func TestAnyKind(t *testing.T) {
	w := shared(t).deploy("any-kind", "", lab.Load{Busy: 3.6})

	w.replicaSet("rolled", w.create("Rollout", "argoproj.io", "app=rolled"))
	w.replicaSet("loose", "")
	w.create("Pool", "example.com", "app=loose")
	w.kubectl("create", "service", "clusterip", "rolled", "--tcp=80")
	w.awaitTotalOf("rollouts.argoproj.io/web", 180) // through its ReplicaSet
	w.awaitTotalOf("pools.example.com/web", 180)    // through its scale subresource
	w.awaitTotalOf("services/rolled", 180)

	w.pluginSays("top rollout/web -n any-kind", "web 2 90%")
	w.pluginSays("top svc -n any-kind", "rolled 2 90%")
	w.pluginSays("explain pool/web -n any-kind", "web: the mean of its pods")
	w.pluginSays("top pools -n any-kind", "may not list pools", "rbac.extraResources")
	w.pluginSays("top rollout/gone -n any-kind", `"gone" not found`)
	w.pluginSays("top gadgets -n any-kind", `the cluster has no kind "gadgets"`)

	w.pluginSays("autoscale rollout/web -n any-kind --metric=gpu_demand --target=50 --max=3", "created")
	w.await(func() error {
		return contains(w.kubectl("get", "rollout", "web", "-o", "jsonpath={.spec.replicas}"), "3")
	})
	w.pluginSays("explain rollout/web -n any-kind", "hpa/web scales rollout/web")
	w.kubectl("delete", "hpa", "web")
}

func TestDaemonSet(t *testing.T) {
	w := shared(t).deploy("daemons", "", lab.Load{Busy: 0.4}, lab.Node{GPUs: 1})
	w.apply(w.namespace, `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {lab/pool: daemons}
      tolerations: [{operator: Exists}]
      containers: [{name: server, image: model, resources: {limits: {nvidia.com/gpu: 1}}}]
`)
	w.awaitTotalOf("daemonsets.apps/agent", 40)
	w.pluginSays("top ds -n daemons", "agent 1 40%")
	w.pluginSays("autoscale ds/agent -n daemons", "has no scale subresource")
}
