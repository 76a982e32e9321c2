//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

func TestGeneratedHPAsScale(t *testing.T) {
	t.Parallel()
	for profile, test := range map[string]struct {
		load lab.Load
		want int32
	}{
		"inference": {load: lab.Load{Busy: 0.9}, want: 2},
		"training":  {load: lab.Load{Busy: 0.9}, want: 2},
		// A priority of a million makes the target 50, where 80 would leave it alone.
		"mixed": {load: lab.Load{Busy: 0.7}, want: 2},
	} {
		t.Run(profile, func(t *testing.T) {
			w := shared(t).deploy("auto-"+profile, "gpu-workload.yaml", test.load)
			if profile == "mixed" {
				w.kubectl("create", "priorityclass", "urgent", "--value=1000000")
				w.kubectl("patch", "deployment", name, "-p", `{"spec":{"template":{"spec":{"priorityClassName":"urgent"}}}}`)
			}
			line := fmt.Sprintf("autoscale deployment/%s -n %s --profile=%s", name, w.namespace, profile)
			w.pluginSays(line+" --window=20m", "over the adapter's limit of 2m")
			w.pluginSays(line+" --keda", "KEDA is not installed")
			w.pluginSays(line, "horizontalpodautoscaler.autoscaling/gpu-workload created")
			w.pluginSays(line, "gpu-workload unchanged")
			w.pluginSays(line+" --max=9", "add --overwrite")
			w.pluginSays(line+" --max=9 --overwrite", "gpu-workload configured")
			w.must(contains(w.kubectl("get", "hpa", name, "-o", "yaml"), "maxReplicas: 9"))
			w.pluginSays(line+" --keda", "already scales")
			w.await(func() error { return w.sized(test.want) })
		})
	}
}

// The image does not say what it is, so only its series show the LLM server.
func TestAutoscaleSeesAnLLMServer(t *testing.T) {
	w := shared(t).deploy("auto-llm", "gpu-workload.yaml", lab.Load{Busy: 1.9, Batch: 16})
	w.awaitValues(1, "inference_requests_running")
	line := fmt.Sprintf("autoscale deployment/%s -n %s --max=3", name, w.namespace)
	w.pluginSays(line+" --dry-run=client -o yaml", "name: gpu_demand")
	w.pluginSays(line, "created")
	w.await(func() error { return w.sized(3) })
	w.pluginSays(line, "keeps its behavior", "unchanged")
	w.pluginSays(line+" --ttft=2s --overwrite", "configured")
	w.pluginSays(line+" --ttft=2s", "unchanged")
	reports := "/apis/custom.metrics.k8s.io/v1beta2/namespaces/" + w.namespace + "/gpureports/"
	w.must(contains(w.kubectl("get", "--raw", reports+"load?workload=Deployment/"+name), `"busyPods":[`))
	w.await(func() error {
		return contains(w.kubectl("get", "--raw", reports+"v1?kind=Pod&metric=gpu_demand"), `"requestSeconds":`)
	})
}

// kedaReader creates the account that a command writes with --keda. It returns a way to read as that account, and the path that KEDA would read.
func (w *workload) kedaReader(autoscale ...string) (get func(path string) (string, error), path string) {
	w.t.Helper()
	command := slices.Concat([]string{"gpu"}, autoscale, []string{"--keda", "--dry-run=client", "-o", "json"})
	var list struct{ Items []json.RawMessage }
	w.must(json.Unmarshal([]byte(w.run("kubectl", command...)), &list))
	for _, object := range list.Items[:4] {
		w.apply(w.namespace, string(object))
	}
	var scaled struct {
		Spec struct {
			Triggers []struct{ Metadata struct{ URL string } }
		}
	}
	w.must(json.Unmarshal(list.Items[5], &scaled))
	path = strings.TrimPrefix(scaled.Spec.Triggers[0].Metadata.URL, "https://kubernetes.default.svc")
	get = func(path string) (string, error) {
		secret, err := w.Client.CoreV1().Secrets(w.namespace).Get(ctx, w.deployment+"-gpu-metrics", metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		client, err := kubernetes.NewForConfig(&rest.Config{
			Host: w.Config.Host, BearerToken: string(secret.Data["token"]), TLSClientConfig: rest.TLSClientConfig{CAData: secret.Data["ca.crt"]},
		})
		if err != nil {
			return "", err
		}
		reply, err := client.RESTClient().Get().RequestURI(path).DoRaw(ctx)
		return string(reply), err
	}
	return get, path
}

// KEDA itself does not run here. Its account must be able to read the one value, and nothing else.
func TestScaledObjectCredentials(t *testing.T) {
	w := shared(t).deploy("keda", "gpu-workload.yaml", lab.Load{Busy: 0.5})
	get, path := w.kedaReader("autoscale", "deployment/"+name, "-n", w.namespace)
	w.await(func() error {
		reply, err := get(path)
		return errors.Join(err, contains(reply, `"value":"50"`))
	})
	reply, _ := get(strings.Replace(path, name, "other", 1))
	w.must(contains(reply, "Forbidden"))
	w.pluginSays("autoscale deployment/gpu-workload -n keda --keda --metric=gateway_requests --target=10 --min=0 --activation=2 --dry-run=client -o yaml",
		"minReplicaCount: 0", `activationTargetValue: "2"`, "deployments.apps/gpu-workload/gateway_requests")
}

func TestKro(t *testing.T) {
	labels := map[string]string{"cloud.google.com/gke-accelerator": "nvidia-l4", "cloud.google.com/gke-spot": "true"}
	w := shared(t).deploy("kro", "", lab.Load{Busy: 0.9}, lab.Node{GPUs: 2, Labels: labels})
	const definition = "deploy/kro/gpu-service.yaml"
	w.apply(w.namespace, w.run("kro", definition))
	w.awaitCondition("condition=Established", "crd/gpuservices.kro.run")
	w.kubectl("apply", "-f", "deploy/kro/example.yaml")
	expand := func() string {
		w.must(os.WriteFile(w.Path("instance.json"), []byte(w.kubectl("get", "gpuservices.kro.run", name, "-o", "json")), 0o600))
		return w.run("kro", definition, w.Path("instance.json"))
	}
	w.apply(w.namespace, expand())
	w.kubectl("get", "service,poddisruptionbudget", name)
	w.awaitSteady(2, "gpu_utilization", 45)

	w.kubectl("patch", "gpuservices.kro.run", name, "--type=merge", "-p", `{"spec":{"profile":"llm","spot":false,"gpuCount":2}}`)
	expanded := expand()
	if w.must(contains(expanded, "gpu_demand", `"nvidia.com/gpu":"2"`)); strings.Contains(expanded, "gke-spot") {
		t.Error("it still asks for a Spot node")
	}
}
