//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	promconfig "github.com/prometheus/common/config"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// startCases are values, each with what the chart must say to refuse them. With nothing to say, it must accept them.
var startCases = []struct{ values, says string }{
	{`{window: 15m, warmup: 0s, shutdownDelay: 0s, logLevel: 4}`, ""},
	{`{window: 1m30s, maxWindow: 90000ms, shutdownDelay: 1m0.5s}`, ""},
	{`{window: 1.1h, maxWindow: 66m}`, ""},
	{`{maxWindow: 23h60m, pollInterval: 1m59.999s}`, ""},
	{`{window: 16m}`, "window (16m) must not be longer than maxWindow (15m)"},
	{`{window: 1m30s1ms, maxWindow: 1.5m}`, "window (1m30s1ms) must not be longer"},
	{`{window: 0m0s}`, "window (0m0s) must be longer than 0s"},
	{`{window: ninety}`, `window is "ninety", which is not a duration`},
	{`{maxWindow: 1d}`, "not a duration"},
	{`{warmup: -1s}`, "not a duration"},
	{`{warmup: 2562048h}`, "too long"},
	{`{maxWindow: 24h1s}`, "longer than 24h"},
	{`{pollInterval: 0.0000001ms}`, "longer than 0s"},
	{`{pollInterval: 1m60s}`, "maxSampleAge (2m) must be longer than pollInterval (1m60s)"},
	{`{forwarding: {timeout: 0s}}`, ""},
	{`{forwarding: {enabled: true, timeout: 0s}}`, "forwarding.timeout (0s)"},

	{`{window: 30m, extraArgs: [--max-window=1m, --max-window=1h]}`, ""},
	{`{extraArgs: [--window, 1h]}`, "--window=1h in extraArgs must not be longer"},
	{`{forwarding: {leaveMetrics: [gpu_demand]}, extraArgs: [--forward-unknown-metrics]}`, ""},

	{`{prometheus: {url: "https://[::1]:9090/a%20b/"}}`, ""},
	{`{prometheus: {url: ""}}`, "set prometheus.url"},
	{`{prometheus: {url: "prometheus:9090"}}`, "http:// or https://"},
	{`{prometheus: {url: "http://:9090"}}`, "http:// or https://"},
	{`{prometheus: {url: "http://host:port"}}`, "http:// or https://"},
	{`{prometheus: {url: "http://host/100%"}}`, "http:// or https://"},

	{`{prometheus: {match: ['a = b', 'c!~"\\d+|x"', 'd=(', 'e=~'], exporterMatch: ['job=~dcgm(-dra)?$']}}`, ""},
	{`{prometheus: {match: [prod]}}`, "not a label matcher"},
	{`{prometheus: {match: [__name__=up]}}`, "not a label matcher"},
	{`{prometheus: {match: ['a="b",c="d"']}}`, "one matcher in each item"},
	{`{prometheus: {exporterMatch: ['job=~*dcgm']}}`, "regular expression"},
	{`{config: {prometheus: {match: ['job!~"(dcgm"']}}}`, "regular expression"},

	{`{prometheus: {headers: {X-Scope-OrgID: a}, tokenSecret: t}, config: {prometheus: {http: {authorization: {credentials: c}}}}}`, ""},
	{`{prometheus: {headers: {authorization: a}}}`, "Use prometheus.tokenSecret"},
	{`{prometheus: {headers: {User-Agent: a}}}`, "reserved"},
	{`{prometheus: {tokenSecret: t}, config: {prometheus: {google: {}}}}`, "Keep one of prometheus.tokenSecret and config.prometheus.google"},
	{`{config: {prometheus: {azure: {}, http: {basic_auth: {username: me}}}}}`, "only one way"},

	{`{enableDialects: ["tke,trtllm-kv-cache", dcgm]}`, ""},
	{`{enableDialects: [mine], config: {dialects: {define: [{name: mine, signals: [{signal: power, series: watts}]}]}}}`, ""},
	{`{enableDialects: [tek]}`, `enableDialects has "tek", which is not a dialect`},
	{`{config: {dialects: {disable: [DCGM]}}}`, ""},
	{`{config: {dialects: {disable: [dgcm]}}}`, "not a dialect"},

	{`{forwarding: {enabled: true, leaveMetrics: [gpu_count, mine]}, config: {signals: [{name: mine, series: s}]}}`, ""},
	{`{forwarding: {enabled: true, leaveMetrics: [qps]}, rules: {custom: [{seriesQuery: qps, metricsQuery: up}]}}`, ""},
	{`{forwarding: {enabled: true, leaveMetrics: [qps]}}`, "not a metric of this adapter"},
	{`{forwarding: {leaveMetrics: [gpu_count]}}`, "needs forwarding.enabled=true"},
}

func TestChartRefusesWhatTheAdapterRefuses(t *testing.T) {
	t.Parallel()
	unchecked := chartWith(t, "templates/checks.yaml", nil)
	for _, c := range startCases {
		t.Run(c.values, func(t *testing.T) {
			objects, err := renderChart(currentChart, c.values)
			if c.says == "" {
				if err != nil {
					t.Fatalf("the chart refuses: %v", err)
				}
				if err := checkWithAdapter(t, objects); err != nil {
					t.Fatalf("only the adapter refuses: %v", err)
				}
				return
			}
			if err := refused(err, c.says); err != nil {
				t.Error(err)
			}
			if checkWithAdapter(t, mustRender(t, unchecked, c.values)) == nil {
				t.Error("the adapter accepts these values")
			}
		})
	}
}

// checkWithAdapter runs the adapter with --check, and with the rendered pod's arguments and files.
func checkWithAdapter(t *testing.T, objects rendering) error {
	t.Helper()
	files := map[string][]byte{
		"config/config.yaml": typed[corev1.Secret](t, objects, "Secret/"+renderedName+"-config").Data["config.yaml"],
		"secrets/t/token":    []byte("token"),
	}
	if key := "ConfigMap/" + renderedName + "-rules"; objects[key] != nil {
		files["rules/config.yaml"] = []byte(typed[corev1.ConfigMap](t, objects, key).Data["config.yaml"])
	}
	dir := t.TempDir()
	for name, contents := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, contents, 0o600); err != nil {
			t.Fatal(err)
		}
	}

	command := exec.CommandContext(ctx, projectRoot+"bin/gpu-metrics-adapter", "--check")
	asInAPod := strings.NewReplacer("/etc/gpu-metrics-adapter", dir, "$$", "$")
	for _, arg := range typed[appsv1.Deployment](t, objects, "Deployment/"+renderedName).Spec.Template.Spec.Containers[0].Args {
		command.Args = append(command.Args, asInAPod.Replace(arg))
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func TestChartKnowsTheAdaptersNames(t *testing.T) {
	want := map[string][]string{"dialects": dialect.Names(dialect.Builtin())}
	catalog, _ := dialect.NewCatalog(dialect.Choices{}) // only a choice can be wrong
	for _, gateway := range catalog.Gateways() {
		want["dialects"] = append(want["dialects"], gateway.Name)
	}
	for _, metric := range gpu.Metrics() {
		want["metrics"] = append(want["metrics"], metric.Name)
	}
	for header := range promconfig.ReservedHeaders {
		want["reservedHeaders"] = append(want["reservedHeaders"], strings.ToLower(header))
	}

	text, err := os.ReadFile(currentChart + "/files/names.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var got map[string][]string
	if err := yaml.Unmarshal(text, &got); err != nil {
		t.Fatal(err)
	}
	for key, names := range want {
		slices.Sort(names)
		if !slices.Equal(got[key], names) {
			t.Errorf("in files/names.yaml, %s must be %v", key, names)
		}
	}
}
