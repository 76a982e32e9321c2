package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes is counted after decompression. A week of a busy service's requests is a tenth of it.
const maxBytes = 512 << 20

var errNotText = errors.New("the file is not text: save it as CSV, in UTF-8")

// text is a file that is read several times, so that it need never be held.
type text struct{ file *io.SectionReader }

// open starts at the top. It undoes gzip, the encodings that spreadsheets save in, and old line ends.
// It fails if one row or object is over maxRecord bytes.
func (t text) open(maxRecord int) (*cursor, error) {
	buffered := bufio.NewReaderSize(io.NewSectionReader(t.file, 0, t.file.Size()), 64<<10)
	var file io.Reader = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(file)
		if err != nil {
			return nil, fmt.Errorf("the gzip data is damaged or cut short: %w", err)
		}
		file = unzipped
	}
	return &cursor{decoded: transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxRecord: maxRecord}, nil
}

// cursor is one reading of a text. It holds only the bytes that its parser has not finished with.
type cursor struct {
	decoded   io.Reader
	maxRecord int
	// failure is kept because a parser may report it as a mistake of syntax.
	failure error

	total       int
	afterReturn bool
	pending     bytes.Buffer
	offset      int64
	breaks      int
}

func (c *cursor) Read(p []byte) (int, error) {
	n, err := c.decoded.Read(p)
	c.total += n
	switch {
	case c.failure != nil:
	case err != nil && !errors.Is(err, io.EOF):
		c.failure = fmt.Errorf("the file is damaged or cut short: %w", err)
	case c.total > maxBytes:
		c.failure = errors.New("the file is over the limit of 512 MiB: replay a shorter span")
	case bytes.IndexByte(p[:n], 0) >= 0:
		c.failure = errNotText
	case c.pending.Len() > c.maxRecord:
		c.failure = fmt.Errorf("line %d: what begins here does not end within %d MiB: look for an open quote or bracket", c.breaks+1, c.maxRecord>>20)
	}
	if c.failure != nil {
		return 0, c.failure
	}
	read := c.withPlainLineEnds(p[:n])
	c.pending.Write(read)
	return len(read), err
}

// withPlainLineEnds rewrites CR and CRLF as LF, in place.
func (c *cursor) withPlainLineEnds(p []byte) []byte {
	if !c.afterReturn && bytes.IndexByte(p, '\r') < 0 {
		return p
	}
	plain := p[:0]
	for _, b := range p {
		switch {
		case b == '\r':
			plain = append(plain, '\n')
		case b != '\n' || !c.afterReturn:
			plain = append(plain, b)
		}
		c.afterReturn = b == '\r'
	}
	return plain
}

// advance forgets the text before an offset, and returns the offset's line.
func (c *cursor) advance(offset int64) int {
	if offset > c.offset {
		c.breaks += bytes.Count(c.pending.Next(int(offset-c.offset)), []byte{'\n'})
		c.offset = offset
	}
	return c.breaks + 1
}

// head returns the first lines, which tell the format. It cuts them short at the size of the longest row.
func (t text) head() (string, error) {
	c, err := t.open(maxRowBytes)
	if err != nil {
		return "", err
	}
	var head []byte
	lines := bufio.NewReader(io.LimitReader(c, maxRowBytes))
	for filled := 0; filled < searchedLines && err == nil; {
		var line []byte
		line, err = lines.ReadBytes('\n')
		head = append(head, line...)
		if len(bytes.TrimSpace(line)) > 0 {
			filled++
		}
	}
	if bytes.HasPrefix(head, []byte("PK\x03\x04")) {
		return "", errNotText
	}
	return string(head), c.failure
}
