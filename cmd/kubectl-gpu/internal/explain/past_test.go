package explain

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
)

func TestPastIsTold(t *testing.T) {
	now := time.Now()
	reset := history.Change{Time: now, From: 4, To: 1, By: history.Other}
	restore := history.Change{Time: now, From: 1, To: 4, By: history.HPA, ByHPA: true}
	for name, c := range map[string]struct {
		timeline      history.Timeline
		want, wantNot string
	}{
		"a fight":            {history.Timeline{Changes: []history.Change{reset, restore}}, "RespectIgnoreDifferences", "unknown"},
		"no fight":           {history.Timeline{Changes: []history.Change{reset}}, "set by hand", "GitOps"},
		"between scrapes":    {history.Timeline{Spans: []history.Span{{Kind: history.Restored}}}, "spec.replicas", "did not change"},
		"an older adapter":   {history.Timeline{Changes: []history.Change{{From: 1, To: 2}}}, "unknown", "by hand"},
		"before the install": {history.Timeline{Earlier: &history.Earlier{Changes: []history.Change{{From: 1, To: 2}}}}, "kube-state-metrics", "did not change"},
	} {
		var out strings.Builder
		(&Past{Timeline: &c.timeline, Findings: findingsOf(&c.timeline)}).print(&out)
		if got := out.String(); !strings.Contains(got, c.want) || strings.Contains(got, c.wantNot) {
			t.Errorf("%s: want %q and not %q in:\n%s", name, c.want, c.wantNot, got)
		}
	}
}

func TestPeriod(t *testing.T) {
	now := time.Date(2026, 3, 20, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct{ from, until, want string }{
		{"2026-03-01T22:00", "2026-03-02 06:00", "8h0m0s"},
		{"2026-03-19T22:00:00+02:00", "2026-04-01", "4h0m0s"},
		{"2026-03-02", "2026-03-01", "before --until"},
		{"2026-03-01", "2026-03-10", "at most 7d"},
	} {
		var f pastFlags
		if f.from.Set(c.from) != nil || f.until.Set(c.until) != nil {
			t.Fatalf("%+v is refused", c)
		}
		length, _, err := f.period(now)
		got := length.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
