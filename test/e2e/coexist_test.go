//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
	external "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// standIn plays another adapter. It shares a total among a namespace's pods, as http_requests and under two
// of our own names. Its gpu_utilization is 0.5 for each pod, and its external broker_messages is 25.
func (c cluster) standIn(total *atomic.Int64) http.Handler {
	const externalRoot = "/apis/external.metrics.k8s.io/v1beta1"
	const root = "/apis/custom.metrics.k8s.io/v1beta1"
	reply := func(w http.ResponseWriter, code int, body any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(body)
	}
	mux := http.NewServeMux()
	mux.HandleFunc(root, func(w http.ResponseWriter, _ *http.Request) {
		list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"}, GroupVersion: v1beta1.SchemeGroupVersion.String()}
		for _, metric := range []string{"http_requests", "gpu_temperature", "gpu_sm_activity"} {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: "pods/" + metric, Namespaced: true, Kind: "MetricValueList", Verbs: []string{"get"}})
		}
		reply(w, http.StatusOK, list)
	})
	mux.HandleFunc(root+"/namespaces/{namespace}/pods/*/{metric}", func(w http.ResponseWriter, r *http.Request) {
		pods, err := c.Client.CoreV1().Pods(r.PathValue("namespace")).List(r.Context(), metav1.ListOptions{LabelSelector: r.FormValue("labelSelector")})
		switch metric := r.PathValue("metric"); {
		case metric == "hanging":
			<-r.Context().Done()
		case metric == "busy" || err != nil:
			busy := apierrors.NewTooManyRequests("the other adapter is busy", 30).ErrStatus
			busy.TypeMeta = metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}
			w.Header().Set("Retry-After", "30")
			reply(w, http.StatusTooManyRequests, busy)
		default:
			list := v1beta1.MetricValueList{TypeMeta: metav1.TypeMeta{Kind: "MetricValueList", APIVersion: v1beta1.SchemeGroupVersion.String()}}
			for _, pod := range pods.Items {
				value := resource.NewQuantity(total.Load()/int64(len(pods.Items)), resource.DecimalSI)
				if metric == "gpu_utilization" {
					value = resource.NewMilliQuantity(500, resource.DecimalSI)
				}
				list.Items = append(list.Items, v1beta1.MetricValue{
					DescribedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}, MetricName: metric,
					Timestamp: metav1.Now(), Value: *value,
				})
			}
			reply(w, http.StatusOK, list)
		}
	})
	mux.HandleFunc(externalRoot, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, metav1.APIResourceList{GroupVersion: external.SchemeGroupVersion.String()})
	})
	mux.HandleFunc(externalRoot+"/namespaces/{namespace}/broker_messages", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, external.ExternalMetricValueList{Items: []external.ExternalMetricValue{{Value: resource.MustParse("25")}}})
	})
	return mux
}

// serveOther puts a handler behind the Service default/other-adapter.
func (c cluster) serveOther(handler http.Handler) {
	c.t.Helper()
	c.await(func() error {
		return c.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(ctx).Error()
	})
	c.must(c.ServeOtherService(handler))
}

// otherAdapter registers the stand-in on v1beta1.
func (c cluster) otherAdapter(total *atomic.Int64) {
	c.t.Helper()
	c.serveOther(c.standIn(total))
	ca, err := os.ReadFile(c.Path("ca.crt"))
	c.must(err)
	c.apply("default", fmt.Sprintf(`apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.custom.metrics.k8s.io}
spec:
  group: custom.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: default, name: other-adapter}
  caBundle: %s`, base64.StdEncoding.EncodeToString(ca)))
	c.run("kubectl", "wait", "--for=condition=Available", "apiservice/v1beta1.custom.metrics.k8s.io", "--timeout=3m")
}

func TestBesideAnotherAdapter(t *testing.T) {
	c := own(t, lab.Options{})
	var total atomic.Int64
	total.Store(200)
	c.otherAdapter(&total)
	theirs := c.deploy("theirs", "gpu-workload.yaml", lab.Load{Busy: 1})
	theirs.autoscale("gpu-hpa.yaml", on("http_requests", "100"), hairTrigger(10))
	theirs.await(func() error { return theirs.sized(2) })

	c.must(refused(c.Install(lab.Chart), "belongs to the Service default/other-adapter", "forwarding.enabled=true"))
	c.doctorSays("other-adapter", "gpu_temperature")
	c.must(c.Install(lab.Chart, "--set", "replicas=1,forwarding.enabled=true,forwarding.timeout=2s,forwarding.leaveMetrics={gpu_temperature}"))
	c.doctorSays("also serves gpu_sm_activity")

	// An HPA on our metric proves that the controller has moved to v1beta2, so the other's now go through us.
	c.deploy("ours", "gpu-workload.yaml", lab.Load{}).hold(2)
	total.Store(400)
	theirs.awaitSteady(4, "http_requests", 100)
	theirs.awaitSteady(4, "gpu_temperature", 100) // left with the other adapter
	c.await(func() error {
		return contains(c.run("kubectl", "get", "--raw", lab.MetricsAPI), `"pods/http_requests"`, `"pods/gpu_utilization"`)
	})

	_, err := c.Values(theirs.pods("busy"))
	if _, retry := apierrors.SuggestsClientDelay(err); !apierrors.IsTooManyRequests(err) || retry || !strings.Contains(err.Error(), "the other adapter is busy") {
		t.Errorf("got %#v, want their 429 and message without a time to retry", err)
	}
	if _, err = c.Values(theirs.pods("hanging")); !apierrors.IsTimeout(err) {
		t.Errorf("got %v, want a 504", err)
	}
	if values, err := c.Values(theirs.pods("gpu_sm_activity")); !apierrors.IsNotFound(err) {
		t.Errorf("got %v, %v; a name of ours that has no data must not be forwarded", values, err)
	}

	c.run("helm", "uninstall", lab.Release, "-n", lab.Release)
	total.Store(300)
	theirs.await(func() error { return theirs.sized(3) })
	c.run("kubectl", "delete", "namespace", "ours", "--timeout=3m")
}
