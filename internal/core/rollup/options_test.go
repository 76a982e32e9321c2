package rollup_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/scene"
)

func TestBadOptionsAreRefused(t *testing.T) {
	w := scene.Scenario{}.Build(t)
	for question, want := range map[string]string{
		"gpu_utilization?source=rule":         "source=rule is not valid: valid values are builtin",
		"gpu_utilization?windw=5m":            `unknown option "windw": valid options are window, stat`,
		"gpu_utilization?stat=avrg":           "stat=avrg is not valid: valid values are mean, max",
		"gpu_utilization?window=16m":          "window=16m is not valid",
		"gpu_utilization?window=0s":           "window=0s is not valid",
		"gpu_utilization?stat!=max":           `option "stat" uses the operator "!="`,
		"gpu_utilization?window=1m,window=2m": `option "window" is given twice`,
		"gpu_utilization?capacity=4":          "option capacity is not valid for gpu_utilization",
		"gpu_demand?ttft=2":                   "ttft=2 is not valid",
		"gpu_demand?percentile=99":            "option percentile needs a goal",
		"gpu_demand?ttft=2s,percentile=0.95":  "percentile=0.95 is not valid",
		"gpu_utilization?ttft=2s":             "option ttft is not valid for gpu_utilization",
		"gpu_demand?capacity=NaN":             "capacity=NaN is not valid",
		"gpu_count?gpus=mean":                 "gpus=mean is not valid for gpu_count",
	} {
		name, text, _ := strings.Cut(question, "?")
		metric, _ := w.Catalog.Metric(name)
		options, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := rollup.ParseQuery(metric, options, w.Rules); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", question, err, want)
		}
	}
}
