package explain

import (
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
)

func TestExplainAgreesWithTheController(t *testing.T) {
	cpu := autoscalingv2.MetricSpec{Resource: &autoscalingv2.ResourceMetricSource{Name: "cpu"}}
	withValue, without := &Metric{Proposed: new(1)}, &Metric{}
	for name, test := range map[string]struct {
		ours      []*Metric
		stoppedBy string
		want      string
	}{
		"another adapter's metric fails": {stoppedBy: "FailedGetResourceMetric", want: "HPAStopped"},
		"ours has no value":              {ours: []*Metric{without}, want: "NoValues"},
		"the controller cannot get ours": {ours: []*Metric{withValue}, stoppedBy: "FailedGetPodsMetric", want: "HPAStopped"},
		"it is paused":                   {ours: []*Metric{without}, stoppedBy: scalingDisabled},
		"all is well":                    {ours: []*Metric{withValue}},
	} {
		autoscaler := &autoscalingv2.HorizontalPodAutoscaler{}
		autoscaler.Spec.Metrics = []autoscalingv2.MetricSpec{cpu}
		if test.stoppedBy != "" {
			stopped := autoscalingv2.HorizontalPodAutoscalerCondition{Type: autoscalingv2.ScalingActive, Status: corev1.ConditionFalse, Reason: test.stoppedBy}
			autoscaler.Status.Conditions = append(autoscaler.Status.Conditions, stopped)
		}
		var findings show.Findings
		checkStatus(&findings, test.ours, autoscaler, 1)
		got := ""
		if findings.Err() != nil {
			got = findings[0].Reason
		}
		if got != test.want {
			t.Errorf("%s: got %+v, want the problem %q", name, findings, test.want)
		}
	}
}

func TestAnotherProblemDoesNotHideAStoppedHPA(t *testing.T) {
	autoscaler := &autoscalingv2.HorizontalPodAutoscaler{}
	autoscaler.Spec.Metrics = []autoscalingv2.MetricSpec{{Resource: &autoscalingv2.ResourceMetricSource{Name: "nvidia.com/gpu"}}}
	autoscaler.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScalingActive, Status: corev1.ConditionFalse}}
	findings := show.Findings{{Severity: show.Problem, Reason: "Pending"}}
	checkStatus(&findings, nil, autoscaler, 1)
	if len(findings) != 2 || !strings.Contains(findings[1].NextStep, "type Pods, named gpu_utilization") {
		t.Errorf("got %+v", findings)
	}
}
