package querier

import (
	"math"
	"strconv"
	"testing"
)

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"", ".", "0", "7.", ".5", "0.1", "1.2.3", "1800000000.123", "999999999999999", "9007199254740993", "0.30000000000000004", "-1", "1e3", "NaN", "+Inf"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseFloat([]byte(text))
		want, wantErr := strconv.ParseFloat(text, 64)
		if math.Float64bits(got) != math.Float64bits(want) || (err == nil) != (wantErr == nil) {
			t.Errorf("got %v, %v; want %v, %v", got, err, want, wantErr)
		}
	})
}
