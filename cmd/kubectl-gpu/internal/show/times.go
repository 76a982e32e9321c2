package show

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Time writes an instant in the user's zone.
func Time(t time.Time) string { return t.Local().Format("Jan 2 15:04:05") }

// Span writes a stretch of time with its length.
func Span(from, to time.Time) string {
	return fmt.Sprintf("from %s to %s (%s)", Time(from), Time(to), duration.HumanDuration(to.Sub(from)))
}

// Chart draws points from 0 to their highest, which it returns. A missing point is a space.
func Chart(points []*float64) (chart string, highest float64) {
	for _, point := range points {
		if point != nil {
			highest = max(highest, *point)
		}
	}
	var line strings.Builder
	for _, point := range points {
		if point == nil {
			line.WriteRune(' ')
		} else {
			line.WriteRune(bar(*point, cmp.Or(highest, 1)))
		}
	}
	return line.String(), highest
}

func bar(value, top float64) rune {
	bars := []rune("▁▂▃▄▅▆▇█")
	return bars[int(math.Round(max(0, value)/top*float64(len(bars)-1)))]
}
