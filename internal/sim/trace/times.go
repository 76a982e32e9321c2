package trace

import (
	"fmt"
	"math"
	"strings"
)

// timeColumn finds how times are written: as dates, or as plain numbers. Let it see every cell, and then settle it.
type timeColumn struct {
	begun, isDates bool
	dates          dateColumn
	numbers        numberColumn
	// isDays and toMillis give the unit of plain numbers.
	isDays   bool
	toMillis float64

	first, last int64
	// Rows that follow one another often have the same time.
	lastSeen, lastRead string
	lastElapsed        int64
}

func (c *timeColumn) see(line int, cell string) {
	if c.begun && cell == c.lastSeen {
		return
	}
	if !c.begun {
		c.begun, c.isDates = true, strings.ContainsAny(cell, ":/-")
	}
	c.lastSeen = cell
	if c.isDates {
		c.dates.see(line, cell)
	} else {
		c.numbers.see(line, cell)
	}
}

// settle takes plain numbers for seconds, a spreadsheet's days, or a Unix time in a unit that its size gives away.
func (c *timeColumn) settle(separator rune) (err error) {
	if c.isDates {
		c.first, c.last, err = c.dates.bounds()
		return err
	}
	if err := c.numbers.settle(timeRole, separator); err != nil {
		return err
	}
	// Days from 2009 to 2064. As seconds, so short a span could not be replayed.
	low, top := c.numbers.fit.low, c.numbers.fit.top
	c.isDays = top >= 40_000 && top < 60_000 && top-low <= maxSpan.Hours()/24
	c.toMillis = 1000
	for top*c.toMillis > 1e14 {
		c.toMillis /= 1000
	}
	c.first, c.last = c.millis(low), c.millis(top)
	return nil
}

func (c *timeColumn) millis(value float64) int64 {
	if c.isDays {
		value = math.Round(value * 86400)
	}
	return int64(math.Floor(value*c.toMillis + 1e-3))
}

func (c *timeColumn) span() int64 { return c.last - c.first }

// elapsed is in milliseconds from the earliest time.
func (c *timeColumn) elapsed(line int, cell string) (int64, error) {
	if cell == c.lastRead {
		return c.lastElapsed, nil
	}
	var millis int64
	if c.isDates {
		millis = c.dates.millis(cell)
	} else {
		millis = c.millis(c.numbers.value(cell))
	}
	if millis < c.first || millis > c.last {
		return 0, fmt.Errorf("line %d: the file changed while it was read: replay a copy", line)
	}
	c.lastRead, c.lastElapsed = cell, millis-c.first
	return c.lastElapsed, nil
}
