package trace

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestReadsWithAWord(t *testing.T) {
	gateway := func(at int, tokens string) string {
		return fmt.Sprintf(`{"start_time":%d,"duration":1000,"gen_ai.usage.input_tokens":%s,"gen_ai.usage.output_tokens":%[2]s}`+"\n", at, tokens)
	}
	for _, c := range []struct {
		text    string
		opening float64
		warning string
	}{
		{"Time,GPU 0,GPU 0,gpu-1,gpu-1\n0,50%,50%,50%,50%\n300,50%,50%,50%,50%", 2, `named "GPU 0"`},
		{"Time,web-0,web-0\n0,25%,75%\n300,25%,75%", 0.5, "averaged"},
		{"Time,pod=web-0 namespace=a,pod=web-0 namespace=b\n0,50,50\n300,50,50", 1, ""},
		{"web-0,Time,Notes\n50%,0,3 restarts\n50%,300", 0.5, ""},
		{"Time,web-0,who\n0,50%,ops\n300,50%", 0.5, `"who" holds no numbers`},
		{"Time,web-0\n0,50%\n300,0.63", 0.5, "line 3: a bare number"},
		{"Time,web-0,web-1\n0,50,0\n300,50,0.63", 0.5, "line 3: this pod's highest"},
		{"Time,web-0\n0,50\n60,50\n120,50\n900,50", 0.5, "no pod has a reading for 12m0s"},
		{"time,load\n0,1\n60,1\n120,1\n180,1\n900,1", 1, "line 6: a gap of over 3m0s"},
		{"time,load\n0,1\n0,1\n600,1", 1, "line 3: the row is a duplicate"},
		{"time,load\n# a comment\n0,1\n#REF!,9\n600,1", 1, "line 4: the row begins with a spreadsheet's error"},
		{"time,input_tokens,output_tokens\n0,0,1\n0,0,1\n600,0,1", 2, "33.3% of the requests repeat"},
		{"time,input_tokens,output_tokens\n0,0,1\n600,0,4294967295", 1, "line 3: the request has over 10 million"},
		{gateway(0, "null") + gateway(1, `"10"`) + gateway(600, "10"), 11, "line 1: the request has no tokens"},
		{`{"start_time":0,"duration":1000}
		  {"start_time":1,"duration":1000,"prompt_tokens":10,"completion_tokens":10}
		  {"start_time":600,"duration":1000,"prompt_tokens":10,"completion_tokens":10}`, 11, "line 1: the request has no tokens"},
		{gateway(0, "null") + gateway(600, `"-"`), 1, "the durations are read"},
	} {
		got, err := parse(c.text)
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
			continue
		}
		said := strings.Join(got.Warnings, "\n")
		if got.Load[0] != c.opening || !strings.Contains(said, c.warning) || c.warning == "" && said != "" {
			t.Errorf("%q:\ngot  %g, %s\nwant %g, %s", c.text, got.Load[0], said, c.opening, c.warning)
		}
	}
}

func TestASampleStandsForAllRequests(t *testing.T) {
	got, err := parse("time,input_tokens,output_tokens\n" + strings.Repeat("0,0,1\n", maxListed) + strings.Repeat("300,0,1\n", maxListed/4))
	if err != nil {
		t.Fatal(err)
	}
	atEnd := 0.0
	for _, r := range got.Requests {
		if r.At == 300 {
			atEnd += r.Work
		}
	}
	if len(got.Requests) != maxListed || got.Load[300] != maxListed/4 || math.Abs(atEnd/got.Load[300]-1) > 0.01 {
		t.Errorf("%d requests are listed, with %g of the last second's %g", len(got.Requests), atEnd, got.Load[300])
	}
}

func TestARemarkDoesNotHideLostData(t *testing.T) {
	const reply = `{"status":"success","warnings":["PromQL info: odd",%q],
		"data":{"resultType":"matrix","result":[{"metric":{"pod":"a"},"values":[[0,"50"],[300,"50"]]}]}}`
	if _, err := parse(fmt.Sprintf(reply, "a store did not answer")); !strings.Contains(fmt.Sprint(err), "incomplete") {
		t.Errorf("a partial reply gave %v", err)
	}
	if _, err := parse(fmt.Sprintf(reply, "3 more info annotations omitted")); err != nil {
		t.Error(err)
	}
}
