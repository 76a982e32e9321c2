package docs

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// sourceOf joins the Go files below some folders, without the tests.
func sourceOf(t *testing.T, folders ...string) string {
	var source strings.Builder
	for _, folder := range folders {
		err := fs.WalkDir(os.DirFS(root), folder, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				source.WriteString(readFile(t, path))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return source.String()
}

// namesIn returns what the first group of a pattern matches.
func namesIn(t *testing.T, source, pattern string) []string {
	var names []string
	for _, parts := range regexp.MustCompile(pattern).FindAllStringSubmatch(source, -1) {
		names = append(names, parts[1])
	}
	if names == nil {
		t.Fatalf("nothing in the source matches %s", pattern)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// advised is a gpu.Reason or a querier.Fault.
type advised interface {
	~string
	Cause() string
	NextStep() string
}

func writeAdvice[Reason advised](t *testing.T, p *page, names []string) {
	sentence := func(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] + "." }
	p.table("Reason", "What it means", "What to do")
	for _, name := range names {
		reason := Reason(name)
		if reason.Cause() == "" || reason.NextStep() == "" {
			t.Fatalf("the reason %s has no advice", name)
		}
		p.row(code(name), sentence(reason.Cause()), sentence(reason.NextStep()))
	}
}

func writeReasons(t *testing.T, p *page) {
	p.paragraph("# Reasons")
	p.paragraph("When the adapter serves no value, it gives one of these reasons. Its message can be more exact than this page, because it looks at your cluster. [Troubleshooting](../troubleshooting.md) has the reasons that concern an HPA, a rule or the installation.")
	p.paragraph("## A pod or a workload has no value")
	p.paragraph(`"It" is that pod or workload.`)
	writeAdvice[gpu.Reason](t, p, namesIn(t, sourceOf(t, "pkg/gpu"), `Reason = "(\w+)"`))
	p.paragraph("## Prometheus cannot be read")
	p.paragraph("The adapter's log has the address and the whole error.")
	writeAdvice[querier.Fault](t, p, namesIn(t, sourceOf(t, "pkg/querier"), `Fault = "(\w+)"`))
}

// The other reasons are plain words in the source, and their entries are written by hand.
func TestEveryReasonHasAnEntry(t *testing.T) {
	source := sourceOf(t, "cmd", "internal", "pkg")
	reasons := slices.Concat(
		namesIn(t, source, `Add\((?:show\.Problem|show\.Warning|show\.Note|severity), "(\w+)"`),
		namesIn(t, source, `Reason: +"(\w+)"`),
		namesIn(t, sourceOf(t, "cmd/kubectl-gpu/internal/explain"), `(?m)^const \w+ = "([A-Z]\w+)"$`),
		namesIn(t, source, `pendingCause\{"(\w+)"`),
		namesIn(t, sourceOf(t, "internal/feature/promrules", "internal/feature/forecast", "internal/feature/hpalog", "internal/base/hpa", "pkg/report"), `(?m)^(?:\t|const )\w+ += "([A-Z]\w+)"$`),
	)
	var manual string
	for _, name := range []string{"reference/reasons", "troubleshooting", "forecast", "history", "migration"} {
		manual += readFile(t, "docs/"+name+".md")
	}
	for _, reason := range reasons {
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + reason + "`").MatchString(manual) {
			t.Errorf("the reason %s has no row in docs/troubleshooting.md", reason)
		}
	}
}
