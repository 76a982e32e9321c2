package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestAFloodCostsOnlyItsOwnPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const name, question = "vllm:num_requests_waiting", "team/pods/%s/inference_requests_waiting"
		p, backend := start(t, "", "good", "noisy")
		lines := []string{name + "{+good} 3"}
		for i := range samples.MaxSeriesPerPod + 1 {
			lines = append(lines, fmt.Sprintf("%s{model_name=%d,+noisy} 1 1", name, i))
		}
		flood := fixture.Parse(strings.Join(lines, "\n"), gpu.At(time.Now()))
		backend.ServeSeries(func() []fixture.Series { return flood })

		if got := ask(t.Context(), p, fmt.Sprintf(question, "*")); !strings.Contains(got, "good=3") || strings.Contains(got, "noisy") {
			t.Errorf("got %s, want only the good pod", got)
		}
		if got := ask(t.Context(), p, fmt.Sprintf(question, "noisy")); !strings.Contains(got, gpu.TooManySeries.Cause()) {
			t.Errorf("got %s", got)
		}

		backend.Serve(lines[0] + "\n" + name + "{+noisy} 2")
		backend.Queries("")
		time.Sleep(fixture.Step + time.Second)
		want := []string{name + `{namespace!="team"}[17s]`, name + `{pod!="noisy",namespace="team"}[17s]`}
		if got := backend.Queries(name); !slices.Equal(got, want) {
			t.Errorf("the queries are %v, want %v", got, want)
		}
		for range 11 {
			time.Sleep(time.Minute)
			ask(t.Context(), p, fmt.Sprintf(question, "good"))
		}
		if got := ask(t.Context(), p, fmt.Sprintf(question, "noisy")); !strings.Contains(got, "noisy=2") {
			t.Errorf("after the flood, got %s", got)
		}
	})
}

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
