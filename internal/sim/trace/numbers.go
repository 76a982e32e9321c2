package trace

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// notation is a way to write numbers: 1,234.5 or 1.234,5.
type notation struct {
	decimal, thousands string
	grouped            *regexp.Regexp
}

var (
	decimalPoint = notation{".", ",", regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)}
	decimalComma = notation{",", ".", regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+(,\d*)?$`)}
	ornaments    = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "’", "", "%", "", "=", "", `"`, "")
)

func (n notation) parse(cell string) (value float64, ok bool) {
	if whole, ok := parseWhole(cell); ok {
		return whole, true
	}
	cell = strings.TrimSuffix(cell, "%")
	if strings.ContainsFunc(cell, func(r rune) bool { return r < ',' || r > '9' }) {
		cell = ornaments.Replace(cell)
	}
	if strings.Contains(cell, n.thousands) {
		if !n.grouped.MatchString(cell) {
			return 0, false
		}
		cell = strings.ReplaceAll(cell, n.thousands, "")
	}
	value, err := strconv.ParseFloat(strings.Replace(cell, n.decimal, ".", 1), 64)
	return value, err == nil && value >= 0 && !math.IsInf(value, 0)
}

// parseWhole is the quick way for most cells, which are plain digits.
func parseWhole(cell string) (float64, bool) {
	digits := strings.TrimSuffix(cell, "%")
	whole := 0
	for _, digit := range []byte(digits) {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		whole = 10*whole + int(digit-'0')
	}
	return float64(whole), len(digits) > 0 && len(digits) <= 15
}

// place is a cell to quote in a message. Line 0 is no cell.
type place struct {
	line int
	cell string
}

// numberFit is how a column reads in one notation.
type numberFit struct {
	bad         place
	low, top    float64
	topLine     int
	hasFraction bool
}

func (f *numberFit) see(n notation, at place) float64 {
	if f.bad.line > 0 {
		return 0
	}
	value, ok := n.parse(at.cell)
	if !ok {
		f.bad = at
		return 0
	}
	if f.topLine == 0 || value < f.low {
		f.low = value
	}
	if f.topLine == 0 || value > f.top {
		f.top, f.topLine = value, at.line
	}
	f.hasFraction = f.hasFraction || value != math.Trunc(value)
	return value
}

// numberColumn finds the one notation that fits all of a column. Let it see every cell, and then settle it.
type numberColumn struct {
	point, comma numberFit
	// differs is the first cell that the two notations read differently.
	differs        place
	hasPercentSign bool

	notation notation
	fit      numberFit
}

func (c *numberColumn) see(line int, cell string) {
	at := place{line, cell}
	point, comma := c.point.see(decimalPoint, at), c.comma.see(decimalComma, at)
	if point != comma && c.differs.line == 0 {
		c.differs = at
	}
	c.hasPercentSign = c.hasPercentSign || strings.Contains(cell, "%")
}

func (c *numberColumn) settle(r role, separator rune) error {
	// If both fit and differ, every mark is followed by exactly three digits, as in 1.234.
	markIsPoint := strings.Contains(c.differs.cell, ".")
	useComma := false
	switch {
	case c.point.bad.line > 0 && c.comma.bad.line > 0:
		bad := c.point.bad
		if c.comma.bad.line > bad.line {
			bad = c.comma.bad
		}
		return notANumber(bad)
	case c.point.bad.line > 0:
		useComma = true
	case c.comma.bad.line > 0 || c.differs.line == 0:
	case r == promptRole || r == generatedRole: // tokens are whole, so the mark groups thousands
		useComma = markIsPoint && c.point.hasFraction
	case separator == ',' && markIsPoint: // where commas separate cells, points are decimal
	default:
		point, _ := decimalPoint.parse(c.differs.cell)
		comma, _ := decimalComma.parse(c.differs.cell)
		return fmt.Errorf("line %d: %q could be %g or %g: write it without a thousands mark, or with another number of decimals", c.differs.line, c.differs.cell, point, comma)
	}
	c.notation, c.fit = decimalPoint, c.point
	if useComma {
		c.notation, c.fit = decimalComma, c.comma
	}
	return nil
}

func notANumber(at place) error {
	return fmt.Errorf("line %d: %.40q is not a number of 0 or more, written like the others in its column", at.line, at.cell)
}

func (c *numberColumn) value(cell string) float64 {
	value, _ := c.notation.parse(cell) // the column has settled on one that fits
	return value
}
