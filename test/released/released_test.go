// Package released checks that what users stored with a release still opens, whole. Each folder in
// testdata holds one release's files, and never changes. test/e2e renders the values files.
package released

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim/trace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const (
	first  = "testdata/9d4c778/"
	second = "testdata/003ac23/"
)

func releases(t *testing.T) []string {
	t.Helper()
	folders, err := filepath.Glob("testdata/*")
	if err != nil || len(folders) == 0 {
		t.Fatalf("no release is recorded: %v", err)
	}
	return folders
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestConfigFiles(t *testing.T) {
	for _, release := range releases(t) {
		t.Run(filepath.Base(release), func(t *testing.T) { checkConfig(t, release+"/config.yaml") })
	}
}

func checkConfig(t *testing.T, path string) {
	text, err := config.Read(path)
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

// The wanted names are what that release read. A rule whose names depend on the series has none.
func TestRulesFiles(t *testing.T) {
	for path, want := range map[string][]string{
		second + "rules/example.yaml":   {"http_requests_per_second", "broker_messages"},
		second + "rules/every-key.yaml": {"", "sessions", "smooth_backlog", "tokens_total", "unfinished", "queue_length"},
	} {
		file, err := promrules.Parse(path, readFile(t, path))
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, rule := range file.All() {
			names = append(names, rule.OnlyName())
		}
		if !slices.Equal(names, want) || len(file.External) != 1 {
			t.Errorf("%s: got %q with %d external, want %q with one", path, names, len(file.External), want)
		}
	}
}

type traceFigures struct {
	seconds                     int
	mean, peak                  float64
	requests, lowerBoundSeconds int
	inFlight                    bool
}

func figuresOf(read *trace.Trace) traceFigures {
	figures := traceFigures{
		seconds:  len(read.Load),
		mean:     read.Mean(),
		peak:     slices.Max(read.Load),
		requests: len(read.Requests),
		inFlight: read.InFlight,
	}
	for _, isLowerBound := range read.LowerBound {
		if isLowerBound {
			figures.lowerBoundSeconds++
		}
	}
	return figures
}

// The wanted figures are what 003ac23 read.
func TestTraceFiles(t *testing.T) {
	for path, want := range map[string]traceFigures{
		first + "traces/load.csv":     {601, 3.445923, 6, 0, 0, false},
		first + "traces/pods.csv":     {601, 1.548253, 1.9, 0, 300, false},
		first + "traces/requests.csv": {611, 4.828151, 1300, 6, 0, false},

		second + "traces/envoy-array.json": {601, 0.039101, 2, 0, 0, true},
		second + "traces/envoy.jsonl":      {601, 0.039101, 2, 0, 0, true},
		second + "traces/envoy.jsonl.gz":   {601, 0.039101, 2, 0, 0, true},
		second + "traces/grafana.csv":      {601, 1.293927, 1.96, 0, 300, false},
		second + "traces/load.csv":         {601, 3.445923, 6, 0, 0, false},
		second + "traces/nginx.jsonl":      {601, 0.059068, 2, 0, 0, true},
		second + "traces/pods.csv":         {601, 1.548253, 1.9, 0, 300, false},
		second + "traces/range-query.json": {601, 1.219551, 1.94, 0, 300, false},
		second + "traces/requests.csv":     {611, 4.828151, 1300, 6, 0, false},
		second + "traces/seconds.jsonl":    {601, 0.051581, 2, 0, 0, true},
		second + "traces/spreadsheet.csv":  {601, 2.873544, 4.25, 0, 0, false},
		second + "traces/tokens.jsonl":     {601, 3.028286, 380, 7, 0, false},
	} {
		read, err := trace.Read(bytes.NewReader(readFile(t, path)))
		if err != nil {
			t.Errorf("%s: %v", path, err)
			continue
		}
		if diff := cmp.Diff(want, figuresOf(read), cmp.AllowUnexported(want), cmpopts.EquateApprox(0, 1e-6)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
}
