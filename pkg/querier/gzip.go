package querier

import (
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// gzipReaders are reused, since making one costs more than reading a small reply.
var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// decompress returns the text of a gzipped body, and a function to call once it has been read.
func decompress(body io.Reader) (text io.Reader, release func()) {
	reader := gzipReaders.Get().(*gzip.Reader)
	if err := reader.Reset(body); err != nil {
		return strings.NewReader(""), func() {} // judged later, by the status or as cut off
	}
	return reader, func() { gzipReaders.Put(reader) }
}
