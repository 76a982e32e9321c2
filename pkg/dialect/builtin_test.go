package dialect

import (
	"os"
	"strings"
	"testing"
)

func TestEveryDialectIsComplete(t *testing.T) {
	manual, err := os.ReadFile("../../docs/dialects.md")
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, d := range Builtin() {
		if d.Name == "" || seen[d.Name] || len(d.Series) == 0 {
			t.Errorf("dialect %q lacks a name of its own, or its series", d.Name)
		}
		seen[d.Name] = true
		if !strings.Contains(string(manual), "`"+d.Name+"`") {
			t.Errorf("docs/dialects.md does not list %s", d.Name)
		}
		for _, series := range d.Series {
			traits, known := series.Signal.Traits()
			if !known || series.Name == "" {
				t.Errorf("%s: %+v lacks its name or a known signal", d.Name, series)
			}
			identity := len(d.Layout.Engine)
			if traits.Scope.Hardware() {
				identity = len(d.Layout.UUID) + len(d.Layout.Index)
			}
			if identity == 0 {
				t.Errorf("%s has no label that tells the devices of %s apart", d.Name, series.Name)
			}
		}
	}
}
