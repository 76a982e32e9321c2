package trace

import (
	"fmt"
	"io"
	"os"
)

// Read parses CSV or JSON, gzipped or not. It copies the input to a temporary file, because it reads it more than once.
func Read(input io.Reader) (*Trace, error) {
	copied, err := os.CreateTemp("", "trace-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(copied.Name())
	defer copied.Close()
	// UTF-16 takes two bytes for one. The rest of a longer file is not needed to refuse it.
	size, err := io.Copy(copied, io.LimitReader(input, 3*maxBytes))
	if err != nil {
		return nil, err
	}
	return text{io.NewSectionReader(copied, 0, size)}.trace()
}

// ReadFile is Read, with the path in any error.
func ReadFile(path string) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var t *Trace
	if info.Mode().IsRegular() {
		t, err = text{io.NewSectionReader(file, 0, info.Size())}.trace()
	} else {
		t, err = Read(file)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (t text) trace() (*Trace, error) {
	head, err := t.head()
	switch {
	case err != nil:
		return nil, err
	case !beginsLikeJSON.MatchString(head):
		return readCSV(t, head)
	case isReply(t):
		return readRangeReply(t)
	}
	return readAccessLog(t)
}
