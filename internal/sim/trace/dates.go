package trace

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
)

var (
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2.1.06",
		"1/2/2006", "2/1/2006", "1/2/06", "2/1/06", "1-2-2006", "2-1-2006",
		"Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06",
		"Mon 2 Jan 2006", "Mon Jan 2 2006", "Monday January 2 2006", "Monday 2 January 2006", "",
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM", "150405", ""}
	zoneLayouts  = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07", " UTC", " GMT"}
)

// normalDate has capitals, single spaces, and a space for the T between the day and the clock.
func normalDate(cell string) string {
	text := []byte(strings.ReplaceAll(strings.ToUpper(cell), ", ", " "))
	for i := 1; i+1 < len(text); i++ {
		if text[i] == 'T' && unicode.IsDigit(rune(text[i-1])) && unicode.IsDigit(rune(text[i+1])) {
			text[i] = ' '
		}
	}
	return strings.Join(strings.Fields(string(text)), " ")
}

// dateFit is how a column reads with one way to write the day. The clock may
// be written in several ways, since spreadsheets drop it at midnight.
type dateFit struct {
	layouts []string
	// recent is the layout that fitted last.
	recent string
	// The times are in milliseconds: of the first row, of the latest row seen, and the extremes.
	opening, current, low, top int64
	// differs has the first cell at which another way gave another interval.
	differs map[*dateFit]place
}

func newDateFit(day string) *dateFit {
	f := &dateFit{low: math.MaxInt64, top: math.MinInt64, differs: map[*dateFit]place{}}
	for _, clock := range clockLayouts {
		for _, zone := range zoneLayouts {
			f.layouts = append(f.layouts, strings.TrimSpace(day+" "+clock)+zone)
		}
	}
	f.recent = f.layouts[0]
	return f
}

func (f *dateFit) parse(date string) (millis int64, ok bool) {
	at, err := time.Parse(f.recent, date)
	for i := 0; err != nil && i < len(f.layouts); i++ {
		f.recent = f.layouts[i]
		at, err = time.Parse(f.recent, date)
	}
	return at.UnixMilli(), err == nil
}

func (f *dateFit) see(date string) bool {
	millis, ok := f.parse(date)
	if f.low > f.top {
		f.opening = millis
	}
	f.current, f.low, f.top = millis, min(f.low, millis), max(f.top, millis)
	return ok
}

// dateColumn tries each way to write a day on the whole column. Two ways may both
// fit, as with 01/02/2024; that matters only if they give different intervals.
type dateColumn struct {
	fits []*dateFit
	// bad is the cell that ruled out the last way.
	bad place
}

func (c *dateColumn) see(line int, cell string) {
	if c.bad.line > 0 {
		return
	}
	if c.fits == nil {
		for _, day := range dateLayouts {
			c.fits = append(c.fits, newDateFit(day))
		}
	}
	date := normalDate(cell)
	c.fits = slices.DeleteFunc(c.fits, func(f *dateFit) bool { return !f.see(date) })
	if len(c.fits) == 0 {
		c.bad = place{line, cell}
	}
	for i, f := range c.fits {
		for _, other := range c.fits[i+1:] {
			if f.current-f.opening != other.current-other.opening && f.differs[other].line == 0 {
				f.differs[other] = place{line, cell}
			}
		}
	}
}

func (c *dateColumn) bounds() (first, last int64, err error) {
	if c.bad.line > 0 {
		return 0, 0, fmt.Errorf("line %d: %.60q is not a time, or not written like the others: use the form 2024-12-31 23:59:59", c.bad.line, c.bad.cell)
	}
	chosen := c.fits[0]
	for _, other := range c.fits[1:] {
		if at, differs := chosen.differs[other]; differs {
			return 0, 0, fmt.Errorf("line %d: in %q the day and the month could be either way round: write dates as 2024-12-31", at.line, at.cell)
		}
	}
	return chosen.low, chosen.top, nil
}

func (c *dateColumn) millis(cell string) int64 {
	millis, _ := c.fits[0].parse(normalDate(cell)) // it has fitted before
	return millis
}
