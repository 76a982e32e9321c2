package released

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/hpalog"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// descriptionSyntax reads a prometheus.Desc, which gives its name and labels only as text.
var descriptionSyntax = regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}`)

func writtenLabelsByName() map[string][]string {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		(&hpalog.Collector{}).Describe(descriptions)
	}()
	written := map[string][]string{}
	for description := range descriptions {
		parts := descriptionSyntax.FindStringSubmatch(description.String())
		written[parts[1]] = strings.Split(parts[2], ",")
	}
	return written
}

// Users' dashboards and alerts name these series. Each line of series.txt is a name and its labels.
func TestSeriesAreStillWritten(t *testing.T) {
	written := writtenLabelsByName()
	for line := range strings.Lines(string(readFile(t, second+"series.txt"))) {
		name, labels, _ := strings.Cut(strings.TrimSpace(line), " ")
		for label := range strings.SplitSeq(labels, ",") {
			if !slices.Contains(written[name], label) {
				t.Errorf("%s is no longer written with the label %s", name, label)
			}
		}
	}
}

// The names are spelled out, so that this fails if the writer and the reader change together.
func TestStoredSeriesAreStillRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		minute := func(n int) time.Time { return time.Now().Add(time.Duration(n-60) * time.Minute) }
		during := func(from, until int, name, labels string, value float64) fixture.Series {
			series := fmt.Sprintf("gpu_metrics_adapter_%s{hpa_namespace=ml,hpa=web,%s}", name, labels)
			return fixture.Steady(series, minute(from).Add(time.Second), minute(until), value)
		}
		const metric = "metric=gpu_utilization,position=0"
		store := fixture.Store(
			during(0, 20, "hpa_replicas", "size=desired", 2),
			during(20, 60, "hpa_replicas", "size=desired", 4),
			during(0, 60, "hpa_replicas", "size=max", 4),
			during(20, 60, "hpa_last_change_timestamp_seconds", "", float64(minute(20).Unix())),
			during(20, 60, "hpa_limited", "reason=TooManyReplicas", 1),
			during(0, 60, "hpa_target", metric, 70),
			during(0, 60, "hpa_value", metric, 60),
			during(20, 60, "hpa_value_at_last_change", metric, 99),
			during(0, 60, "hpa_pods_counted", metric, 1),
			during(0, 60, "hpa_pods_omitted", metric+",reason=NotReady", 1),
		)
		got, err := hpalog.ReadTimeline(t.Context(), store, gpu.Ref{Namespace: "ml", Name: "web"}, hpalog.Last(time.Hour))
		if err != nil || len(got.Changes) != 1 {
			t.Fatalf("got %+v, %v", got, err)
		}
		change := got.Changes[0]
		if change.From != 2 || change.To != 4 || !change.ByHPA || !slices.Equal(change.Limits, []string{"TooManyReplicas"}) {
			t.Errorf("got %+v", change)
		}
		want := &history.Cause{Metric: "gpu_utilization", Unit: gpu.Percent, Value: 99, Target: 70, Counted: 1, LeftOut: map[string]int{"NotReady": 1}}
		if !reflect.DeepEqual(change.Cause, want) {
			t.Errorf("got the cause %+v, want %+v", change.Cause, want)
		}
		if len(got.Spans) != 1 || got.Spans[0].Kind != history.AtMaximum {
			t.Errorf("got the spans %+v, want one at the maximum", got.Spans)
		}
	})
}
