package serving_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/pools"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// counter is a series that grows by so much each second.
func counter(series string, perSecond float64) string {
	for step := range 12 {
		series += fmt.Sprint(" ", 1000+perSecond*float64(step)*fixture.Step.Seconds())
	}
	return series + "\n"
}

// histogram has the bounds 1 and 2.5.
func histogram(name, labels string, upTo1, upTo2point5, all float64) string {
	of := name + "_bucket{" + labels
	return counter(of+",le=1}", upTo1) + counter(of+",le=2.5}", upTo2point5) + counter(of+",le=+Inf}", all)
}

func attainmentOf(t *testing.T, s *serving.Server, options string) string {
	request := report.Request{Namespace: fixture.Namespace, Kind: "Deployment", Name: "web", Metrics: []string{gpu.DemandMetric}, Options: options, Detail: true}
	result, err := s.Report(t.Context(), request, &sync.Mutex{})
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, a := range result.Attainment {
		words = append(words, a.Option+" at "+a.Source)
		if a.Share != nil {
			words = append(words, fmt.Sprintf("%.0f-%.0f shed %.0f", a.Share.AtLeast, a.Share.AtMost, a.Share.Shed))
		}
	}
	return strings.Join(words, " ")
}

func TestAttainment(t *testing.T) {
	const firstToken = "vllm:time_to_first_token_seconds"
	servers := histogram(firstToken, "+a", 9, 9, 9) + histogram(firstToken, "+b", 0, 0.5, 1)
	picker := "llm_d_epp_ready_endpoints{+epp} 2\n" + counter("llm_d_epp_request_total{+epp,target_model_name=m}", 8) +
		counter("llm_d_epp_request_error_total{+epp,target_model_name=m,error_code=ResourceExhausted}", 2)
	streamed := histogram("llm_d_epp_request_ttft_seconds", "+epp,target_model_name=m,streaming=true", 1, 1.5, 2)
	for title, test := range map[string]struct{ series, options, want string }{
		"pods count by their traffic":  {servers, "ttft=1s", "ttft at pods 90-90 shed 0"},
		"a goal inside a bucket":       {servers, "ttft=2s", "ttft at pods 90-95 shed 0"},
		"a goal with no histogram":     {servers, "tpot=50ms", "tpot at "},
		"a gateway with no histogram":  {servers + picker, "ttft=1s", "ttft at pods 72-72 shed 20"},
		"a gateway that times a share": {servers + picker + streamed, "ttft=2s", "ttft at gateway 40-60 shed 20"},
	} {
		s, _ := start(t, test.series, "a", "b")
		if strings.Contains(test.series, "epp") {
			addPicker(s)
		}
		if got := attainmentOf(t, s, test.options); got != test.want {
			t.Errorf("%s: got %q, want %q", title, got, test.want)
		}
	}
}

func TestNoGoalPollsNoBuckets(t *testing.T) {
	s, _ := start(t, "vllm:num_requests_running{+a} 1", "a")
	attainmentOf(t, s, "")
	if state := s.Samples.Demand(t.Context()); poll.IsInUse(state, gpu.TimeToFirstToken) || poll.IsInUse(state, gpu.TimePerToken) {
		t.Error("buckets are polled")
	}
}

func TestStaleDemandNamesItsSeries(t *testing.T) {
	stopped := "vllm:kv_cache_usage_perc{+a} 0.5 0.5 0.5" + strings.Repeat(" _", 12)
	s, _ := start(t, "vllm:num_requests_running{+a} 1\nvllm:num_requests_waiting{+a} 0\n"+stopped, "a")
	if got := ask(t.Context(), s, "team/pods/a/gpu_demand"); !strings.Contains(got, "reading of vllm:kv_cache_usage_perc is older") {
		t.Errorf("got %s", got)
	}
}

// addPicker puts the pods behind an endpoint picker whose pod is "epp".
func addPicker(s *serving.Server) {
	ofPicker := map[string]string{"app": "epp"}
	pod := fixture.Pod("epp", time.Now())
	pod.Labels = ofPicker
	s.Cluster.PutPod(pod)
	s.Cluster.Put(cluster.Service, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: fixture.Namespace, Name: "epp"}, Spec: corev1.ServiceSpec{Selector: ofPicker}})
	list := pools.List{fixture.Namespace: {{Selector: labels.SelectorFromSet(labels.Set{"app": "web"}), Picker: "epp"}}}
	s.Gateways = serving.NewGateways(func() (pools.List, bool) { return list, true }, nil)
}
