package trace

import (
	"bytes"
	"compress/gzip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const clean = "time,load\n2024-03-01 11:58:00,2.5\n2024-03-01 12:00:00,1200\n2024-03-01 12:04:00,0\n"

func parse(text string) (*Trace, error) { return Read(strings.NewReader(text)) }

func TestReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := parse(clean)
	if err != nil || len(want.Load) != 361 || want.Load[119] != 2.5 || want.Load[120] != 1200 {
		t.Fatal(want, err)
	}
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write([]byte(clean))
	writer.Close()
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for name, text := range map[string]string{
		"gzip": zipped.String(), "UTF-16 with tabs": wide,
		"mark, CRLF and blank rows": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n,\r\n\r\n"),
		"title and other headings":  "Load over time\n\n" + strings.Replace(clean, "time,load", "Timestamp (UTC), Busy Pods,note", 1),
		"German":                    "sep=;\nLOAD;TIME\n2,5;01.03.2024 11:58\n1.200;01.03.2024 12:00\n0;01.03.2024 12:04",
		"American, newest first":    "time,load\n3/1/2024 12:04 PM,0\n3/1/2024 12:00 PM,\"1,200\"\n3/1/2024 11:58 AM,2.5",
		"zones":                     "time,load\n2024-03-01T11:58:00Z,2.5\n2024-03-01T13:00:00.000+01:00,1200\n2024-03-01T12:04:00Z,0",
		"Unix milliseconds":         "ts|value\n1709294280000|2.5\n1709294400000|1200\n1709294640000|0",
		"a spreadsheet's days":      "time,load\n45352.498611,2.5\n45352.5,1200\n45352.502778,0",
		"seconds":                   "t load\n0 2.5\n120 1200\n360 0",
	} {
		if got, err := parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads differently: %v", name, err)
		}
	}
}

func TestRequests(t *testing.T) {
	got, err := parse("TIMESTAMP,ContextTokens,GeneratedTokens\n301,0,5\n0.5,\"1,000\",20")
	if want := []Request{{At: 0, Work: 120, Prompt: 1000, Output: 20}, {At: 300.5, Work: 5, Output: 5}}; err != nil || !slices.Equal(got.Requests, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestPods(t *testing.T) {
	got, err := parse("pod,time,utilization\na,0,50\nb,0,25\na,60,100\nb,60,100\na,120,40\na,600,10\na,660,10")
	if err != nil {
		t.Fatal(err)
	}
	for second, want := range map[int]struct {
		load       float64
		lowerBound bool
	}{30: {0.75, false}, 90: {2, true}, 150: {0.4, false}, 400: {0.4, true}, 630: {0.1, false}} {
		if got.Load[second] != want.load || got.LowerBound[second] != want.lowerBound {
			t.Errorf("second %d: got %g, %t; want %v", second, got.Load[second], got.LowerBound[second], want)
		}
	}
}

var mistakes = map[string]string{
	"1,2\n3,4":                                    "line 1: found no header",
	"time,load":                                   "line 1: no rows",
	"time,load,value\n0,1,1":                      `line 1: columns "load" and "value" mean the same`,
	"title\ntime,load\n0,1\n\n600,":               "line 5: column 2 (load) is empty",
	"time,load\n0,1\n600,1,5":                     "line 3: 3 cells under 2 headings",
	"time,load\n0,1\n600,-1":                      `line 3: "-1" is not a number`,
	"time;load\n0;1.234\n600;2":                   `line 2: "1.234" could be 1.234 or 1234`,
	"time,load\n01/02/2024,1\n02/02/2024,1":       `line 3: in "02/02/2024" the day and the month could be either way round`,
	"time,load\n2024-01-01,1\nTotal,1":            `line 3: "Total" is not a time`,
	"time,load\n0,1\n0,2\n600,1":                  "line 3: line 2 has another load",
	"time,load\n0,1\n99999999,1":                  "over the limit of 31",
	"time,load\n0,1\n299,1":                       "a replay needs 5m0s",
	"time,input_tokens,reply\n0,1,9\n600,1,9":     "need both",
	"time,load\n0,0\n600,0":                       "no work",
	"time,pod,utilization\n0,a,0.5\n600,a,0.9":    "line 3: the highest utilization is 0.9",
	"time,pod,utilization\n0,a,5\n600,a,42949672": "line 3: a utilization of",
	"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x00":    "cut short",
}

func TestMistakesNameTheLineAndTheCause(t *testing.T) {
	for text, want := range mistakes {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range oneLoad() {
		f.Add(text[:min(len(text), 1000)])
	}
	f.Add(clean)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parse(text); err == nil && (!(got.Mean() > 0) || slices.Min(got.Load) < 0 || len(got.Load) != len(got.LowerBound)) {
			t.Errorf("accepted as %d seconds with a mean of %g", len(got.Load), got.Mean())
		}
	})
}
