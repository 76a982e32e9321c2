package trace

import (
	"fmt"
	"math"
	"regexp"
	"slices"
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

// parse reads a whole column, or returns the index of the first cell that it cannot.
func (n notation) parse(cells []string) (values []float64, bad int) {
	values = make([]float64, len(cells))
	for i, cell := range cells {
		cell = ornaments.Replace(cell)
		if strings.Contains(cell, n.thousands) {
			if !n.grouped.MatchString(cell) {
				return nil, i
			}
			cell = strings.ReplaceAll(cell, n.thousands, "")
		}
		value, err := strconv.ParseFloat(strings.Replace(cell, n.decimal, ".", 1), 64)
		if err != nil || !(value >= 0) || math.IsInf(value, 0) {
			return nil, i
		}
		values[i] = value
	}
	return values, -1
}

// numbers reads a column in the one notation that fits all of it.
func (t *table) numbers(r role) ([]float64, error) {
	cells := t.columns[r]
	point, badPoint := decimalPoint.parse(cells)
	comma, badComma := decimalComma.parse(cells)
	switch {
	case badPoint >= 0 && badComma >= 0:
		i := max(badPoint, badComma)
		return nil, fmt.Errorf("line %d: %.40q is not a number of 0 or more, written like the others in its column", t.lines[i], cells[i])
	case badPoint >= 0:
		return comma, nil
	case badComma >= 0 || slices.Equal(point, comma):
		return point, nil
	}
	// Every mark is followed by exactly three digits, as in 1.234.
	i := slices.IndexFunc(cells, func(cell string) bool { return strings.ContainsAny(cell, ".,") })
	isPoint := strings.Contains(cells[i], ".")
	switch {
	case r == promptRole || r == generatedRole: // tokens are whole, so the mark groups thousands
		if isPoint && slices.ContainsFunc(point, func(v float64) bool { return v != math.Trunc(v) }) {
			return comma, nil
		}
		return point, nil
	case t.separator == ',' && isPoint: // where commas separate cells, points are decimal
		return point, nil
	}
	return nil, fmt.Errorf("line %d: %q could be %g or %g: write it without a thousands mark, or with another number of decimals", t.lines[i], cells[i], point[i], comma[i])
}
