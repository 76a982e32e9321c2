package config

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/strictyaml"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
)

var update = flag.Bool("update", false, "Write the definitions of config and rule in the chart's schema.")

// With these two definitions, which end the schema, "helm lint" and "helm upgrade" refuse a misspelt key.
func TestTheChartsSchemaHasTheKeysOfTheFiles(t *testing.T) {
	const (
		path  = "../../deploy/charts/gpu-metrics-adapter/values.schema.json"
		start = "\n    \"config\": {"
	)
	config := strictyaml.Schema[file]()
	config["type"] = "object"
	config["patternProperties"] = map[string]any{"^x-": true}
	definitions, err := json.MarshalIndent(map[string]any{"config": config, "rule": strictyaml.Schema[promrules.Spec]()}, "  ", "  ")
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	got := string(text)
	want := got[:strings.LastIndex(got, start)] + strings.TrimPrefix(string(definitions), "{") + "\n}\n"
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if got != want {
		t.Error("the chart's schema is out of date: run make reference")
	}
}
