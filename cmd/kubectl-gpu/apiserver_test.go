package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

const (
	chatPath = "/apis/apps/v1/namespaces/ml/deployments/chat"
	hpasPath = "/apis/autoscaling/v2/namespaces/ml/horizontalpodautoscalers"
	podsPath = "/api/v1/namespaces/ml/pods"
)

var reportPath = report.Request{Namespace: "ml"}.Path()

// apiServer stands in for a cluster with the Deployment ml/chat. Its keys are a path, or a method and a path.
// A value is an object, an error of the API, or a function that makes an object from the request.
type apiServer map[string]any

func clusterWithChat(replicas int32) apiServer {
	api := apiServer{
		chatPath:           appsv1.Deployment{},
		podsPath:           corev1.PodList{},
		hpasPath:           autoscalingv2.HorizontalPodAutoscalerList{},
		"POST " + hpasPath: func(r *http.Request) any { body, _ := io.ReadAll(r.Body); return json.RawMessage(body) },
	}
	api[chatPath+"/scale"] = autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Name: "chat"},
		Spec:       autoscalingv1.ScaleSpec{Replicas: replicas},
		Status:     autoscalingv1.ScaleStatus{Replicas: replicas, Selector: "app=chat"},
	}
	return api
}

// reports lets the adapter answer with these values of the Deployment, by metric. A request for pods gets the values' pods.
func (api apiServer) reports(values map[string]report.Value) {
	adapter := report.Adapter{PodCombines: rollup.PodCombines(), Metrics: []report.Metric{
		{Name: gpu.DemandMetric, Unit: gpu.Percent},
		{Name: gpu.UtilizationMetric, Unit: gpu.Percent},
		{Name: "gateway_requests", Object: "Deployment", Combine: gpu.Sum},
	}}
	api[reportPath] = func(r *http.Request) any {
		result := report.Report{Adapter: adapter}
		switch query := r.URL.Query(); query.Get("kind") {
		case "Deployment":
			result.Items = []report.Item{{Kind: "Deployment", Name: "chat", Values: values}}
		case "Pod":
			result.Items = values[query.Get("metric")].Pods
		}
		return result
	}
}

func (api apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, found := api[strings.TrimPrefix(r.Method+" "+r.URL.Path, "GET ")]
	if !found {
		reply = apierrors.NewNotFound(schema.GroupResource{}, r.URL.Path)
	}
	if answer, isFunction := reply.(func(*http.Request) any); isFunction {
		reply = answer(r)
	}
	w.Header().Set("Content-Type", "application/json")
	if refusal, isError := reply.(*apierrors.StatusError); isError {
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		reply = status
	}
	_ = json.NewEncoder(w).Encode(reply)
}

// run returns all that a command prints, and then its error or "exit 0".
func (api apiServer) run(t *testing.T, line string) string {
	t.Setenv("KUBECONFIG", os.DevNull)
	server := httptest.NewServer(api)
	defer server.Close()
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	command := newCommand(streams)
	command.SetArgs(append(strings.Fields(line), "-n", "ml", "--server", server.URL, "--cache-dir", t.TempDir()))
	end := "exit 0"
	if err := command.ExecuteContext(t.Context()); err != nil {
		end = "error: " + err.Error()
	}
	return errOut.String() + out.String() + end
}
