package envelope

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	const data = `"data":["a"]`
	for body, want := range map[string]error{
		`{"status":"success",` + data + `}`:                                                   nil,
		`{` + data + `,"status":"success","warnings":[]}`:                                     nil,
		`{"status":"success",` + data + `,"warnings":["PromQL warning: mixed floats"]}`:       nil,
		`{"status":"success",` + data + `,"warnings":["3 more warning annotations omitted"]}`: nil,
		`{"status":"success",` + data + `,"warnings":["PromQL info: x","store is down"]}`:     ErrPartial,
		`{"status":"success",` + data + `,"isPartial":true}`:                                  ErrPartial,
		`{"status":"error",` + data + `}`:                                                     ErrMalformed,
		`<html>`:                                                                              ErrMalformed,
		`{"status":"success",` + data:                                                         ErrCutOff,
		``:                                                                                    ErrCutOff,
	} {
		var names []string
		err := Read(strings.NewReader(body), Into(&names))
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", body, err, want)
		}
		if want == nil && !slices.Equal(names, []string{"a"}) {
			t.Errorf("%s: got the data %q", body, names)
		}
	}
}
