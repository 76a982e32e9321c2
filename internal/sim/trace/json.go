package trace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// object is one JSON object, and the line that it begins on.
type object struct {
	fields map[string]jsontext.Value
	line   int
}

var beginsLikeJSON = regexp.MustCompile(`^\s*(\{|\[\s*\{)`)

// A request's path or a label may hold any bytes.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// maxValueBytes leaves room for a series with a reading for each second of 31 days.
const maxValueBytes = 128 << 20

// jsonReader is a decoder that knows its line.
type jsonReader struct {
	*jsontext.Decoder
	cursor *cursor
}

func openJSON(file text) (jsonReader, error) {
	c, err := file.open(maxValueBytes)
	if err != nil {
		return jsonReader{}, err
	}
	return jsonReader{jsontext.NewDecoder(c, lenient), c}, nil
}

// nextLine is the line of the next thing that is not space or a comma.
func (r jsonReader) nextLine() int {
	r.PeekKind()
	unread := r.UnreadBuffer()
	space := len(unread) - len(bytes.TrimLeft(unread, " \t\n,"))
	return r.cursor.advance(r.InputOffset() + int64(space))
}

// take reads a bracket, if that comes next.
func (r jsonReader) take(bracket jsontext.Kind) bool {
	if r.PeekKind() != bracket {
		return false
	}
	_, _ = r.ReadToken() // it has just been seen
	return true
}

// eachField calls read for each field of an object, which must read the field's value.
func (r jsonReader) eachField(read func(name string) error) error {
	if !r.take('{') {
		return r.SkipValue()
	}
	for !r.take('}') {
		name, err := r.ReadToken()
		if err != nil {
			return err
		}
		if err := read(name.String()); err != nil {
			return err
		}
	}
	return nil
}

// eachObject takes objects one after another, or in one array.
func eachObject(file text, visit func(object) error) error {
	r, err := openJSON(file)
	if err != nil {
		return err
	}
	r.take('[')
	o := object{fields: map[string]jsontext.Value{}}
	for {
		r.take(']')
		o.line = r.nextLine()
		clear(o.fields)
		err := json.UnmarshalDecode(r.Decoder, &o.fields)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return r.notJSON(err, o.line)
		}
		if err := visit(o); err != nil {
			return err
		}
	}
}

func (r jsonReader) notJSON(err error, line int) error {
	if r.cursor.failure != nil {
		return r.cursor.failure
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d: the JSON that begins here is cut short", line)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line = r.cursor.advance(syntax.ByteOffset)
	}
	return fmt.Errorf("line %d: this is not a JSON object: correct it, or remove the line", line)
}

// textOf gives a number's digits, or a string's text.
func textOf(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	text, _ := jsontext.AppendUnquote(nil, value) // it mends bytes that are not UTF-8
	return string(text)
}
