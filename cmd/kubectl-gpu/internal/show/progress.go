package show

import (
	"fmt"
	"io"
	"strings"
)

// Progress draws a bar on a terminal, and erases it when all is done. Elsewhere it writes nothing.
func Progress(w io.Writer, done, total int, what string) {
	const width = 30
	if !Terminal(w) {
		return
	}
	filled := width * done / total
	fmt.Fprintf(w, "\r[%s%s] %d of %d %s", strings.Repeat("#", filled), strings.Repeat(" ", width-filled), done, total, what)
	if done == total {
		fmt.Fprint(w, "\r\x1b[K")
	}
}
