package querier

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestNumbersReadAsByParseFloat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const characters = "012345678901234567890123456789..-e"
	for range 50_000 {
		text := make([]byte, random.IntN(20))
		for i := range text {
			text[i] = characters[random.IntN(len(characters))]
		}
		got, err := parseNumber(text)
		want, wantErr := strconv.ParseFloat(string(text), 64)
		if got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("%q reads %v, %v, want %v, %v", text, got, err, want, wantErr)
		}
	}
}
