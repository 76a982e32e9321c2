package main

import (
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func picker() *report.Gateway {
	return &report.Gateway{Kind: "endpoint-picker", Name: "chat", Pods: []string{"epp"}, ReadyPods: 1, ScrapedPods: 1, CanWake: true, CanHold: true, Role: "decode"}
}

const letSleep = "autoscale deploy/chat --min=0"

func TestAutoscaleToZeroNeedsAGatewayThatWakes(t *testing.T) {
	unscraped := picker()
	unscraped.ScrapedPods = 0
	for title, test := range map[string]struct {
		demand report.Value
		want   []string
	}{
		"a picker":    {report.Value{Gateway: picker()}, []string{"chat created\nexit 0"}},
		"not scraped": {report.Value{Gateway: unscraped}, []string{"neither sleep nor wake yet", "bearer token", "created"}},
		"none":        {report.Value{}, []string{"error: --min=0 needs a gateway to wake deployment/chat"}},
		"Dynamo":      {report.Value{Gateway: &report.Gateway{Kind: "dynamo"}}, []string{"error:", "dynamo counts no request"}},
		"an outage":   {report.Value{Problem: &report.Problem{Cause: "Prometheus is down", Backend: true}}, []string{"error:", "because Prometheus is down"}},
	} {
		t.Run(title, func(t *testing.T) {
			api := clusterWithChat(1)
			api.reports(map[string]report.Value{gpu.DemandMetric: test.demand})
			want(t, api.run(t, letSleep), test.want...)
			want(t, api.run(t, letSleep+" --dry-run=client"), "created (dry run)")
		})
	}
}

func TestAutoscaleToZeroWithOtherAdapters(t *testing.T) {
	api := clusterWithChat(0)
	want(t, api.run(t, letSleep), "could not be asked", "so scale it to 1", "created")
	api[reportPath] = report.Report{}
	want(t, api.run(t, letSleep), "error: the adapter in this cluster is too old")
}

func TestAutoscaleOffersKEDAWhereZeroIsRefused(t *testing.T) {
	api := clusterWithChat(1)
	api["POST "+hpasPath] = apierrors.NewInvalid(schema.GroupKind{Kind: "HorizontalPodAutoscaler"}, "chat",
		field.ErrorList{field.Invalid(field.NewPath("spec", "minReplicas"), 0, "must be greater than or equal to 1")})
	want(t, api.run(t, letSleep), "error: this cluster cannot scale to zero", "--keda")
}

func TestASignalOfYourOwnWakesWithNoWait(t *testing.T) {
	const command = letSleep + " --metric=gateway_requests --target=10 --dry-run=client -o yaml"
	api := clusterWithChat(1)
	api.reports(nil)
	want(t, api.run(t, command), "name: gateway_requests", "stabilizationWindowSeconds: 0")

	var released autoscalingv2.HorizontalPodAutoscaler
	released.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "chat"}
	released.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(int32(60))}}
	api[hpasPath] = autoscalingv2.HorizontalPodAutoscalerList{Items: []autoscalingv2.HorizontalPodAutoscaler{released}}
	want(t, api.run(t, command), "stabilizationWindowSeconds: 60")
	want(t, api.run(t, command+" --overwrite"), "stabilizationWindowSeconds: 0")
}
