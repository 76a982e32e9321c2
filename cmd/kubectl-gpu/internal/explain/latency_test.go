package explain

import (
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func withGoal(goal report.Goal, attainment ...report.Attainment) *Metric {
	goal.Seconds, goal.Percentile = 2, 95
	m := metricOf(percent, item("Pod", "a", report.Value{Value: new(50.0), Capacity: &report.Capacity{Goal: goal}}))
	m.Attainment = attainment
	return m
}

var inForce = report.Goal{SecondsAlone: 0.2, Usable: 0.7}

func measuredAt(atLeast, atMost float64) report.Attainment {
	return report.Attainment{
		Option: "ttft", Seconds: 2, Percentile: 95, Window: metav1.Duration{Duration: time.Minute}, Source: report.AtGateway,
		CountsShed: true, BoundBelow: 1, BoundAbove: 2.5, Share: &report.Share{AtLeast: atLeast, AtMost: atMost, Shed: 20},
	}
}

func TestFindingsOnGoals(t *testing.T) {
	notLLM := metricOf(percent, podWithout("a", gpu.NoServerSeries))
	notLLM.Attainment = []report.Attainment{{Option: "ttft"}}
	for title, test := range map[string]struct {
		metric *Metric
		want   string
	}{
		"it may be met":   {withGoal(inForce, measuredAt(90, 99)), ""},
		"it is missed":    {withGoal(inForce, measuredAt(72, 76)), "warning GoalMissed"},
		"no buckets":      {withGoal(inForce, report.Attainment{Option: "ttft"}), "note NoLatencyBuckets"},
		"unreachable":     {withGoal(report.Goal{SecondsAlone: 3, Usable: 1, Unreachable: true, AtLimit: true}), "warning UnreachableGoal"},
		"at its limit":    {withGoal(report.Goal{SecondsAlone: 0.6, Usable: 0.5, AtLimit: true}), "warning GoalAtLimit"},
		"no first tokens": {withGoal(report.Goal{Usable: 1}), "warning GoalNotMeasured"},
		"no LLM server":   {notLLM, "warning GoalNotMeasured"},
		"a raw latency":   {metricOf(report.Metric{Name: name, Signal: gpu.GatewayFirstToken}), "warning RawLatency"},
	} {
		var findings show.Findings
		checkLatencyGoals(&findings, test.metric)
		checkRawLatency(&findings, test.metric)
		if got := summary(findings); got != test.want {
			t.Errorf("%s: got %q, want %q", title, got, test.want)
		}
	}
}

func TestAGoalIsDescribed(t *testing.T) {
	var out strings.Builder
	withGoal(inForce, measuredAt(72, 76)).print(&out)
	for _, want := range []string{
		"leaves 70% of a pod's capacity",
		"Within ttft=2s in the last 1m: between 72% and 76% of the requests.",
		"with the wait there. The gateway shed 20% of the requests, which count as missed.",
		"no bound between 1s and 2.5s",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("want %q in:\n%s", want, &out)
		}
	}
}

func TestTheMinimumIsNamed(t *testing.T) {
	autoscaler := &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{Metrics: make([]autoscalingv2.MetricSpec, 1)}}
	for proposed, want := range []string{"minReplicas keeps it from going below 1", "nothing holds it back"} {
		if got := allIsWell([]*Metric{{Proposed: &proposed}}, autoscaler, 1); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestAdviceOnAMissedGoal(t *testing.T) {
	slowTokens := report.Attainment{Option: "tpot", Seconds: 0.05, Source: report.AtPods, Share: &report.Share{AtLeast: 10, AtMost: 30}}
	for _, test := range []struct {
		metric       *Metric
		want, wantNo string
	}{
		{withGoal(report.Goal{SecondsAlone: 1.9, Usable: 0.95, AtLimit: true}, measuredAt(50, 60)), "may be out of reach", "add replicas"},
		{withGoal(report.Goal{SecondsAlone: 3, Usable: 1, Unreachable: true}, measuredAt(0, 5)), "it is ignored", "The goal is"},
		{withGoal(inForce, measuredAt(72, 76)), "add replicas", "HPA"},
		{withGoal(inForce, slowTokens), "within the tpot option", "first token"},
	} {
		var findings show.Findings
		var out strings.Builder
		checkLatencyGoals(&findings, test.metric)
		findings.Print(&out)
		if !strings.Contains(out.String(), test.want) || strings.Contains(out.String(), test.wantNo) {
			t.Errorf("want %q and no %q in:\n%s", test.want, test.wantNo, &out)
		}
	}
}

func TestPodsShareACapacityWhateverTheirRequestsTake(t *testing.T) {
	pod := func(name string, seconds float64) report.Item {
		return item("Pod", name, report.Value{Value: new(50.0), Capacity: &report.Capacity{Batch: 8, RequestSeconds: seconds}})
	}
	if got := metricOf(percent, pod("a", 5), pod("b", 6)).capacities(); len(got) != 1 {
		t.Errorf("got %v, want one capacity", got)
	}
}
