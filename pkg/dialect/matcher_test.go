package dialect

import (
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func TestParseMatcher(t *testing.T) {
	for text, want := range map[string]string{
		"cluster=prod":           `cluster="prod"`,
		` job =~ "dcgm.*" `:      `job=~"dcgm.*"`,
		`a!=`:                    `a!=""`,
		`a=x"} or up{b="`:        `a="x\"} or up{b=\""`,
		"a=back\\slash\nnewline": `a="back\\slash\nnewline"`,
		"cluster":                "",
		"a-b=c":                  "",
		"__name__=up":            "",
		`a="b",c="d"`:            "",
		"a=~(":                   "",
	} {
		if m, err := ParseMatcher(text); (err != nil) != (want == "") || err == nil && m.String() != want {
			t.Errorf("%q gives %s, %v; want %s", text, m, err, want)
		}
	}
}

func FuzzMatcher(f *testing.F) {
	f.Add(`a=x"} or up{b="`)
	f.Add("a!~\"\\xff\"")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := ParseMatcher(text); err == nil {
			if value, err := strconv.Unquote(strings.TrimPrefix(m.String(), m.Label+string(m.Op))); err != nil || value != m.Value {
				t.Errorf("%s is not one quoted value", m)
			}
		}
	})
}

func TestEveryRowIsServed(t *testing.T) {
	served := map[gpu.Signal]bool{}
	for _, metric := range gpu.Metrics() {
		for _, signal := range metric.Signals {
			served[signal] = true
		}
	}
	for _, d := range Builtin() {
		for _, series := range d.Series {
			if !served[series.Signal] || !ValidName(series.Name) {
				t.Errorf("%s: %+v feeds no metric, or has a bad name", d.Name, series)
			}
		}
	}
}
