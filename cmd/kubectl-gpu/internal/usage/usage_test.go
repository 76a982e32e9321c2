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
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/recorded"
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

func TestAReportCoversExactlyTheDaysAskedFor(t *testing.T) {
	for days := 1; days <= 62; days++ {
		since := time.Duration(days) * 24 * time.Hour
		r := plan(source{now: time.Now()}, since)
		if r.End().Sub(r.From) != since || r.Points > usage.Instants || r.Step > time.Hour {
			t.Errorf("%dd: got %d steps of %s", days, r.Points, r.Step)
		}
	}
}

// weekWith is a week that has data only for its last two hours, in which an idle pod held a card of each model.
func weekWith(models ...string) *usage.Summary {
	end := time.Unix(1e9, 0)
	summary := usage.NewSummary(usage.Span{From: end.Add(-7 * 24 * time.Hour), To: end})
	for _, model := range models {
		summary.Add(&usage.Part{Pods: []*usage.Pod{{
			PodKey: usage.PodKey{Namespace: "ml", Name: model}, Workload: model, Kind: "Deployment", LLMServer: true,
			Hours: usage.Hours{Held: 2}, HeldByModel: map[string]float64{model: 2},
			Stays: []usage.Stay{{Span: usage.Span{From: end.Add(-2 * time.Hour), To: end}, GPUs: 1}},
		}}})
	}
	return summary
}

func wantWords(t *testing.T, got string, words ...string) {
	t.Helper()
	for _, want := range words {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestACostThatLacksHoursIsMarked(t *testing.T) {
	summary := weekWith("H100", "L4")
	_ = summary.Prices.Set("H100=2.50")
	r := newReport(summary, usage.ByNamespace, oneHour)
	wantWords(t, strings.Join(r.tableRows()[1], " "), "5.00+ 5.00+")
	wantWords(t, strings.Join(r.csvRows()[1], ","), "5,5,true,2")
	wantWords(t, r.figures()[0].Label, "for 2.00 of the 4.00 GPU-hours")
}

func TestWithoutAClusterAnIdlePodMayHaveEnded(t *testing.T) {
	summary := weekWith("L4")
	summary.LacksCluster = true
	wantWords(t, newReport(summary, usage.ByNamespace, oneHour).idleFindings()[0].Message, "unknown whether the pod still runs")
}

func TestTheAdviceOnAServersSize(t *testing.T) {
	for _, c := range []struct {
		neededHours, fullHours float64
		want                   string
	}{
		{2, 0, "if it may shrink to one pod. The mean number of pods was 3, and its load needed 1 "},
		{8, 0, "ran above the usual target"},
		{8, 6, "had too few pods"},
	} {
		summary := weekWith("L4")
		load := &usage.ServerLoad{Ran: 6, Existed: 2, Saturated: c.fullHours, RightSized: recorded.Range{Low: c.neededHours, High: c.neededHours}}
		summary.AddLoad(summary.Servers()[0].Workload, load)
		wantWords(t, newReport(summary, usage.ByNamespace, oneHour).sizeFindings()[0].Message, c.want)
	}
}

func TestACommandOnThePageWrapsOnlyBetweenFlags(t *testing.T) {
	r := newReport(weekWith("L4"), usage.ByNamespace, oneHour)
	r.RightSizes = []usage.RightSize{{KnownHours: 1, Replay: "replay x --since=1h"}}
	path := filepath.Join(t.TempDir(), "usage.html")
	if err := r.writePage(path); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(path)
	wantWords(t, string(page), "<span>replay x</span> <span>--since=1h</span>")
}
