package docs

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

func writeReasons(t *testing.T, p *page) {
	p.paragraph("# Reasons: why it does not scale")
	p.paragraph("Start with one of these commands. The first looks at one HPA, and the second at the whole cluster.")
	p.paragraph("```sh\nkubectl gpu explain hpa/gpu-hpa -n demo\nkubectl gpu doctor\n```")
	p.paragraph("Each finding has a reason, which is one word that `-o yaml` shows. This page lists every reason by symptom. " +
		"The finding itself can be more exact, because it looks at your cluster. " +
		"To learn why something happened earlier, use [`explain --since`](../plugin.md#why-did-it-scale-last-night).")

	wordings := wordingsIn(t, "cmd", "internal", "pkg")
	for _, s := range symptoms(t) {
		p.paragraph("## " + s.title)
		if s.intro != "" {
			p.paragraph(s.intro)
		}
		p.table("Reason", "What it means", "What to do")
		for _, e := range s.entries {
			inSource := sharedWording(wordings[e.reason])
			cause := cmp.Or(e.cause, inSource.cause)
			next := cmp.Or(e.next, inSource.next)
			if cause == "" || next == "" {
				t.Errorf("the source has no single wording for %s, so its entry in symptoms_test.go needs a cause and a next step", e.reason)
			}
			p.row(code(e.reason), sentence(cause), sentence(next))
		}
	}
}

// sharedWording keeps the parts that are the same in every place.
func sharedWording(places []wording) wording {
	if len(places) == 0 {
		return wording{}
	}
	shared := places[0]
	for _, place := range places {
		if place.cause != shared.cause {
			shared.cause = ""
		}
		if place.next != shared.next {
			shared.next = ""
		}
	}
	return shared
}

// templateField is a field of a rule's template, which Markdown would take for HTML.
var templateField = regexp.MustCompile(`<<[.\w]+>>`)

func sentence(clause string) string {
	clause = templateField.ReplaceAllStringFunc(clause, code)
	return strings.TrimSuffix(capitalized(clause), ".") + "."
}

// advised is a gpu.Reason or a querier.Fault.
type advised interface {
	~string
	Cause() string
	NextStep() string
}

func entriesOf[Reason advised](names []string) []entry {
	var entries []entry
	for _, name := range names {
		entries = append(entries, entry{reason: name, cause: Reason(name).Cause(), next: Reason(name).NextStep()})
	}
	return entries
}

func podReasons(t *testing.T) []entry {
	return entriesOf[gpu.Reason](namesIn(t, sourceOf(t, "pkg/gpu"), `Reason = "(\w+)"`))
}

func backendFaults(t *testing.T) []entry {
	return entriesOf[querier.Fault](namesIn(t, sourceOf(t, "pkg/querier"), `Fault = "(\w+)"`))
}

func TestEveryReasonIsListedOnce(t *testing.T) {
	source := sourceOf(t, "cmd", "internal", "pkg")
	listed := map[string]bool{}
	for _, s := range symptoms(t) {
		for _, e := range s.entries {
			if listed[e.reason] {
				t.Errorf("%s is listed twice", e.reason)
			}
			if !strings.Contains(source, `"`+e.reason+`"`) {
				t.Errorf("%s is listed, but the source has no such reason", e.reason)
			}
			listed[e.reason] = true
		}
	}

	withConstants := sourceOf(t, "cmd/kubectl-gpu/internal/explain", "internal/feature", "internal/wire", "internal/base/hpa", "pkg/report")
	reasons := slices.Concat(
		namesIn(t, source, `Add\((?:show\.Problem|show\.Warning|show\.Note|severity), "(\w+)"`),
		namesIn(t, source, `Reason: +"(\w+)"`),
		namesIn(t, source, `pendingCause\{"(\w+)"`),
		namesIn(t, source, `SpanKind = "(\w+)"`),
		namesIn(t, withConstants, `(?m)^(?:\t|const )\w+ += "([A-Z]\w+)"$`),
	)
	for _, reason := range reasons {
		if !listed[reason] {
			t.Errorf("the reason %s has no entry in symptoms_test.go", reason)
		}
	}
}
