package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// ErrEmpty means that a file has nothing but comments and blank lines.
var ErrEmpty = errors.New("the file is empty")

// Decode fills a struct from a file's text, and refuses any key that the struct lacks.
// The Checker takes the problems that the caller finds in the values.
func Decode[File any](path string, text []byte, into *File) (*Checker, error) {
	root, err := oneDocument(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c := &Checker{file: path, lines: map[string]int{}}
	c.walk(root, reflect.TypeFor[File](), "")
	if err := c.Err(); err != nil {
		return nil, err
	}
	if err := root.Decode(into); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func oneDocument(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, ErrEmpty
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%w (check the indentation, which must be spaces, and the quotes)", err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins: merge it into the first", document.Content[0].Line)
		default:
			root = document.Content[0]
		}
	}
}
