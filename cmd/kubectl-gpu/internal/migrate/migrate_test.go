package migrate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/autoscale"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
)

func parseRule(metricsQuery string) (*promrules.File, error) {
	return promrules.Parse("f", fmt.Appendf(nil, "rules: [{seriesQuery: up, metricsQuery: %q}]", metricsQuery))
}

func ruleWith(t *testing.T, metricsQuery string) *promrules.Rule {
	t.Helper()
	file, err := parseRule(metricsQuery)
	if err != nil {
		t.Fatal(err)
	}
	return file.Custom[0]
}

func TestSuggestConvertsTheTarget(t *testing.T) {
	const all = "<<.Series>>{<<.LabelMatchers>>}"
	for _, test := range []struct{ series, query, target, want string }{
		{"DCGM_FI_DEV_GPU_UTIL", "avg(" + all + ") by (<<.GroupBy>>) / 100", "700m", `{"name":"gpu_utilization"},"target":{"type":"AverageValue","averageValue":"70"}`},
		{"DCGM_FI_DEV_FB_USED", "sum by (pod) (" + all + ") / 1024", "2", `"averageValue":"2147483648"`},
		{"DCGM_FI_DEV_GPU_UTIL", "sum(max_over_time(" + all + "[5m])) by (pod)", "80", `{"gpus":"sum","stat":"max","window":"5m"}`},
		{"vllm:num_requests_waiting", "sum(" + all + ") by (pod)", "4", `"inference_requests_waiting"`},
		{"vllm:kv_cache_usage_perc", "100 * " + all, "80", `"averageValue":"80"`},
		{"DCGM_FI_DEV_GPU_UTIL", "avg(" + all + ") by (pod) + 5", "80", "null"},
		{"DCGM_FI_DEV_GPU_UTIL", "avg(" + all + ") by (pod) / 0", "80", "null"},
		{"vllm:num_requests_waiting", `sum(<<.Series>>{<<.LabelMatchers>>,model_name="a"}) by (pod)`, "4", "null"},
		{"DCGM_FI_PROF_GR_ENGINE_ACTIVE", all, "1", "null"},
		{"DCGM_FI_DEV_GPU_UTIL", "(avg(" + all + ") by (pod)) / (10 * 10) # a share", "700m", `"averageValue":"70"`},
		{"DCGM_FI_DEV_GPU_UTIL", "avg_over_time(" + all + "[1d])", "80", `{"window":"` + autoscale.ShortDuration(timing.Default().MaxWindow)},
		{"", "DCGM_FI_DEV_GPU_UTIL{<<.LabelMatchers>>}", "80", `"gpu_utilization"`},
		{"DCGM_FI_DEV_GPU_UTIL", "100 / " + all, "80", "null"},
		{"DCGM_FI_DEV_GPU_UTIL", "avg_over_time(" + all + "[5m] offset 1h)", "80", "null"},
		{"DCGM_FI_DEV_GPU_UTIL", "avg_over_time(" + all + "[5m:1m])", "80", "null"},
		{"DCGM_FI_DEV_GPU_UTIL", "avg(" + all + ") without (pod)", "80", "null"},
		{"DCGM_FI_DEV_GPU_UTIL", "avg(" + all, "80", "null"},
		{"http_requests", all, "4", "null"},
	} {
		spec := autoscale.PodsMetric("theirs", nil, 1)
		spec.Pods.Target.AverageValue = new(resource.MustParse(test.target))
		autoscaler := &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{Metrics: []autoscalingv2.MetricSpec{spec}}}
		asked, _ := (&env.Env{}).MetricOf("a", spec, "")
		got, _ := json.Marshal(suggest(autoscaler, 0, asked, ruleWith(t, test.query), test.series))
		if !strings.Contains(string(got), test.want) || test.want == "null" && string(got) != "null" {
			t.Errorf("%s: got %s, want %s", test.query, got, test.want)
		}
	}
}

func FuzzSimpleQuery(f *testing.F) {
	f.Add("100*avg(max_over_time(<<.Series>>{<<.LabelMatchers>>}[5m]))by(pod)/1e3")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseRule(text); err != nil {
			return
		}
		if q, ok := parseSimpleQuery(ruleWith(t, text), "up"); ok && !(q.factor > 0 && dialect.ValidName(q.series)) {
			t.Errorf("got %+v", q)
		}
	})
}

func TestFindRules(t *testing.T) {
	source := corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: "rules"},
		Items:                []corev1.KeyToPath{{Key: "mine", Path: "renamed.yaml"}},
	}}
	for _, test := range []struct{ args, mountPath, subPath, want string }{
		{"--config=/etc/adapter/config.yaml", "/etc/adapter/", "", "config.yaml"},
		{"--v=4 --config /etc/adapter/renamed.yaml", "/etc/adapter", "", "mine"},
		{"--config=/etc/file", "/etc/file", "config.yaml", "config.yaml"},
		{"--config=/etc/adapter2/config.yaml", "/etc/adapter", "", ""},
	} {
		mount := corev1.VolumeMount{Name: "v", MountPath: test.mountPath, SubPath: test.subPath}
		container := corev1.Container{Args: strings.Fields(test.args), VolumeMounts: []corev1.VolumeMount{mount}}
		_, file, _ := findRules(&corev1.PodSpec{Containers: []corev1.Container{container}, Volumes: []corev1.Volume{{Name: "v", VolumeSource: source}}})
		if file.key != test.want {
			t.Errorf("%s: got %+v, want the key %q", test.args, file, test.want)
		}
	}
}

func TestDifferences(t *testing.T) {
	theirs := map[string]float64{"near": 100, "far": 100, "zero": 0, "theirs": 1}
	ours := map[string]float64{"near": 105, "far": 80, "zero": 0, "ours": 1}
	if got := differences(theirs, ours); !slices.Equal(got, []string{"far", "ours", "theirs"}) {
		t.Errorf("got %v", got)
	}
}
