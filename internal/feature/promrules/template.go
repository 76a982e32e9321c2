package promrules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
)

// boundedTemplate is a template of a rules file. Go's templates can loop, call themselves and
// double a text again and again, so each run has a budget that follows the size of its input.
type boundedTemplate struct {
	compiled *template.Template
	size     int
	// buildsText is set if it may call one of the textFuncs.
	buildsText bool
}

const (
	// A run may spend baseBudget bytes, and budgetPerByte more for each byte of the template and its fields.
	baseBudget    = 64 << 10
	budgetPerByte = 64
	// widestVerb is the most that fmt pads a value to.
	widestVerb = 10_000_000
)

var (
	errOverBudget = errors.New("the template loops too often or writes too much: shorten its range, recursion or printf")
	textFuncs     = regexp.MustCompile(`print|html|js|urlquery`)
	verbWidth     = regexp.MustCompile(`%[^a-zA-Z%]*`)
	number        = regexp.MustCompile(`[0-9]+`)
)

func parseTemplate(text string) (*boundedTemplate, error) {
	compiled, err := template.New("").Delims("<<", ">>").Parse(text)
	if err != nil {
		return nil, err
	}
	for _, defined := range compiled.Templates() {
		markTurn(defined.Root)
		markLoops(defined.Root)
	}
	return &boundedTemplate{compiled: compiled, size: len(text), buildsText: textFuncs.MatchString(text)}, nil
}

// turnMark is told from other text by its address, and is left out of the output.
var turnMark = []byte{0}

// markTurn makes a body write turnMark each time it begins, so that the budget sees even a loop that writes nothing.
func markTurn(body *parse.ListNode) {
	body.Nodes = slices.Insert(body.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText, Text: turnMark}))
}

func markLoops(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			branch = &node.BranchNode
			markTurn(node.List)
		default:
			continue
		}
		markLoops(branch.List)
		markLoops(branch.ElseList)
	}
}

// render runs the template. fieldBytes is about the size of the fields.
func (t *boundedTemplate) render(fields any, fieldBytes int) (string, error) {
	b := &budget{left: baseBudget + budgetPerByte*(t.size+fieldBytes), turnCost: t.size}
	compiled := t.compiled
	if t.buildsText {
		compiled = template.Must(compiled.Clone()).Funcs(b.funcs())
	}
	if err := compiled.Execute(b, fields); err != nil {
		return "", err
	}
	return b.text.String(), nil
}

// budget takes the output of one run.
type budget struct {
	text strings.Builder
	left int
	// turnCost is the size of the template, since one turn may run all of it.
	turnCost int
}

func (b *budget) spend(bytes int) error {
	b.left -= bytes
	if b.left < 0 {
		return errOverBudget
	}
	return nil
}

func (b *budget) Write(p []byte) (int, error) {
	if len(p) == 1 && &p[0] == &turnMark[0] {
		return 1, b.spend(b.turnCost)
	}
	if err := b.spend(len(p)); err != nil {
		return 0, err
	}
	return b.text.Write(p)
}

// funcs replaces the built-in functions that make text with ones that pay for it first.
func (b *budget) funcs() template.FuncMap {
	paid := func(build func(...any) string) func(...any) (string, error) {
		return func(args ...any) (string, error) {
			if err := b.pay(args, 1); err != nil {
				return "", err
			}
			return build(args...), nil
		}
	}
	return template.FuncMap{
		"print":    paid(fmt.Sprint),
		"println":  paid(fmt.Sprintln),
		"html":     paid(template.HTMLEscaper),
		"js":       paid(template.JSEscaper),
		"urlquery": paid(template.URLQueryEscaper),
		"printf":   b.printf,
	}
}

func (b *budget) pay(args []any, times int) error {
	for _, arg := range args {
		if err := b.spend(times * len(fmt.Sprint(arg))); err != nil {
			return err
		}
	}
	return nil
}

func (b *budget) printf(format string, args ...any) (string, error) {
	// A verb such as %[1]s can print an argument once more.
	times := 1 + strings.Count(format, "]")
	if err := b.pay(args, times); err != nil {
		return "", err
	}
	if err := b.spend(len(format) + paddingOf(format)); err != nil {
		return "", err
	}
	return fmt.Sprintf(format, args...), nil
}

// paddingOf is the most that a format's widths, such as the 9 of %9s, add to its text.
func paddingOf(format string) (bytes int) {
	for _, verb := range verbWidth.FindAllString(format, -1) {
		bytes += strings.Count(verb, "*") * widestVerb
		for _, digits := range number.FindAllString(verb, -1) {
			width, _ := strconv.Atoi(digits) // too many digits give the largest int
			bytes += min(width, widestVerb)
		}
	}
	return bytes
}
