package docs

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// filesOf reads the Go files below some folders, without the tests.
func filesOf(t *testing.T, folders ...string) []string {
	var files []string
	for _, folder := range folders {
		err := fs.WalkDir(os.DirFS(root), folder, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				files = append(files, readFile(t, path))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func sourceOf(t *testing.T, folders ...string) string {
	return strings.Join(filesOf(t, folders...), "")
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

// wording is what one place in the source says for a reason. A part is empty if it is put together at run time.
type wording struct{ cause, next string }

// wordingsIn finds each place that gives a reason with its cause and next step.
func wordingsIn(t *testing.T, folders ...string) map[string][]wording {
	found := map[string][]wording{}
	for _, text := range filesOf(t, folders...) {
		file, err := parser.ParseFile(token.NewFileSet(), "", text, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if parts := partsOfFinding(node); len(parts) >= 3 {
				reason := capitalized(literal(parts[0]) + nameOf(parts[0]))
				found[reason] = append(found[reason], wording{cause: literal(parts[1]), next: literal(parts[2])})
			}
		}
	}
	return found
}

// partsOfFinding returns the reason, the cause and the next step of a call of Findings.Add, a report.Problem or a pendingCause.
func partsOfFinding(node ast.Node) []ast.Expr {
	switch node := node.(type) {
	case *ast.CallExpr:
		if nameOf(node.Fun) == "Add" && len(node.Args) == 4 {
			return node.Args[1:]
		}
	case *ast.CompositeLit:
		switch nameOf(node.Type) {
		case "pendingCause":
			return node.Elts
		case "Problem":
			return []ast.Expr{field(node, "Reason"), field(node, "Cause"), field(node, "NextStep")}
		}
	}
	return nil
}

func field(of *ast.CompositeLit, name string) ast.Expr {
	for _, element := range of.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok && nameOf(pair.Key) == name {
			return pair.Value
		}
	}
	return nil
}

// nameOf is a name without its package. A reason's constant is named after its value.
func nameOf(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		return expr.Sel.Name
	default:
		return ""
	}
}

// literal is empty for anything but a plain string.
func literal(expr ast.Expr) string {
	quoted, ok := expr.(*ast.BasicLit)
	if !ok {
		return ""
	}
	text, _ := strconv.Unquote(quoted.Value)
	return text
}

func capitalized(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
