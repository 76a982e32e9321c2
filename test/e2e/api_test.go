//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/metrics/pkg/client/custom_metrics"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

func TestServesBothVersionsInBothEncodings(t *testing.T) {
	w := shared(t).deploy("encodings", "gpu-workload.yaml", lab.Load{Busy: 0.5})
	w.awaitSteady(1, "gpu_utilization", 50)
	resources, err := restmapper.GetAPIGroupResources(w.Client.Discovery())
	w.must(err)
	for _, version := range []string{"v1beta1", "v1beta2"} {
		for _, encoding := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
			config := rest.CopyConfig(w.Config)
			config.ContentType, config.AcceptContentTypes = encoding, encoding
			client, err := custom_metrics.NewForVersionForConfig(config, restmapper.NewDiscoveryRESTMapper(resources), schema.GroupVersion{Group: "custom.metrics.k8s.io", Version: version})
			w.must(err)
			w.await(func() error {
				list, err := client.NamespacedMetrics(w.namespace).GetForObjects(schema.GroupKind{Kind: "Pod"}, labels.Everything(), "gpu_memory_used_bytes", labels.Everything())
				if err != nil {
					return err
				}
				pod := list.Items[0].DescribedObject.Name
				one, err := client.NamespacedMetrics(w.namespace).GetForObject(schema.GroupKind{Kind: "Pod"}, pod, "gpu_memory_used_bytes", labels.Everything())
				if err == nil && (one.Value.Value() != 32000<<20 || *one.WindowSeconds != 3) {
					err = fmt.Errorf("%s in %s: got %v, want 32000 MiB over 3 s", version, encoding, one)
				}
				return err
			})
		}
	}
}

func TestServesEveryKindOfObject(t *testing.T) {
	w := shared(t).deploy("kinds", "", lab.Load{Busy: 1.2}, lab.Node{GPUs: 4})
	const template = `template:
    metadata: {labels: {app: %s}}
    spec:
      restartPolicy: %s
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: model, resources: {limits: {nvidia.com/gpu: 1}}}]`
	w.apply(w.namespace, fmt.Sprintf(`apiVersion: apps/v1
kind: StatefulSet
metadata: {name: set}
spec:
  replicas: 2
  selector: {matchLabels: {app: set}}
  `+template+`
---
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec:
  `+template, "set", "Always", "job", "Never"))
	for path, want := range map[string]float64{
		"/namespaces/kinds/statefulsets.apps/set/gpu_utilization?metricLabelSelector=pods%3Dsum": 80,
		"/namespaces/kinds/jobs.batch/job/gpu_utilization":                                       40,
		"/namespaces/kinds/metrics/gpu_count":                                                    3,
		"/nodes/kinds-0/gpu_utilization":                                                         30,
		"/nodes/kinds-0/gpu_count":                                                               4,
		"/namespaces/kinds/nodes/kinds-0/gpu_allocated_count":                                    3,
	} {
		w.await(func() error {
			values, err := w.Values(path)
			if got := slices.Collect(maps.Values(values)); !slices.Equal(got, []float64{want}) {
				return errors.Join(fmt.Errorf("%s = %v, want %g", path, got, want), err)
			}
			return nil
		})
	}
	for _, options := range []string{"windw%3D5m", "window%3D%3D%3D", "stat+in+(max)", strings.Repeat("a", 20000)} {
		if _, err := w.Values(w.pods("gpu_utilization?metricLabelSelector=" + options)); !apierrors.IsBadRequest(err) {
			t.Errorf("options %.20s: got %v, want a 400", options, err)
		}
	}
}

func TestCallersNeedRights(t *testing.T) {
	w := shared(t).deploy("rights", "gpu-workload.yaml", lab.Load{Busy: 0.5})
	w.awaitSteady(1, "gpu_utilization", 50)
	get := func(path string) error {
		_, err := w.Run("", "kubectl", "--as=viewer", "get", "--raw", lab.MetricsAPI+path)
		return err
	}
	w.must(refused(get(w.pods("gpu_utilization")), "Forbidden"))
	w.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
	w.await(func() error {
		return errors.Join(get(w.pods("gpu_utilization")), get("/namespaces/rights/gpureports/v1"))
	})
	for _, path := range []string{"/namespaces/default/pods/*/gpu_utilization", "/namespaces/default/gpureports/v1", "/gpureports/v1", "/nodes/*/gpu_count"} {
		w.must(refused(get(path), "Forbidden"))
	}
	w.must(refused(get("/namespaces/rights/namespaces/default/gpu_count"), "not inside a namespace"))

	// The adapter's own port is guarded too.
	pod := w.Adapters()[0]
	token, err := w.Token(w.namespace, "default")
	w.must(err)
	for _, path := range []string{lab.MetricsAPI + w.pods("gpu_utilization"), lab.MetricsAPI + "/gpureports/v1", "/metrics"} {
		for _, token := range []string{"", token} {
			client, err := w.Direct(pod, func(config *rest.Config) {
				*config = *rest.AnonymousClientConfig(config)
				config.BearerToken = token
			})
			w.must(err)
			if err := client.Get().RequestURI(path).Do(ctx).Error(); !apierrors.IsForbidden(err) {
				t.Errorf("%s: got %v, want a 403", path, err)
			}
		}
	}
	admin, err := w.Direct(pod)
	w.must(err)
	var code int
	if admin.Get().RequestURI("/debug/pprof/heap").Do(ctx).StatusCode(&code); code != http.StatusNotFound {
		t.Errorf("profiling answers %d, want it off", code)
	}
}
