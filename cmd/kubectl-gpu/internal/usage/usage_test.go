package usage

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/usage"
)

var oneHour = usage.Request{From: time.Unix(0, 0), Step: time.Hour, Points: 1}

func newOptions() *options {
	e := &env.Env{IOStreams: genericiooptions.NewTestIOStreamsDiscard(), Flags: genericclioptions.NewConfigFlags(false)}
	o := &options{Env: e, since: env.Since(time.Hour), backendFlags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	o.backend.AddTo(o.backendFlags)
	return o
}

// oldAdapter answers as the first release did, with one LLM server.
func oldAdapter(namespace string) source {
	return source{measure: func(_ context.Context, r usage.Request) (*usage.Part, error) {
		stay := usage.Stay{Span: usage.Span{From: r.From, To: r.End()}, GPUs: 1}
		pod := &usage.Pod{PodKey: usage.PodKey{Namespace: namespace}, Hours: usage.Hours{Held: 1}, Stays: []usage.Stay{stay}, LLMServer: true}
		return &usage.Part{Pods: []*usage.Pod{pod}}, nil
	}}
}

func TestAnOldAdapterGivesWhatItCan(t *testing.T) {
	o, from := newOptions(), oldAdapter("ml")
	summary, err := o.read(t.Context(), from, oneHour)
	if err != nil {
		t.Fatal(err)
	}
	unread, _ := o.readServers(t.Context(), from, summary)
	_ = summary.Prices.Set("2.50")
	if _, total := summary.Rows(usage.ByNode); *total.Cost != 2.5 || !total.UsedIsBound || len(unread) != 1 {
		t.Errorf("got %+v, and the unread servers %v", total, unread)
	}
	_ = o.prices.Set("H100=2.50")
	if _, err := o.read(t.Context(), from, oneHour); err == nil || !strings.Contains(err.Error(), "too old") {
		t.Errorf("prices by model: got %v", err)
	}
}

func TestNamesStayText(t *testing.T) {
	summary, err := newOptions().read(t.Context(), oldAdapter("=1<script>"), oneHour)
	if err != nil {
		t.Fatal(err)
	}
	r := newReport(summary, usage.ByNamespace, oneHour)
	path := filepath.Join(t.TempDir(), "usage.html")
	if err := r.writePage(path); err != nil {
		t.Fatal(err)
	}
	if page, _ := os.ReadFile(path); bytes.Contains(page, []byte("<script")) || !bytes.Contains(page, []byte("=1&lt;script&gt;")) {
		t.Errorf("got the page %s", page)
	}
	var csv strings.Builder
	if err := show.CSV(&csv, r.csvRows()); err != nil || !strings.Contains(csv.String(), "\n'=1") {
		t.Errorf("got %s and %v", &csv, err)
	}
}

func TestTheReplayCommandIsSafeToPassOn(t *testing.T) {
	o := newOptions()
	err := o.backendFlags.Parse([]string{"--prometheus-url=http://me:secret@localhost/p?key=secret", "--prometheus-header=X-Key=secret", "--prometheus-match=cluster=a"})
	if err != nil {
		t.Fatal(err)
	}
	got := o.replayCommand(usage.RightSize{Namespace: "ml", Workload: "$(id)", Kind: "Deployment", Price: 2.5})
	const want = "kubectl gpu replay 'deployment/$(id)' --namespace=ml --since=1h --price=2.5 --prometheus-header=X-Key=VALUE --prometheus-match=cluster=a --prometheus-url=http://localhost/p"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
