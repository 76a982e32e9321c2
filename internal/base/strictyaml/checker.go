// Package strictyaml reads a YAML file that a user wrote. Each problem names its line and a fix.
package strictyaml

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	promconfig "github.com/prometheus/common/config"
	"go.yaml.in/yaml/v3"
)

// Checker walks a document beside the Go type that it must fit. The YAML
// library's own strict mode names Go types, gives no fix, and quotes secrets.
type Checker struct {
	file     string
	lines    map[string]int
	problems []error
	// visited and textBytes count a node again for each alias of it.
	visited, textBytes int
}

const (
	// maxNodes and maxTextBytes stop aliases from expanding a small file without bound.
	maxNodes     = 200_000
	maxTextBytes = 4 << 20
	maxProblems  = 50
)

// Item is the path of a list's element.
func Item(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }

// Line returns where a key is, or 0 if the file lacks it.
func (c *Checker) Line(path string) int { return c.lines[path] }

// Err returns all the problems so far.
func (c *Checker) Err() error { return errors.Join(c.problems...) }

// Has reports whether the file has a key, even one with no value.
func (c *Checker) Has(path string) bool { return c.lines[path] > 0 }

// Fail reports a problem at a key, or at the nearest enclosing one that the file has.
func (c *Checker) Fail(path, format string, args ...any) {
	at := path
	for at != "" && !c.Has(at) {
		at = at[:max(0, strings.LastIndexAny(at, ".["))]
	}
	if len(c.problems) < maxProblems {
		quoted := strconv.Quote(cmp.Or(path, "the file"))
		c.problems = append(c.problems, fmt.Errorf("%s:%d: %s: %s", c.file, max(1, c.lines[at]), quoted[1:len(quoted)-1], fmt.Sprintf(format, args...)))
	}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func (c *Checker) spend(path string) bool {
	if c.visited++; c.visited == maxNodes {
		c.Fail(path, "aliases expand the file to over %d entries", maxNodes)
	}
	return c.visited < maxNodes
}

func (c *Checker) spendText(path string, node *yaml.Node) bool {
	hadRoom := c.textBytes <= maxTextBytes
	c.textBytes += len(node.Value)
	hasRoom := c.textBytes <= maxTextBytes
	if hadRoom && !hasRoom {
		c.Fail(path, "aliases expand the file to over %d MiB of text", maxTextBytes>>20)
	}
	return hasRoom
}

func (c *Checker) walk(node *yaml.Node, t reflect.Type, path string) {
	if node = resolve(node); !c.spend(path) || !c.spendText(path, node) || isNull(node) {
		return
	}
	t = writtenAs(t)
	before := len(c.problems)
	switch fields := fieldsOf(t); {
	case t.Kind() == reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			c.Fail(path, "must be a list: put each item after a dash, or all in [brackets]")
			return
		}
		for i, child := range node.Content {
			c.lines[Item(path, i)] = child.Line
			c.walk(child, t.Elem(), Item(path, i))
		}
	case t.Kind() == reflect.Map, hasKeys(t):
		c.mapping(node, t, fields, path, 0)
		// Prometheus's types check themselves as they decode, in words that quote no value.
		if _, checksItself := reflect.PointerTo(t).MethodByName("UnmarshalYAML"); checksItself && len(c.problems) == before {
			if err := node.Decode(reflect.New(t).Interface()); err != nil {
				c.Fail(path, "%v", err)
			}
		}
	default:
		fraction := t.Kind() == reflect.Int && node.ShortTag() == "!!float" && !strings.HasSuffix(node.Value, ".0")
		if node.Kind != yaml.ScalarNode || fraction || node.Decode(reflect.New(t).Interface()) != nil {
			c.Fail(path, "must be %s", describe(t))
		}
	}
}

func (c *Checker) mapping(node *yaml.Node, t reflect.Type, fields map[string]reflect.Type, path string, merges int) {
	if node = resolve(node); node.Kind != yaml.MappingNode || merges > 10 || !c.spend(path) {
		c.Fail(path, "must be a set of \"key: value\" lines")
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := resolve(pair[0]), pair[1]
		if !c.spendText(path, key) {
			return
		}
		at := strings.TrimPrefix(path+"."+key.Value, ".")
		c.lines[at] = key.Line
		switch {
		case seen[key.Value]:
			c.Fail(at, "appears twice: remove one")
		case key.ShortTag() == "!!merge" && resolve(value).Kind == yaml.SequenceNode:
			for _, merged := range resolve(value).Content {
				c.mapping(merged, t, fields, path, merges+1)
			}
		case key.ShortTag() == "!!merge":
			c.mapping(value, t, fields, path, merges+1)
		case t.Kind() == reflect.Map:
			c.walk(value, t.Elem(), at)
		case fields[key.Value] != nil:
			c.walk(value, fields[key.Value], at)
		case path != "" || !strings.HasPrefix(key.Value, "x-"): // top-level x- keys hold anchors
			c.unknown(path, key, slices.Sorted(maps.Keys(fields)))
		}
		seen[key.Value] = true
	}
}

func (c *Checker) unknown(path string, key *yaml.Node, valid []string) {
	// "{password:secret}", without the space, is one key.
	name, _, _ := strings.Cut(key.Value, ":")
	at := strings.TrimPrefix(path+"."+name, ".")
	c.lines[at] = key.Line
	c.Fail(at, "unknown key: %s", Suggest(name, valid))
}

// writtenAs returns the type whose shape a value has in the file.
func writtenAs(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[promconfig.Headers]() {
		return t.Field(0).Type // it is just an inline map
	}
	return t
}

// hasKeys is false for a struct that is written as text, such as a URL.
func hasKeys(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && (len(fieldsOf(t)) > 0 || t.NumField() == 0)
}

// fieldsOf maps a struct's YAML keys to their types.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct {
		return fields
	}
	for field := range t.Fields() {
		switch name, flags, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case flags == "inline":
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Float64:
		return "a number such as 0.95, without quotes or a unit"
	case reflect.String:
		return "text: put it in quotes"
	default:
		return "a valid " + t.Name()
	}
}
