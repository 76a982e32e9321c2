package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	logsapi "k8s.io/component-base/logs/api/v1"
)

func check(args ...string) (string, error) {
	logsapi.ReapplyHandling = logsapi.ReapplyHandlingIgnoreUnchanged
	var out strings.Builder
	command := NewCommand()
	command.SetOut(&out)
	command.SetArgs(append(args, "--check"))
	err := command.Execute()
	return out.String(), err
}

func TestBadFlagsAreAllReportedAtOnce(t *testing.T) {
	flags := []string{
		"--prometheus-url=me:hunter2@host", "--window=1h", "--poll-interval=0", "--warmup=-1s", "--secure-port=70000", "--config=missing.yaml",
		"--prometheus-token-file=missing", "--prometheus-header=hunter2", "--prometheus-match=cluster", "--prometheus-verb=PUT",
		"--enable-dialects=tek", "--leave-metrics=gpu_utilization", "--prometheus-client-tls-key-file=command.go", "--max-sample-age=0",
	}
	_, err := check(flags...)
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v, want errors that quote no secret", err)
	}
	for _, flag := range flags {
		if name, _, _ := strings.Cut(flag, "="); !strings.Contains(err.Error(), name) {
			t.Errorf("nothing about %s in:\n%v", name, err)
		}
	}
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCheckOfRulesListsOnlyTheUsersMetrics(t *testing.T) {
	const rule = "[{seriesQuery: qps, metricsQuery: up}]"
	for _, args := range [][]string{
		{"--prometheus-url=http://prometheus:9090", "--rules", fileWith(t, "rules: "+rule), "--config", fileWith(t, "{version: 1, signals: [{name: mine, series: s}]}")},
		{"--values", fileWith(t, "{rules: {custom: "+rule+"}, config: {signals: [{name: mine, series: s}]}}")},
	} {
		out, err := check(args...)
		if err != nil || !strings.HasPrefix(out, "mine\n") || !strings.Contains(out, "qps") || strings.Contains(out, "DCGM") {
			t.Errorf("%s: got %v, and:\n%s", args[0], err, out)
		}
	}
}

func TestCheckListsTheQueries(t *testing.T) {
	out, err := check("--prometheus-url=http://prometheus:9090", `--prometheus-match=cluster=a"b`, "--exporter-match=job=dcgm", "--prometheus-header=Authorization=Bearer x")
	for _, want := range []string{`dcgm: DCGM_FI_DEV_FB_USED{cluster="a\"b",job="dcgm"} x 1.048576e+06`, `tgi: tgi_queue_size{cluster="a\"b"} x 1`} {
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("got %v, and no %s in:\n%s", err, want, out)
		}
	}
}

func TestCheckOfValuesSaysWhenItCheckedNothing(t *testing.T) {
	for _, text := range []string{"", "confg: {signals: []}", "{version: 1, signals: []}", "{apiVersion: v1, kind: ConfigMap}"} {
		var out strings.Builder
		command := &cobra.Command{}
		command.SetErr(&out)
		err := checkValues(command, []string{fileWith(t, text)})
		if err != nil || !strings.Contains(out.String(), "nothing in it was checked") || strings.Contains(out.String(), "are valid") {
			t.Errorf("%q: got %v, and:\n%s", text, err, &out)
		}
	}
}
