// Package released checks that what users stored with a release still opens, whole. Each folder in
// testdata holds one release's files, and never changes. The chart and its values files are used in test/e2e.
package released

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const first = "testdata/9d4c778/"

func TestConfigFile(t *testing.T) {
	text, err := config.Read(first + "config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	settings, err := config.Parse("config.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	catalog, err := dialect.NewCatalog(settings.Choices)
	if err != nil {
		t.Fatal(err)
	}
	tenant := settings.Auth.HTTP.HTTPHeaders.Headers["X-Scope-OrgID"].Values
	if settings.Params.Encode() != "partial_response=false" || !slices.Equal(tenant, []string{"platform"}) {
		t.Errorf("got the parameters %v and the tenant %v", settings.Params, tenant)
	}

	sources := func(name string) []*dialect.Source {
		metric, known := catalog.Metric(name)
		if !known {
			t.Fatalf("%s is not served", name)
		}
		return catalog.Sources(metric.Signals[0])
	}
	for name, want := range map[string]string{
		gpu.UtilizationMetric:            `DCGM_FI_DEV_GPU_UTIL{cluster="prod",job=~".*dcgm.*"}`,
		"inference_kv_cache_utilization": `trtllm_kv_cache_utilization{cluster="prod"}`,
		"tokens_per_second":              `vllm:generation_tokens_total{cluster="prod"}`,
		"first_token_p95_ms":             `vllm:time_to_first_token_seconds_bucket{cluster="prod"}`,
		"gateway_requests":               `gateway_requests_in_flight{cluster="prod"}`,
	} {
		if !slices.ContainsFunc(sources(name), func(s *dialect.Source) bool { return s.Selector() == want }) {
			t.Errorf("%s is not read from %s", name, want)
		}
	}
	origin, _ := catalog.Sources(gpu.Utilization)[0].Origin(gpu.Labels{"workload_namespace": "team", "workload_pod": "web"})
	if origin.Owner.Name != "web" {
		t.Errorf("the dialect's pod labels give %+v", origin)
	}
	latency, _ := catalog.Metric("first_token_p95_ms")
	gateway := sources("gateway_requests")[0]
	if latency.Quantile != 0.95 || gateway.Scope != gpu.PerDeployment || gateway.Valid.Max != 100000 {
		t.Errorf("got %+v and %+v", latency, gateway)
	}
}

// The wanted figures are what that release read.
func TestTraceFiles(t *testing.T) {
	for name, want := range map[string]struct {
		seconds    int
		mean, peak float64
	}{
		"load.csv":     {601, 3.445923, 6},
		"pods.csv":     {601, 1.548253, 1.9},
		"requests.csv": {611, 4.828151, 1300},
	} {
		text, err := os.ReadFile(first + "traces/" + name)
		if err != nil {
			t.Fatal(err)
		}
		got, err := trace.Read(strings.NewReader(string(text)))
		if err != nil {
			t.Fatal(err)
		}
		if len(got.Load) != want.seconds || math.Abs(got.Mean()-want.mean) > 1e-6 || slices.Max(got.Load) != want.peak {
			t.Errorf("%s: got %d s, a mean of %g and a peak of %g, want %+v", name, len(got.Load), got.Mean(), slices.Max(got.Load), want)
		}
	}
}
