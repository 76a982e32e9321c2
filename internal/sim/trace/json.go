package trace

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// object is one JSON object, and the line that it begins on.
type object struct {
	fields map[string]jsontext.Value
	line   int
}

var beginsLikeJSON = regexp.MustCompile(`^\s*(\{|\[\s*\{)`)

// readJSON takes objects one after another, or in one array.
func readJSON(text string) (*Trace, error) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), lenient)
	if decoder.PeekKind() == '[' {
		_, _ = decoder.ReadToken() // it has just been seen
	}
	lines := lineCounter{text: text}
	log := &accessLog{}
	for count := 0; ; count++ {
		line := lines.at(decoder.InputOffset())
		if decoder.PeekKind() == ']' {
			_, _ = decoder.ReadToken()
			line = lines.at(decoder.InputOffset())
		}
		o := object{line: line}
		err := json.UnmarshalDecode(decoder, &o.fields)
		switch {
		case errors.Is(err, io.EOF):
			return log.trace()
		case err != nil:
			return nil, notJSON(err, line, lines)
		case count == 0 && o.fields["status"] != nil && (o.fields["data"] != nil || o.fields["error"] != nil):
			if strings.TrimSpace(text[decoder.InputOffset():]) != "" {
				return nil, fmt.Errorf("line %d: more follows the reply: give one reply of Prometheus", lines.at(decoder.InputOffset()))
			}
			return readRangeReply(o, text)
		}
		if err := log.add(o); err != nil {
			return nil, err
		}
	}
}

// A request's path or a label may hold any bytes.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func notJSON(err error, line int, lines lineCounter) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d: the JSON that begins here is cut short", line)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line = lines.at(syntax.ByteOffset)
	}
	return fmt.Errorf("line %d: this is not a JSON object: correct it, or remove the line", line)
}

// lineCounter turns offsets, which must not go back, into line numbers.
type lineCounter struct {
	text           string
	offset, breaks int
}

// at gives the line of the next thing that is not space or a comma.
func (c *lineCounter) at(offset int64) int {
	next := len(c.text) - len(strings.TrimLeft(c.text[offset:], " \t\n,"))
	if next > c.offset {
		c.breaks += strings.Count(c.text[c.offset:next], "\n")
		c.offset = next
	}
	return c.breaks + 1
}

// textOf gives a number's digits, or a string's text.
func textOf(value jsontext.Value) string {
	var text string
	if value.Kind() == '"' && json.Unmarshal(value, &text, lenient) == nil {
		return text
	}
	return string(value)
}
