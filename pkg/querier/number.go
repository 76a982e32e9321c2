package querier

import (
	"math"
	"strconv"
)

func trim(field []byte) []byte {
	padding := func(c byte) bool { return c <= ' ' || c == '"' || c == '[' || c == ']' }
	for len(field) > 0 && padding(field[0]) {
		field = field[1:]
	}
	for len(field) > 0 && padding(field[len(field)-1]) {
		field = field[:len(field)-1]
	}
	return field
}

// parseNumber reads one half of a sample, such as `[1800000000.123` or ` "19.5"]`.
func parseNumber(field []byte) (float64, error) {
	text := trim(field)
	if number, ok := parseShortDecimal(text); ok {
		return number, nil
	}
	return strconv.ParseFloat(string(text), 64)
}

// parseShortDecimal reads digits with at most one point, as in all times and most readings, faster than ParseFloat.
// Up to 15 digits and their scale are exact in a float64, so one division gives the same result.
func parseShortDecimal(text []byte) (number float64, ok bool) {
	const mostDigits = 15
	if len(text) == 0 || len(text) > mostDigits {
		return 0, false
	}
	var digits int64
	decimals := 0
	for i, c := range text {
		switch {
		case '0' <= c && c <= '9':
			digits = 10*digits + int64(c-'0')
		case c == '.' && decimals == 0 && i < len(text)-1:
			decimals = len(text) - 1 - i
		default:
			return 0, false
		}
	}
	return float64(digits) / math.Pow10(decimals), true
}
