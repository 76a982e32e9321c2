package promql

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

// reply is a backend that always gives the same text.
type reply string

func (r reply) Fetch(_ context.Context, _ string, _ url.Values, decode func(io.Reader) error) error {
	return decode(strings.NewReader(string(r)))
}

const vector = `"status":"success","data":{"resultType":"vector","result":[{"metric":{"a":"b"},"value":[1,"2.5"]}]}`

var replies = map[reply]string{
	"{" + vector + "}": "[{map[a:b] 2.5}]",
	"{" + vector + `,"warnings":["PromQL info: not a counter"]}`: "[{map[a:b] 2.5}]",
	"{" + vector + `,"warnings":["a store is down"]}`:            string(querier.Partial),
	"{" + vector + `,"isPartial":true}`:                          string(querier.Partial),
	"{" + vector:                                                 string(querier.CutOff),
	"<html>":                                                     string(querier.NotAnAPI),
	`{"status":"success","data":{"resultType":"scalar","result":[1,"3"]}}`: "[{map[] 3}]",
	`{"status":"success","data":{"resultType":"matrix","result":[]}}`:      string(querier.Refused),
}

func TestInstant(t *testing.T) {
	for text, want := range replies {
		rows, err := Instant(t.Context(), text, "up")
		got := fmt.Sprint(rows)
		if err != nil {
			got = string(querier.FaultOf(err))
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzInstant(f *testing.F) {
	for text := range replies {
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := Instant(t.Context(), reply(text), "up")
		if err != nil && (rows != nil || querier.FaultOf(err).Cause() == "") {
			t.Errorf("got %v with %v, want no rows and a cause", rows, err)
		}
	})
}
