package trace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/envelope"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// rangeSeries is one series in the reply to a Prometheus range query.
type rangeSeries struct {
	Labels gpu.Labels     `json:"metric"`
	Values jsontext.Value `json:"values"`

	line int
}

// errEnough stops a reading early.
var errEnough = errors.New("enough has been read")

// isReply is true if the first object has a status, and data or an error.
func isReply(file text) bool {
	r, err := openJSON(file)
	if err != nil {
		return false
	}
	hasStatus, hasContent := false, false
	err = r.eachField(func(name string) error {
		hasStatus = hasStatus || name == "status"
		hasContent = hasContent || name == "data" || name == "error"
		if hasStatus && hasContent {
			return errEnough
		}
		if name == "data" { // it comes first if the keys were sorted
			return r.readData(map[string]jsontext.Value{}, func(rangeSeries) error { return nil })
		}
		return r.SkipValue()
	})
	return errors.Is(err, errEnough)
}

func readRangeReply(file text) (*Trace, error) {
	// Where the workload is in exported_pod, a plain pod is the exporter of a free GPU.
	isExported := func(s rangeSeries) bool { return s.Labels["exported_pod"] != "" }
	anyExported := false
	err := eachSeries(file, func(s rangeSeries) error {
		anyExported = anyExported || isExported(s)
		return nil
	})
	if err != nil {
		return nil, err
	}
	catalog, _ := dialect.NewCatalog(dialect.Choices{}) // only a choice can be wrong
	t := &table{separator: ',', columns: []role{timeRole, podRole, utilizationRole}, labelsGPUs: true}
	t.rows = func(visit func(*row) error) error {
		var firstCluster *string
		err := eachSeries(file, func(s rangeSeries) error {
			if anyExported && !isExported(s) {
				return nil
			}
			if firstCluster == nil {
				firstCluster = new(s.Labels["cluster"])
			}
			if *firstCluster != s.Labels["cluster"] {
				return fmt.Errorf("line %d: this series is from another cluster than the first: query one cluster", s.line)
			}
			return s.eachReading(catalog, visit)
		})
		if err == nil && t.count == 0 {
			return errors.New("line 1: no series has both readings and a pod label: query the utilization by (pod)")
		}
		return err
	}
	return t.trace()
}

// eachSeries holds one series at a time. It checks the rest of the reply at the end, as that may come last.
func eachSeries(file text, visit func(rangeSeries) error) error {
	r, err := openJSON(file)
	if err != nil {
		return err
	}
	reply := object{fields: map[string]jsontext.Value{}, line: r.nextLine()}
	var refusal error
	err = r.eachField(func(name string) error {
		if name != "data" {
			return r.keep(reply.fields, name)
		}
		return r.readData(reply.fields, func(s rangeSeries) error {
			refusal = visit(s)
			return refusal
		})
	})
	if err != nil {
		return cmp.Or(refusal, r.notJSON(err, reply.line))
	}
	line := r.nextLine()
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return cmp.Or(r.cursor.failure, fmt.Errorf("line %d: more follows the reply: give one reply of Prometheus", line))
	}
	return checkReply(reply)
}

func (r jsonReader) keep(fields map[string]jsontext.Value, name string) error {
	value, err := r.ReadValue()
	fields[name] = value.Clone()
	return err
}

// readData visits the series, and puts the other fields with those of the reply.
func (r jsonReader) readData(fields map[string]jsontext.Value, visit func(rangeSeries) error) error {
	return r.eachField(func(name string) error {
		if name != "result" || !r.take('[') {
			return r.keep(fields, name)
		}
		for !r.take(']') {
			s := rangeSeries{line: r.nextLine()}
			if err := json.UnmarshalDecode(r.Decoder, &s); err != nil {
				return err
			}
			if err := visit(s); err != nil {
				return err
			}
		}
		return nil
	})
}

func checkReply(reply object) error {
	switch status := textOf(reply.fields["status"]); {
	case status != "success" && reply.fields["error"] == nil:
		return fmt.Errorf("line %d: the reply's status is %.40q, not \"success\": run the query again", reply.line, status)
	case status != "success":
		return fmt.Errorf("line %d: this is an error from Prometheus: %.200q", reply.line, textOf(reply.fields["error"]))
	case textOf(reply.fields["isPartial"]) == "true", warnsOfLostData(reply.fields["warnings"]):
		return fmt.Errorf("line %d: Prometheus says that this reply is incomplete: run the query again", reply.line)
	case textOf(reply.fields["resultType"]) != "matrix":
		return fmt.Errorf("line %d: this is not the result of a range query: ask /api/v1/query_range", reply.line)
	}
	return nil
}

func warnsOfLostData(list jsontext.Value) bool {
	if list == nil {
		return false
	}
	var warnings []string
	return json.Unmarshal(list, &warnings, lenient) != nil || envelope.CheckWarnings(warnings) != nil
}

// eachReading skips a series without a pod, which is a free GPU's.
func (s rangeSeries) eachReading(catalog *dialect.Catalog, visit func(*row) error) error {
	pod := cmp.Or(s.Labels["exported_pod"], s.Labels["pod_name"], s.Labels["k8s_pod_name"], s.Labels["pod"])
	if pod == "" {
		return nil
	}
	source, err := s.source(catalog)
	if err != nil {
		return err
	}
	current := row{line: s.line}
	current.cells[podRole] = cmp.Or(s.Labels["exported_namespace"], s.Labels["namespace"]) + "/" + pod
	pairs := jsonReader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(s.Values), lenient)}
	if !pairs.take('[') {
		return nil
	}
	for !pairs.take(']') {
		at, percent, ok := pairs.readPair()
		if !ok {
			return fmt.Errorf("line %d: this series does not have pairs of a time and a value", s.line)
		}
		if percent == "NaN" {
			continue
		}
		current.cells[timeRole], current.cells[utilizationRole] = at, asPercent(percent, source)
		if err := visit(&current); err != nil {
			return err
		}
	}
	return nil
}

func (r jsonReader) readPair() (at, value string, ok bool) {
	if !r.take('[') {
		return "", "", false
	}
	var cells [2]string
	for i := range cells {
		token, err := r.ReadToken()
		if err != nil {
			return "", "", false
		}
		cells[i] = token.String()
	}
	return cells[0], cells[1], r.take(']')
}

// asPercent lets a known name settle whether a value is a ratio or a percentage.
func asPercent(cell string, source *dialect.Source) string {
	if source == nil {
		return cell
	}
	value, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		return cell
	}
	converted, _ := source.Convert(value) // an impossible one is refused with the others
	return strconv.FormatFloat(converted, 'g', 12, 64) + "%"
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
