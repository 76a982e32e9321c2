package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// rangeSeries is one series in the reply to a Prometheus range query.
type rangeSeries struct {
	Labels gpu.Labels          `json:"metric"`
	Values [][2]jsontext.Value `json:"values"`

	line int
}

func readRangeReply(reply object, text string) (*Trace, error) {
	all, err := seriesIn(reply, text)
	if err != nil {
		return nil, err
	}
	// Where the workload is in exported_pod, a plain pod is the exporter of a free GPU.
	isExported := func(s rangeSeries) bool { return s.Labels["exported_pod"] != "" }
	if slices.ContainsFunc(all, isExported) {
		all = slices.DeleteFunc(all, func(s rangeSeries) bool { return !isExported(s) })
	}
	if other := slices.IndexFunc(all, func(s rangeSeries) bool { return s.Labels["cluster"] != all[0].Labels["cluster"] }); other >= 0 {
		return nil, fmt.Errorf("line %d: this series is from another cluster than the first: query one cluster", all[other].line)
	}
	catalog, _ := dialect.NewCatalog(dialect.Choices{}) // only a choice can be wrong
	t := &table{separator: ','}
	for _, s := range all {
		if err := s.addTo(t, catalog); err != nil {
			return nil, err
		}
	}
	if t.lines == nil {
		return nil, fmt.Errorf("line %d: no series has both readings and a pod label: query the utilization by (pod)", reply.line)
	}
	return t.trace()
}

func seriesIn(reply object, text string) ([]rangeSeries, error) {
	var data struct {
		Type   string           `json:"resultType"`
		Result []jsontext.Value `json:"result"`
	}
	warnings := textOf(reply.fields["warnings"])
	switch {
	case textOf(reply.fields["status"]) != "success":
		return nil, fmt.Errorf("line %d: this is an error from Prometheus: %.200q", reply.line, textOf(reply.fields["error"]))
	case textOf(reply.fields["isPartial"]) == "true", strings.Count(warnings, `"PromQL `) == 0 && strings.Contains(warnings, `"`):
		return nil, fmt.Errorf("line %d: Prometheus says that this reply is incomplete: run the query again", reply.line)
	case json.Unmarshal(reply.fields["data"], &data, lenient) != nil || data.Type != "matrix":
		return nil, fmt.Errorf("line %d: this is not the result of a range query: ask /api/v1/query_range", reply.line)
	}
	all := make([]rangeSeries, len(data.Result))
	lines, offset := lineCounter{text: text}, 0
	for i, raw := range data.Result {
		offset += max(0, strings.Index(text[offset:], string(raw)))
		all[i].line = lines.at(int64(offset))
		if json.Unmarshal(raw, &all[i], lenient) != nil {
			return nil, fmt.Errorf("line %d: series %d does not have labels and pairs of a time and a value", all[i].line, i+1)
		}
	}
	return all, nil
}

// addTo skips a series without a pod, which is a free GPU's.
func (s rangeSeries) addTo(t *table, catalog *dialect.Catalog) error {
	pod := cmp.Or(s.Labels["exported_pod"], s.Labels["pod_name"], s.Labels["k8s_pod_name"], s.Labels["pod"])
	if pod == "" {
		return nil
	}
	pod = cmp.Or(s.Labels["exported_namespace"], s.Labels["namespace"]) + "/" + pod
	source, err := s.source(catalog)
	if err != nil {
		return err
	}
	for _, pair := range s.Values {
		percent := textOf(pair[1])
		if percent == "NaN" {
			continue
		}
		// A known name settles whether it is a ratio or a percentage.
		if value, err := strconv.ParseFloat(percent, 64); err == nil && source != nil {
			converted, _ := source.Convert(value) // an impossible one is refused with the others
			percent = strconv.FormatFloat(converted, 'g', 12, 64) + "%"
		}
		t.addReading(s.line, textOf(pair[0]), pod, percent)
	}
	return nil
}

// source is nil for a name that no dialect has. It fails for one that is known not to be a utilization.
func (s rangeSeries) source(catalog *dialect.Catalog) (*dialect.Source, error) {
	name := s.Labels["__name__"]
	for _, signal := range gpu.Signals() {
		for _, source := range catalog.Sources(signal) {
			if source.Name == name && signal == gpu.Utilization {
				return source, nil
			}
			if source.Name == name {
				return nil, fmt.Errorf("line %d: %s is not a utilization: query one such as DCGM_FI_DEV_GPU_UTIL", s.line, name)
			}
		}
	}
	return nil, nil
}
