package trace

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// oneLoad keeps one pod busy for five minutes, and then two.
func oneLoad() map[string]string {
	var log strings.Builder
	for second := range 601 {
		for range 1 + min(1, second/300) {
			fmt.Fprintf(&log, `{"start_time":%q,"path":"/v1/é","duration":1000}`+"\n", time.Unix(int64(1709294400+second), 0).UTC().Format("2006-01-02T15:04:05.000Z"))
		}
	}
	const grafana = "\ufeffsep=,\r\n\"Time\",\"web-0\",\"{pod=\"\"web-1\"\", gpu=\"\"0\"\"}\",\"{pod=\"\"web-1\"\", gpu=\"\"1\"\"}\"\r\n" +
		"2024-03-01 12:00:00,100%,,\r\n2024-03-01 12:05:00,100%,100%,100%\r\n2024-03-01 12:10:00,100%,100%,100%\r\n"
	const reply = `{"status":"success","data":{"resultType":"matrix","result":[
		{"metric":{"__name__":"DCGM_FI_PROF_GR_ENGINE_ACTIVE","exported_pod":"web-0"},"values":[[1709294400,"1"],[1709294700,"1"],[1709295000,"1"]]},
		{"metric":{"exported_pod":"web-1"},"values":[[1709294400,"NaN"],[1709294700,"100"],[1709295000,"100"]]},
		{"metric":{"pod":"dcgm-exporter"},"values":[[1709294400,"3"]]}]}}`
	return map[string]string{
		"steps":                 "time,load\n0,1\n300,2\n600,2",
		"Grafana":               grafana,
		"Grafana, resaved":      strings.NewReplacer(",", ";", "%", ",0 %").Replace("Time,a,b\n0,100%\n300,100%,100%\n600,100%,100%"),
		"Prometheus":            reply,
		"an access log":         log.String(),
		"an access log in CRLF": "\ufeff" + strings.ReplaceAll(log.String(), "\n", "\r\n\r\n"),
		"an array of requests":  "[" + strings.ReplaceAll(strings.TrimSpace(log.String()), "\n", ",\n") + "]",
	}
}

func TestOneLoadInEveryForm(t *testing.T) {
	want := slices.Concat(slices.Repeat([]float64{1}, 300), slices.Repeat([]float64{2}, 301))
	for name, text := range oneLoad() {
		got, err := parse(text)
		if err != nil || !slices.Equal(got.Load, want) {
			t.Errorf("%s reads differently: %v", name, err)
		}
	}
}

func TestMistakesInTheOtherForms(t *testing.T) {
	const request = `{"start_time":"2024-03-01T12:00:00Z","duration":1500}` + "\n"
	matrix := func(series string) string {
		return `{"status":"success","data":{"resultType":"matrix","result":[` + "\n" + series + "]}}"
	}
	for text, want := range map[string]string{
		"Time,requests\n0,5\n600,7":                           `line 2: "5" under "requests" could be anything`,
		"Time,web-0,Total\n0,5%,5%":                           `line 1: the column "Total" is not a pod`,
		"Time,web-0\n0,0.5\n600,0.7":                          "line 3: the highest utilization is 0.7",
		"Time,web-0\n0,5%\n600,lots":                          `line 3: "lots" is not a number`,
		request + "[2024-03-01][info] started\n":              "line 2: this is not a JSON object",
		request + "\n" + request[:30]:                         "line 3: the JSON that begins here is cut short",
		request + strings.Replace(request, "1500", `"-"`, 1):  `line 2: "duration" has no value`,
		strings.Replace(request, "1500", "1.5", 1):            "line 1: a duration of 1.5 may not be in milliseconds",
		`{"path":"/"}`:                                        "line 1: a request needs start_time",
		`{"status":"OK","data":{}}`:                           `status is "OK"`,
		`{"status":"error","error":"bad query"}`:              "an error from Prometheus",
		`{"status":"success","data":{"resultType":"vector"}}`: "not the result of a range query",
		matrix(`{"metric":{},"values":[[0,"5"]]}`):            "query the utilization by (pod)",
		matrix(`{"metric":{"pod":"a"},"values":[[0,"500"]]}`): "line 2: a utilization of 500% is impossible",
		matrix(`{"metric":{"__name__":"DCGM_FI_DEV_GPU_TEMP","pod":"a"},"values":[[0,"50"]]}`): "line 2: DCGM_FI_DEV_GPU_TEMP is not a utilization",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}
