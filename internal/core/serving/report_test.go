package serving_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestReportKeepsToItsNamespace(t *testing.T) {
	s, _ := start(t, twoPods+"\nDCGM_FI_DEV_GPU_UTIL{UUID=c,Hostname=node-1,exported_namespace=secret,exported_pod=secret} 1", "a", "b", "c")
	hidden := fixture.Pod("secret", time.Now())
	hidden.Namespace = "secret"
	s.Cluster.PutPod(hidden)
	s.Cluster.Put(cluster.Namespace, &metav1.ObjectMeta{Name: "secret"})
	for _, kind := range []string{"Pod", "Deployment", "Namespace"} {
		request := report.Request{Namespace: fixture.Namespace, Kind: kind, Metrics: []string{gpu.UtilizationMetric}, Detail: true}
		if kind == "Namespace" {
			request.Name = "secret"
		}
		result, err := s.Report(t.Context(), report.ParseRequest(request.Namespace, request.Params()), &sync.Mutex{})
		text, _ := json.Marshal(result)
		if err != nil || strings.Contains(string(text), "secret") || !strings.Contains(string(text), `"series":"DCGM_FI_DEV_GPU_UTIL","raw":19.5`) || result.Adapter.Sources != nil {
			t.Errorf("%s: %v, %s", kind, err, text)
		}
	}
	if _, err := s.Report(t.Context(), report.Request{Namespace: fixture.Namespace, Kind: "Node"}, &sync.Mutex{}); !apierrors.IsBadRequest(err) {
		t.Errorf("got %v for nodes in a namespace", err)
	}
}

func TestReportCarriesTheDecisions(t *testing.T) {
	s, _ := start(t, "DCGM_FI_DEV_GPU_UTIL{UUID=x,vgpu=0,@a} 80\nDCGM_FI_DEV_GPU_UTIL{UUID=x,vgpu=1,@b} 80", "a", "b")
	for kind, phrases := range map[string][]string{
		"Deployment": {`"value":160`, `"combine":"total"`, `"part":"card","sharing":"copy","presence":"reporting"`, `"ceiling":100`},
		"Node":       {`"value":80`, `"combine":"total"`},
	} {
		result, err := s.Report(t.Context(), report.Request{Kind: kind, Metrics: []string{gpu.UtilizationMetric}, Options: "pods=total", Detail: true}, &sync.Mutex{})
		text, _ := json.Marshal(result)
		for _, phrase := range phrases {
			if err != nil || !strings.Contains(string(text), phrase) {
				t.Errorf("%s: want %s in %s, %v", kind, phrase, text, err)
			}
		}
	}
}
