package querier_test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

const oneSeries = `{"metric":{"a":"b"},"values":[[1.5,"2"]]}`

func matrix(series ...string) string {
	return `{"status":"success","data":{"resultType":"matrix","result":[` + strings.Join(series, ",") + `]}}`
}

func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func connect(t testing.TB, address string, config querier.Config) *querier.Client {
	t.Helper()
	config.URL, _ = url.Parse(address)
	config.Timeout = time.Minute
	client, err := querier.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func read(client *querier.Client) (all []fixture.Series, err error) {
	err = client.Range(context.Background(), "m", 10*time.Minute, func(s *querier.Series) {
		all = append(all, fixture.Series{Labels: s.Labels(), Samples: slices.Clone(s.Samples)})
	})
	return all, err
}

func inMemory(handler http.HandlerFunc) *querier.Client {
	backend := &fixture.Backend{}
	backend.Fail(handler)
	return backend.Client()
}

func TestDecodes(t *testing.T) {
	got, err := read(inMemory(reply(200, `{ "data": {"result": [
		{"values": [ [ 3 , "NaN" ], [1.001,"+Inf"], [2,"1e3"], [2,"7"] ], "metric": {"a": "q\"\u00e9"}},
		{"metric": {}, "histograms": [[1,{"count":"1"}]]}
	], "resultType": "matrix"}, "infos": ["fine"], "warnings": [], "isPartial": false, "status": "success"}`)))
	want := []fixture.Series{{Labels: gpu.Labels{"a": `q"é`}, Samples: []gpu.Sample{{At: 1001, Value: math.Inf(1)}, {At: 2000, Value: 1000}, {At: 3000, Value: math.NaN()}}}}
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs()); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestIDIgnoresLabelOrder(t *testing.T) {
	var ids []uint64
	body := matrix(`{"metric":{"a":"1","b":"2"},"values":[[1,"1"]]}`, `{"metric":{"b":"2","a":"1"},"values":[[1,"1"]]}`, `{"metric":{"a":"2","b":"1"},"values":[[1,"1"]]}`)
	if err := inMemory(reply(200, body)).Range(t.Context(), "m", time.Minute, func(s *querier.Series) { ids = append(ids, s.ID()) }); err != nil || ids[0] != ids[1] || ids[0] == ids[2] {
		t.Error(ids, err)
	}
}

func TestFaults(t *testing.T) {
	whole := matrix(oneSeries)
	for name, test := range map[string]struct {
		reply http.HandlerFunc
		want  querier.Fault
	}{
		"Thanos lacks a store":         {reply(200, strings.TrimSuffix(whole, "}")+`,"warnings":["no store"]}`), querier.Partial},
		"VictoriaMetrics lacks a node": {reply(200, `{"isPartial":true,`+whole[1:]), querier.Partial},
		"Prometheus is starting":       {reply(503, "Service Unavailable"), querier.Unavailable},
		"Mimir has no tenant":          {reply(401, `{"error":"bad token hunter2"}`), querier.Unauthorized},
		"a bad query":                  {reply(400, `{"status":"error","error":"parse error"}`), querier.Refused},
		"a wrong path":                 {reply(404, "hunter2"), querier.NotAnAPI},
		"a login page":                 {reply(200, "<html>hunter2"), querier.NotAnAPI},
		"a redirect elsewhere":         {reply(302, "", "Location", "http://elsewhere.invalid/"), querier.NotAnAPI},
		"an error with status 200":     {reply(200, `{"status":"error"}`), querier.NotAnAPI},
		"an instant vector":            {reply(200, matrix(`{"metric":{},"value":[1,"2"]}`)), querier.NotAnAPI},
		"times in milliseconds":        {reply(200, matrix(`{"metric":{},"values":[[1800000000000,"2"]]}`)), querier.NotAnAPI},
		"cut off":                      {reply(200, whole[:len(whole)-2]), querier.CutOff},
		"no body":                      {reply(200, ""), querier.CutOff},
		"broken gzip":                  {reply(200, whole, "Content-Encoding", "gzip"), querier.CutOff},
	} {
		_, err := read(connect(t, serve(t, test.reply)+"?key=hunter2", querier.Config{}))
		if got := querier.FaultOf(err); got != test.want || strings.Contains(err.Error(), "hunter2") || got.Cause() == "" || got.NextStep() == "" {
			t.Errorf("%s: got %v, want %s with no secret", name, err, test.want)
		}
	}
}

func TestRequestForm(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			got := fmt.Sprint(r.Method, " ", r.URL.Path, " ", r.FormValue("query")[:4], " ", r.FormValue("a"), r.FormValue("b"), r.FormValue("time"), " ", r.Header.Get("Accept-Encoding"))
			if want := method + " /select/0/api/v1/query m[60 12 gzip"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, _ = io.WriteString(zipped, matrix(oneSeries))
			zipped.Close()
		})
		if got, err := read(connect(t, address+"/select/0/?a=1", querier.Config{Method: method, Params: url.Values{"b": {"2"}}})); err != nil || len(got) != 1 {
			t.Error(got, err)
		}
	}
}

func TestLimitsCountDecompressedBytes(t *testing.T) {
	endless := func(start, repeated string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, err := io.WriteString(zipped, start)
			for i := 0; err == nil && i < 1000; i++ {
				_, err = io.WriteString(zipped, strings.Repeat(repeated, 1000))
			}
			zipped.Close()
		})
	}
	const start, big = `{"data":{"result":[`, math.MaxInt32
	for says, test := range map[string]struct {
		address string
		limits  querier.Limits
	}{
		"too many bytes":       {endless(start, oneSeries+","), querier.Limits{Bytes: 1 << 16, SeriesBytes: big, Series: big, Samples: big}},
		"more than 100 series": {endless(start, oneSeries+","), querier.Limits{Bytes: big, SeriesBytes: big, Series: 100, Samples: big}},
		"too many samples":     {endless(start+`{"values":[`, `[1,"1"],`), querier.Limits{Bytes: big, SeriesBytes: big, Series: big, Samples: 100}},
		"a single series":      {endless(start+`{"metric":{"a":"`, "aaaaaaaa"), querier.DefaultLimits()},
	} {
		if _, err := read(connect(t, test.address, querier.Config{Limits: test.limits})); querier.FaultOf(err) != querier.TooLarge || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestSplitsWhatTheBackendRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, all := &fixture.Backend{}, fixture.Parse("m{} "+strings.Repeat("1 ", 40), gpu.At(time.Now()))
		backend.ServeSeries(func() []fixture.Series { return all })
		backend.Fail(func(w http.ResponseWriter, r *http.Request) {
			if oldest, newest := fixture.Range(r); oldest-newest > 4*time.Minute {
				reply(422, `{"error":"query processing would load too many samples"}`)(w, r)
				return
			}
			backend.Answer(w, r)
			time.Sleep(20 * time.Second) // of fake time, which must open no gap
		})
		parts, err := read(backend.Client())
		var got []gpu.Sample
		for _, part := range parts {
			got = append(got, part.Samples...)
		}
		if got = slices.Compact(got); err != nil || len(parts) < 4 || !slices.Equal(got, all[0].Samples) {
			t.Errorf("got %d samples in %d parts, %v; want all 40 in order", len(got), len(parts), err)
		}
	})
}

func TestHonoursRetryAfterAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &fixture.Backend{}
		backend.Fail(reply(429, "", "Retry-After", "10"))
		client := backend.Client()
		for range 3 {
			_, err := read(client)
			if failure, _ := errors.AsType[*querier.Error](err); failure.Fault != querier.Throttled || failure.RetryAfter != 10*time.Second {
				t.Fatal(err)
			}
		}
		if queries := backend.Queries(""); len(queries) != 1 {
			t.Errorf("sent %v, want only the first", queries)
		}
		time.Sleep(10 * time.Second)
		backend.Fail(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		if _, err := read(client); querier.FaultOf(err) != querier.Timeout {
			t.Errorf("got %v, want a timeout", err)
		}
	})
}

func TestOnlyPollsShareARetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &fixture.Backend{}
		backend.Fail(reply(429, "", "Retry-After", "300"))
		client := backend.Client()
		askOthers := func() {
			_ = client.Past(t.Context(), "m", time.Minute, 0, func(*querier.Series) {})
			_ = client.Fetch(t.Context(), "api/v1/query", url.Values{"query": {"m[60s]"}}, func(io.Reader) error { return nil })
		}
		askOthers()
		_, _ = read(client)
		askOthers()
		if queries := backend.Queries(""); len(queries) != 5 {
			t.Errorf("sent %v, want all five", queries)
		}
	})
}

func FuzzReply(f *testing.F) {
	for _, seed := range []string{matrix(oneSeries), matrix(`{"values":[[2,"1"],[1,"x"],[NaN,"1"],"3,4",[]]}`), `{"data":null,"warnings":7}`, "[[[["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		all, err := read(inMemory(reply(200, body)))
		if err != nil && querier.FaultOf(err) == querier.Unreachable {
			t.Errorf("unclassified: %v", err)
		}
		for _, s := range all {
			for i := range s.Samples {
				if s.Samples[i].At < 0 || i > 0 && s.Samples[i].At <= s.Samples[i-1].At {
					t.Errorf("out of order: %v", s.Samples)
				}
			}
		}
	})
}

// BenchmarkDecode reads one gzipped poll of 8,000 series.
func BenchmarkDecode(b *testing.B) {
	series := make([]string, 8000)
	for i := range series {
		series[i] = fmt.Sprintf(`{"metric":{"__name__":"DCGM_FI_DEV_GPU_UTIL","UUID":"GPU-%032d","Hostname":"node-%[1]d","exported_pod":"model-7d9f8c6b5-%[1]d",`+
			`"exported_namespace":"team","modelName":"NVIDIA H100 80GB HBM3","job":"dcgm-exporter"},"values":[`, i)
		for second := range 9 {
			series[i] += fmt.Sprintf(`[%d.123,"%d"],`, 1_800_000_000+15*second, crc32.ChecksumIEEE(fmt.Append(nil, i, second))%100)
		}
		series[i] = strings.TrimSuffix(series[i], ",") + "]}"
	}
	body := matrix(series...)
	var zipped strings.Builder
	writer := gzip.NewWriter(&zipped)
	if _, err := io.WriteString(writer, body); errors.Join(err, writer.Close()) != nil {
		b.Fatal("cannot compress the reply")
	}
	client := inMemory(reply(200, zipped.String(), "Content-Encoding", "gzip"))
	b.ReportAllocs()
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		if err := client.Range(b.Context(), "m", time.Minute, func(s *querier.Series) { s.ID() }); err != nil {
			b.Fatal(err)
		}
	}
}
