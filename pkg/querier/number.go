package querier

import "strconv"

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
func parseNumber(field []byte) (float64, error) { return strconv.ParseFloat(string(trim(field)), 64) }
