package trace

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes is counted after decompression. A week of a busy service's requests is a tenth of it.
const maxBytes = 512 << 20

type role int

const (
	timeRole role = iota
	promptRole
	generatedRole
	podRole
	utilizationRole
	loadRole
	roles
)

// headings are compared without case, spaces, punctuation or a unit in brackets.
var headings = [roles][]string{
	timeRole:        {"timestamp", "timestampanon", "time", "datetime", "date", "ts", "t", "seconds"},
	promptRole:      {"contexttokens", "prompttokens", "inputtokens", "requesttokens", "inputlength"},
	generatedRole:   {"generatedtokens", "completiontokens", "outputtokens", "responsetokens", "outputlength"},
	podRole:         {"pod", "podname", "containerip", "container", "instance"},
	utilizationRole: {"utilization", "utilisation", "gpuutilization", "gpuutil", "dutycycle"},
	loadRole:        {"load", "busypods", "demand", "value"},
}

// table holds the cells of the columns that have a role.
type table struct {
	separator rune
	columns   [roles][]string
	lines     []int
}

func (t *table) has(r role) bool { return t.columns[r] != nil }

// readText undoes gzip, the encodings that spreadsheets save in, and old line ends.
func readText(file io.Reader) (string, error) {
	buffered := bufio.NewReader(file)
	file = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(file)
		if err != nil {
			return "", fmt.Errorf("the gzip data is damaged: %w", err)
		}
		file = unzipped
	}
	var text strings.Builder
	decoded := transform.NewReader(file, textunicode.BOMOverride(transform.Nop))
	if n, err := io.Copy(&text, io.LimitReader(decoded, maxBytes+1)); err != nil {
		return "", fmt.Errorf("the file is damaged or cut short: %w", err)
	} else if n > maxBytes {
		return "", errors.New("the file is over the limit of 512 MiB: replay a shorter span")
	}
	if strings.HasPrefix(text.String(), "PK\x03\x04") || strings.ContainsRune(text.String(), 0) {
		return "", errors.New("the file is not text: save it as CSV, in UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.String()), nil
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.ReuseRecord = separator, -1, true, true
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// header maps each role to its column, or -1.
type header struct {
	position  [roles]int
	width     int
	separator rune
}

// readTable takes the first header that names an amount. Only a file without one may have a column for each pod.
func readTable(text string) (*table, error) {
	const searched = 50
	var readAsWide func() (*table, error)
	number, offset := 0, 0
	for line := range strings.Lines(text) {
		number++
		offset += len(line)
		if number > searched {
			break
		}
		for _, separator := range ",;\t| " {
			cells, _ := newReader(line, separator).Read()
			h, err := readHeader(cells, separator)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			rest, headerLine := text[offset:], number
			if h != nil {
				return h.readRows(rest, headerLine)
			}
			if legends := wideHeader(cells, separator); legends != nil && readAsWide == nil {
				readAsWide = func() (*table, error) { return readWide(legends, separator, rest, headerLine) }
			}
		}
	}
	if readAsWide != nil {
		return readAsWide()
	}
	if strings.Contains(text, "\n{") {
		return nil, errors.New("line 1: this is not JSON, but later lines are: remove the lines that are not")
	}
	return nil, fmt.Errorf("line 1: found no header in the first %d lines: name a time column, and either context_tokens and generated_tokens, or pod and utilization, or load, or each pod", searched)
}

// readHeader returns nil for any other row, such as a title.
func readHeader(cells []string, separator rune) (*header, error) {
	h := &header{position: [roles]int{-1, -1, -1, -1, -1, -1}, width: len(cells), separator: separator}
	var clash error
	known := 0
	for i, cell := range cells {
		name := normalHeading(cell)
		r := slices.IndexFunc(headings[:], func(names []string) bool { return slices.Contains(names, name) })
		if r < 0 {
			continue
		}
		if known++; h.position[r] >= 0 {
			clash = fmt.Errorf("columns %q and %q mean the same: merge them, or remove one", cells[h.position[r]], cell)
		}
		h.position[r] = i
	}
	hasAmount := slices.ContainsFunc([]role{promptRole, generatedRole, utilizationRole, loadRole}, func(r role) bool { return h.position[r] >= 0 })
	// With spaces between the cells, a title such as "Load over time" would pass too.
	if h.position[timeRole] < 0 || !hasAmount || separator == ' ' && known < len(cells) {
		return nil, nil
	}
	return h, clash
}

func normalHeading(cell string) string {
	if i := strings.IndexAny(cell, "(["); i > 0 {
		cell = cell[:i]
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, cell)
}

func (h *header) readRows(text string, headerLine int) (*table, error) {
	t := &table{separator: h.separator}
	err := eachRow(text, h.separator, headerLine, func(cells []string, line int) error {
		if h.repeatedIn(cells) {
			return nil
		}
		if len(cells) > h.width {
			return tooManyCells(line, len(cells), h.width, h.separator)
		}
		t.lines = append(t.lines, line)
		for r, i := range h.position {
			if i < 0 {
				continue
			}
			if i >= len(cells) || cells[i] == "" {
				return fmt.Errorf("line %d: column %d (%s) is empty, and missing is not zero: fill it in, or remove the row", line, i+1, headings[r][0])
			}
			t.columns[r] = append(t.columns[r], cells[i])
		}
		return nil
	})
	return t, cmp.Or(err, t.checkNotEmpty(headerLine))
}

// eachRow visits the rows below a header, without their empty cells at the end. It skips blank rows and comments.
func eachRow(text string, separator rune, headerLine int, visit func(cells []string, line int) error) error {
	reader := newReader(text, separator)
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("below line %d: %w", headerLine, err)
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) == 0 || isComment(cells[0]) {
			continue
		}
		line, _ := reader.FieldPos(0)
		if err := visit(cells, headerLine+line); err != nil {
			return err
		}
	}
}

func tooManyCells(line, cells, headings int, separator rune) error {
	return fmt.Errorf("line %d: %d cells under %d headings: quote any cell that holds %q", line, cells, headings, separator)
}

func (t *table) checkNotEmpty(headerLine int) error {
	if t.lines == nil {
		return fmt.Errorf("line %d: no rows follow the header", headerLine)
	}
	return nil
}

// spreadsheetError matches such cells as #N/A and #DIV/0!.
var spreadsheetError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])$`)

// isComment is false for a spreadsheet's error, so that its row is refused and not lost.
func isComment(firstCell string) bool {
	return strings.HasPrefix(firstCell, "#") && !spreadsheetError.MatchString(firstCell)
}

// repeatedIn is true for the header of a second file that was joined on.
func (h *header) repeatedIn(cells []string) bool {
	i := h.position[timeRole]
	return i < len(cells) && isTimeHeading(cells[i])
}

// isTimeHeading is false for 2024-12-31T10:00, whose only letter is a heading too.
func isTimeHeading(cell string) bool {
	cell = strings.TrimSpace(cell)
	return cell != "" && cell[0] > '9' && slices.Contains(headings[timeRole], normalHeading(cell))
}
