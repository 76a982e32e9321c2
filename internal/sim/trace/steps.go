package trace

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// step is a row of a table of load.
type step struct {
	millis int64
	load   float64
	line   int
}

// steps keeps one row for each second: the last before it.
func (t *table) steps() (*Trace, error) {
	trace, err := t.blank()
	if err != nil {
		return nil, err
	}
	latest := make([]step, len(trace.Load)+1)
	err = t.timedRows(func(r *row, millis int64) error {
		if strings.Contains(r.cells[loadRole], "%") {
			return fmt.Errorf("line %d: load is a number of busy pods, not a percentage; for utilization, add a pod column", r.line)
		}
		second := (millis + 999) / 1000 // rounded up
		kept := &latest[second]
		load := t.number(r, loadRole)
		switch {
		case kept.line == 0 || millis > kept.millis:
			*kept = step{millis, load, r.line}
		case millis == kept.millis && load != kept.load:
			return fmt.Errorf("line %d: line %d has another load for the same time: add a pod column, or give the times more precisely", r.line, kept.line)
		case millis == kept.millis:
			t.warnings.addAt(r.line, "the row is a duplicate, and is counted once")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	load := 0.0
	for second := range trace.Load {
		if latest[second].line > 0 {
			load = latest[second].load
		}
		trace.Load[second] = load
	}
	t.warnOfGaps(slices.DeleteFunc(latest, func(s step) bool { return s.line == 0 }))
	return trace, nil
}

// warnOfGaps is silent unless most rows are evenly spaced. Other files list only the changes.
func (t *table) warnOfGaps(steps []step) {
	gapBefore := func(i int) float64 { return math.Round(seconds(steps[i].millis - steps[i-1].millis)) }
	gaps := intervals{}
	for i := 1; i < len(steps); i++ {
		gaps[gapBefore(i)]++
	}
	usual := max(1, gaps.median())
	if gaps[usual] < max(3, len(steps)/2) {
		return
	}
	text := fmt.Sprintf("a gap of over %s comes before this row, and the last load is held through it", asDuration(lateAfter*usual))
	for i := 1; i < len(steps); i++ {
		if gapBefore(i) > lateAfter*usual {
			t.warnings.addAt(steps[i].line, text)
		}
	}
}
