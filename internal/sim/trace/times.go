package trace

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

// times reads the time column as seconds from its earliest, to the millisecond.
func (t *table) times() ([]float64, error) {
	read := t.dates
	if !strings.ContainsAny(t.columns[timeRole][0], ":/-") {
		read = t.epochs
	}
	millis, err := read()
	if err != nil {
		return nil, err
	}
	return elapsed(millis), nil
}

func elapsed(millis []int64) []float64 {
	first, seconds := slices.Min(millis), make([]float64, len(millis))
	for i, ms := range millis {
		seconds[i] = float64(ms-first) / 1000
	}
	return seconds
}

// epochs reads plain numbers: seconds, a spreadsheet's days, or a Unix time in a unit that its size gives away.
func (t *table) epochs() ([]int64, error) {
	values, err := t.numbers(timeRole)
	if err != nil {
		return nil, err
	}
	// Days from 2009 to 2064. As seconds, so short a span could not be replayed.
	top, toMillis := slices.Max(values), 1000.0
	days := top >= 40_000 && top < 60_000 && top-slices.Min(values) <= maxSpan.Hours()/24
	for top*toMillis > 1e14 {
		toMillis /= 1000
	}
	millis := make([]int64, len(values))
	for i, value := range values {
		if days {
			value = math.Round(value * 86400)
		}
		millis[i] = int64(math.Floor(value*toMillis + 1e-3))
	}
	return millis, nil
}

var (
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2.1.06",
		"1/2/2006", "2/1/2006", "1/2/06", "2/1/06", "1-2-2006", "2-1-2006",
		"Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06",
		"Mon 2 Jan 2006", "Mon Jan 2 2006", "Monday January 2 2006", "Monday 2 January 2006", "",
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM", "150405", ""}
	zoneLayouts  = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07", " UTC", " GMT"}

	dateTimeJoint = regexp.MustCompile(`(\d)T(\d)`)
)

func normalDate(cell string) string {
	cell = strings.ReplaceAll(strings.ToUpper(cell), ", ", " ")
	if strings.Contains(cell, "T") {
		cell = dateTimeJoint.ReplaceAllString(cell, "$1 $2")
	}
	return strings.Join(strings.Fields(cell), " ")
}

// dates tries each way to write a day on the whole column. Two ways may both
// fit, as with 01/02/2024; that matters only if they give different intervals.
func (t *table) dates() ([]int64, error) {
	cells := make([]string, len(t.lines))
	for i, cell := range t.columns[timeRole] {
		cells[i] = normalDate(cell)
	}
	var found []int64
	furthest := 0
	for _, layout := range dateLayouts {
		millis := parseDates(cells, layout)
		switch {
		case len(millis) < len(cells):
			furthest = max(furthest, len(millis))
		case found == nil:
			found = millis
		case !slices.Equal(elapsed(found), elapsed(millis)):
			i := 1
			for found[i]-found[0] == millis[i]-millis[0] {
				i++
			}
			return nil, fmt.Errorf("line %d: in %q the day and the month could be either way round: write dates as 2024-12-31", t.lines[i], t.columns[timeRole][i])
		}
	}
	if found == nil {
		return nil, fmt.Errorf("line %d: %.60q is not a time, or not written like the others: use the form 2024-12-31 23:59:59", t.lines[furthest], t.columns[timeRole][furthest])
	}
	return found, nil
}

// parseDates stops at the first cell that does not fit. Only the day must be
// written one way throughout: spreadsheets drop the clock at midnight.
func parseDates(cells []string, date string) []int64 {
	var layouts []string
	for _, clock := range clockLayouts {
		for _, zone := range zoneLayouts {
			layouts = append(layouts, strings.TrimSpace(date+" "+clock)+zone)
		}
	}
	var millis []int64
	layout := layouts[0]
	for _, cell := range cells {
		at, err := time.Parse(layout, cell)
		for i := 0; err != nil && i < len(layouts); i++ {
			layout = layouts[i]
			at, err = time.Parse(layout, cell)
		}
		if err != nil {
			break
		}
		millis = append(millis, at.UnixMilli())
	}
	return millis
}
