package docs

import (
	"slices"
	"strings"
	"testing"

	yaml "go.yaml.in/yaml/v3"
)

func writeValues(t *testing.T, p *page) {
	var file yaml.Node
	if err := yaml.Unmarshal([]byte(readFile(t, "deploy/charts/gpu-metrics-adapter/values.yaml")), &file); err != nil {
		t.Fatal(err)
	}
	p.paragraph("## Chart values")
	p.paragraph("Only `prometheus.url` is required. [Install](../install.md) says how to set a value.")
	p.table("Value", "Default", "Meaning")
	writeMapping(t, p, "", file.Content[0])
}

// writeMapping gives each value a row, from the comment above it. A map whose keys have no comments is one value.
func writeMapping(t *testing.T, p *page, prefix string, mapping *yaml.Node) {
	hasComment := func(node *yaml.Node) bool { return node.HeadComment != "" }
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		name := prefix + key.Value
		if value.Kind == yaml.MappingNode && slices.ContainsFunc(value.Content, hasComment) {
			writeMapping(t, p, name+".", value)
			continue
		}
		if !hasComment(key) {
			t.Errorf("the chart value %s has no comment", name)
		}
		meaning := strings.ReplaceAll(strings.TrimPrefix(key.HeadComment, "# "), "\n# ", " ")
		p.row(code(name), code(onOneLine(t, value)), meaning)
	}
}

func onOneLine(t *testing.T, value *yaml.Node) string {
	value.Style |= yaml.FlowStyle
	text, err := yaml.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}
