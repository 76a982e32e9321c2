package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestAReportOfManyPagesIsOneDocument(t *testing.T) {
	var pods []string
	for i := range 401 {
		pods = append(pods, fmt.Sprint("web-", i))
	}
	p, _ := start(t, "DCGM_FI_DEV_GPU_UTIL{UUID=a,@web-0} 50", pods...)
	request := report.Request{Namespace: fixture.Namespace, Kind: "Pod", Metrics: []string{gpu.UtilizationMetric}, Options: "pods=sum"}
	get := func(ctx context.Context) (result report.Report, err error) {
		reply := httptest.NewRecorder()
		if err := p.streamReport(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), request); err != nil {
			return result, err
		}
		return result, json.Unmarshal(reply.Body.Bytes(), &result)
	}

	result, err := get(t.Context())
	if err != nil || len(result.Items) != len(pods) {
		t.Errorf("got %d items and %v, want %d", len(result.Items), err, len(pods))
	}
	if len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "pods has no effect") {
		t.Errorf("the warnings are %q", result.Warnings)
	}

	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := get(gone); err == nil {
		t.Error("an abandoned report passes for a whole one")
	}
	if got := ask(gone, p, "team/pods/*/gpu_utilization"); !strings.Contains(got, "the request ended") {
		t.Errorf("an abandoned request got %s", got)
	}

	p.reports.underWay.Store(maxReports)
	if _, err := get(t.Context()); !apierrors.IsTooManyRequests(err) {
		t.Errorf("one report too many got %v", err)
	}
}
