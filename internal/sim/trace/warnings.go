package trace

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// warnings are what a reader assumed. Each is said once, with its first line and how often it applied.
type warnings []warning

type warning struct {
	text        string
	line, count int
}

// addAt takes the same text for every line of a kind.
func (w *warnings) addAt(line int, text string) {
	i := slices.IndexFunc(*w, func(other warning) bool { return other.text == text })
	if i < 0 {
		i = len(*w)
		*w = append(*w, warning{text: text, line: line})
	}
	(*w)[i].count++
}

// add is for the file as a whole.
func (w *warnings) add(format string, args ...any) { w.addAt(0, fmt.Sprintf(format, args...)) }

func (w warnings) sentences() (all []string) {
	for _, one := range w {
		switch {
		case one.line == 0:
			all = append(all, one.text)
		case one.count == 1:
			all = append(all, fmt.Sprintf("line %d: %s", one.line, one.text))
		default:
			all = append(all, fmt.Sprintf("line %d, and %d more like it: %s", one.line, one.count-1, one.text))
		}
	}
	return all
}

func asDuration(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds)) * time.Second
}
