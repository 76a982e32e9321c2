package trace

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// searchedLines is how far down the header may be.
	searchedLines = 50
	maxRowBytes   = 16 << 20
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

func newReader(text io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(text)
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

// body is the part of a CSV file below its header.
type body struct {
	text
	separator  rune
	headerLine int
}

// readCSV takes the first header that names an amount. Only a file without one may have a column for each pod.
func readCSV(file text, head string) (*Trace, error) {
	var panel *wide
	number := 0
	for line := range strings.Lines(head) {
		number++
		if number > searchedLines || len(line) >= maxRowBytes {
			break
		}
		for _, separator := range ",;\t| " {
			cells, _ := newReader(strings.NewReader(line), separator).Read()
			h, err := readHeader(cells, separator)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			below := body{file, separator, number}
			if h != nil {
				return h.table(below).trace()
			}
			// A title may have the word "date" in it, so a row that begins with the time goes first.
			if w := wideHeader(cells, below); w != nil && (panel == nil || panel.timeAt > 0 && w.timeAt == 0) {
				panel = w
			}
		}
	}
	if panel != nil {
		return panel.read()
	}
	if strings.Contains(head, "\n{") {
		return nil, errors.New("line 1: this is not JSON, but later lines are: remove the lines that are not")
	}
	return nil, fmt.Errorf("line 1: found no header in the first %d lines: name a time column, and either context_tokens and generated_tokens, or pod and utilization, or load, or each pod", searchedLines)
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
		known++
		if h.position[r] >= 0 {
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

func (h *header) table(below body) *table {
	t := &table{separator: h.separator, firstLine: below.headerLine}
	for r := range roles {
		if h.position[r] >= 0 {
			t.columns = append(t.columns, r)
		}
	}
	t.rows = func(visit func(*row) error) error {
		var current row
		return below.eachRow(&t.warnings, func(cells []string, line int) error {
			if h.repeatedIn(cells) {
				return nil
			}
			if len(cells) > h.width {
				return tooManyCells(line, len(cells), h.width, h.separator)
			}
			current.line = line
			for _, r := range t.columns {
				i := h.position[r]
				if i >= len(cells) || cells[i] == "" {
					return fmt.Errorf("line %d: column %d (%s) is empty, and missing is not zero: fill it in, or remove the row", line, i+1, headings[r][0])
				}
				current.cells[r] = cells[i]
			}
			return visit(&current)
		})
	}
	return t
}

// eachRow visits the rows without their empty cells at the end. It skips blank rows and comments.
func (b body) eachRow(warn *warnings, visit func(cells []string, line int) error) error {
	c, err := b.open(2 * maxRowBytes) // the lines down to the header count too
	if err != nil {
		return err
	}
	lines, skipped := bufio.NewReader(c), int64(0)
	for range b.headerLine {
		line, _ := lines.ReadBytes('\n') // it has been read before
		skipped += int64(len(line))
	}
	reader := newReader(lines, b.separator)
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return cmp.Or(c.failure, fmt.Errorf("below line %d: %w", b.headerLine, err))
		}
		c.advance(skipped + reader.InputOffset())
		line, _ := reader.FieldPos(0)
		line += b.headerLine
		cells = trimmed(cells)
		switch {
		case len(cells) == 0: // a blank row
		case !strings.HasPrefix(cells[0], "#"):
			if err := visit(cells, line); err != nil {
				return err
			}
		case spreadsheetError.MatchString(cells[0]):
			warn.addAt(line, "the row begins with a spreadsheet's error, and is left out")
		}
	}
}

func trimmed(cells []string) []string {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func tooManyCells(line, cells, headings int, separator rune) error {
	return fmt.Errorf("line %d: %d cells under %d headings: quote any cell that holds %q", line, cells, headings, separator)
}

// spreadsheetError matches such cells as #N/A and #DIV/0!.
var spreadsheetError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])$`)

// repeatedIn is true for the header of a second file that was joined on.
func (h *header) repeatedIn(cells []string) bool {
	i := h.position[timeRole]
	return i < len(cells) && isTimeHeading(cells[i])
}

// isTimeHeading checks the first character too. Otherwise 2024-12-31T10:00 would pass for the heading "t".
func isTimeHeading(cell string) bool {
	cell = strings.TrimSpace(cell)
	mayBeWord := cell != "" && cell[0] > '9'
	return mayBeWord && slices.Contains(headings[timeRole], normalHeading(cell))
}
