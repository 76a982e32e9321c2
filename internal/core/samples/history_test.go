package samples_test

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
)

func TestSpansOverlapIfTheyShareAScrape(t *testing.T) {
	span := samples.Span{First: 10, Last: 20}
	for other, want := range map[samples.Span]bool{
		{First: 1, Last: 9}:   false,
		{First: 1, Last: 10}:  true,
		{First: 20, Last: 30}: true,
		{First: 21, Last: 30}: false,
	} {
		if got := span.Overlaps(other); got != want {
			t.Errorf("%v overlaps %v: got %t", span, other, got)
		}
	}
}
