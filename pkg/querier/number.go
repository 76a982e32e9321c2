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

// parseFloat has a short cut for plain decimals, of which a poll holds millions.
// Up to 15 digits both integers are exact, so their quotient is what strconv gives.
func parseFloat(text []byte) (float64, error) {
	var digits, divisor int64
	for i, c := range text {
		switch {
		case c >= '0' && c <= '9' && i < 15:
			digits, divisor = 10*digits+int64(c-'0'), 10*divisor
		case c == '.' && divisor == 0 && i > 0:
			divisor = 1
		default:
			return strconv.ParseFloat(string(text), 64)
		}
	}
	if len(text) == 0 {
		return 0, strconv.ErrSyntax
	}
	return float64(digits) / float64(max(1, divisor)), nil
}
