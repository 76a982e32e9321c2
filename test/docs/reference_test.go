package docs

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "Write the pages in docs/reference.")

const root = "../.."

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// page is a Markdown page in the making.
type page struct{ strings.Builder }

func (p *page) paragraph(text string) { p.WriteString("\n" + text + "\n") }

func (p *page) table(headings ...string) {
	p.WriteString("\n")
	p.row(headings...)
	p.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	p.WriteString("|\n")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func writeSettings(t *testing.T, p *page) {
	p.paragraph("# Chart values and flags")
	writeValues(t, p)
	writeFlags(t, p)
}

func TestReferenceMatchesTheSource(t *testing.T) {
	for name, write := range map[string]func(*testing.T, *page){
		"settings.md": writeSettings,
		"metrics.md":  writeMetrics,
		"reasons.md":  writeReasons,
	} {
		p := &page{}
		p.WriteString("<!-- Generated from the source by \"make reference\". Do not edit. -->\n")
		write(t, p)
		path := filepath.Join("docs/reference", name)
		if *update {
			if err := os.WriteFile(filepath.Join(root, path), []byte(p.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if readFile(t, path) != p.String() {
			t.Errorf("%s has drifted from the source: run make reference", path)
		}
	}
}
