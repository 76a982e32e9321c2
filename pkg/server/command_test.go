package server

import (
	"strings"
	"testing"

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

func TestCheckListsTheQueries(t *testing.T) {
	out, err := check("--prometheus-url=http://prometheus:9090", `--prometheus-match=cluster=a"b`, "--exporter-match=job=dcgm", "--prometheus-header=Authorization=Bearer x")
	for _, want := range []string{`dcgm: DCGM_FI_DEV_FB_USED{cluster="a\"b",job="dcgm"} x 1.048576e+06`, `tgi: tgi_queue_size{cluster="a\"b"} x 1`} {
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("got %v, and no %s in:\n%s", err, want, out)
		}
	}
}
