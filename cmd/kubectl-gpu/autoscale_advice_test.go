package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/autoscale"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/sizing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"k8s.io/apimachinery/pkg/version"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/ruled"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

const printChat = "autoscale deploy/chat --dry-run=client -o yaml "

func wantNo(t *testing.T, got, phrase string) {
	t.Helper()
	if strings.Contains(got, phrase) {
		t.Errorf("want no %q in:\n%s", phrase, got)
	}
}

func TestAutoscaleReadsGoalsAndSeveralMetrics(t *testing.T) {
	const latency = "--metric=inference_time_to_first_token_seconds "
	const two = "--metric=gpu_temperature --target=80 --options=stat=max --metric=gpu_demand --target=60 --ttft=2s"
	for flags, phrases := range map[string][]string{
		"--ttft=1.5s --percentile=99":                 {"name: gpu_demand", "ttft: 1s500ms", `percentile: "99"`},
		"--options=ttft=2s":                           {"name: gpu_demand", "ttft: 2s"},
		"--percentile=99":                             {"error: --percentile applies only to the first token"},
		"--tpot=50ms --percentile=99":                 {"error: --percentile applies only to the first token"},
		"--ttft=0":                                    {"error: --ttft must be a positive"},
		"--ttft=2s --percentile=0":                    {"error: --percentile must be"},
		"--ttft=2s --profile=training":                {"error: --ttft goes with"},
		"--ttft=2s --options=ttft=3s":                 {"two values for one option"},
		"--options=colour=red":                        {`unknown option "colour"`},
		"--options=stat=max,stat=min":                 {"stat=min is given another value"},
		"--options=gpus=sum --target=150":             {`averageValue: "150"`},
		latency + "--target=2s":                       {`averageValue: "2"`},
		latency + "--target=500ms":                    {"averageValue: 500m"},
		latency + "--target=500m":                     {"give a number or a time"},
		"--target=2s":                                 {"gpu_utilization is not in seconds"},
		"--target=50 --target=60 --metric=gpu_demand": {`averageValue: "60"`},
		two: {
			"name: gpu_temperature\n        selector:\n          matchLabels:\n            stat: max\n      target:\n        averageValue: \"80\"",
			"name: gpu_demand\n        selector:\n          matchLabels:\n            ttft: 2s\n      target:\n        averageValue: \"60\"",
		},
		two + " --keda":  {"- deployments.apps/gpu_temperature", "- deployments.apps/gpu_demand", "pods%3Dtotal%2Cttft%3D2s", `targetValue: "80"`},
		two + " --min=0": {"there is no gpu_temperature to wake"},
		"--metric=gpu_temperature --metric=gpu_demand --target=80 --target=60": {"write each --metric and then its own"},
		"--target=80 --metric=gpu_temperature --metric=gpu_demand":             {"write each --metric and then its own"},
	} {
		want(t, offline(t, "", printChat+flags), phrases...)
	}
}

func TestAutoscaleOnRules(t *testing.T) {
	api := clusterWithChat(1)
	api[reportPath] = &apierrors.StatusError{ErrStatus: metav1.Status{Status: "Failure", Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: report.UnknownMetric}}
	api[wire.Path("ml", wire.RulesRoute)] = func(r *http.Request) any {
		asked := r.URL.Query().Get("resource") + "/" + r.URL.Query().Get("metric")
		return ruled.Explanation{Metric: &ruled.MetricExplanation{Defined: asked == "/backlog" || asked == "pods/sessions"}}
	}
	want(t, api.run(t, printChat+"--metric=backlog --target=30 --options=queue=jobs --min=0"), "type: External", "queue: jobs", `averageValue: "30"`, "exit 0")
	want(t, api.run(t, printChat+"--metric=sessions --target=5"), "type: Pods", "name: sessions")
	want(t, api.run(t, printChat+"--metric=backlog --target=30 --keda"), "error: --keda does not work with backlog")
	want(t, api.run(t, printChat+"--metric=neither --target=1"), "error: "+report.UnknownMetric)
}

func TestAutoscaleFollowsTheAdviceForWhatItMeasures(t *testing.T) {
	created := metav1.NewTime(time.Now().Add(-2 * time.Hour).Truncate(time.Second))
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(created.Add(7 * time.Minute))}
	pod := corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &created, Conditions: []corev1.PodCondition{ready}}}
	pod.CreationTimestamp = created
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: created}}}}
	load := history.Load{Step: metav1.Duration{Duration: time.Minute}, BusyPods: slices.Repeat([]float64{20}, 1440)}
	api := clusterWithChat(1)
	api[podsPath] = corev1.PodList{Items: []corev1.Pod{pod}}
	api[wire.Path("ml", wire.LoadRoute)] = load
	for release, hasTolerance := range map[string]bool{"v1.34.2": false, "v1.35.0-gke.100": true} {
		api["/version"] = version.Info{GitVersion: release}
		advice := sizing.Advise(sizing.Facts{StartTime: 7 * time.Minute, Load: load.BusyPods, Step: time.Minute, HasGoals: true, HasTolerance: hasTolerance})
		got := api.run(t, printChat+"--ttft=2s")
		want(t, got, advice.Why.Target, advice.Why.ScaleUp, advice.Why.ScaleDown, advice.Why.Tolerance, fmt.Sprintf(`averageValue: "%g"`, advice.Target))
		if strings.Contains(got, "  tolerance: ") != (advice.Tolerance != nil) {
			t.Errorf("on %s, want the tolerance %v in:\n%s", release, advice.Tolerance, got)
		}
	}
	want(t, api.run(t, printChat+"--ttft=2s --tpot=100ms"), "tpot is a mean", `averageValue: "70"`)
}

func TestAutoscaleWarnsOfARawLatency(t *testing.T) {
	want(t, clusterWithChat(1).run(t, printChat+"--metric=inference_time_to_first_token_seconds --target=2s"), "is a raw latency", "with --ttft", "exit 0")
}

func TestASecondRunKeepsWhatTheFirstDerived(t *testing.T) {
	api := clusterWithChat(1)
	var first autoscalingv2.HorizontalPodAutoscaler
	if err := json.Unmarshal([]byte(offline(t, "", "autoscale deploy/chat --ttft=2s --target=63 --dry-run=client -o json")), &first); err != nil {
		t.Fatal(err)
	}
	first.Spec.Behavior.ScaleDown.StabilizationWindowSeconds = new(int32(777))
	api[hpasPath] = autoscalingv2.HorizontalPodAutoscalerList{Items: []autoscalingv2.HorizontalPodAutoscaler{first}}
	want(t, api.run(t, printChat+"--ttft=2s"), "keeps its behavior and its target of 63", `averageValue: "63"`, "777")
	want(t, api.run(t, printChat+"--ttft=2s --target=50"), `averageValue: "50"`, "777")
	wantNo(t, api.run(t, printChat+"--ttft=2s --overwrite"), "WindowSeconds: 777")
	delete(api, "POST "+hpasPath)
	failed := api.run(t, "autoscale deploy/chat --ttft=3s")
	want(t, failed, "error: ")
	wantNo(t, failed, "keeps its behavior")

	keda := offline(t, "", "autoscale deploy/chat --ttft=2s --target=63 --keda --dry-run=client -o json")
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal([]byte(keda), &list); err != nil {
		t.Fatal(err)
	}
	api["/apis/keda.sh/v1alpha1/namespaces/ml/scaledobjects/chat"] = list.Items[len(list.Items)-1]
	want(t, api.run(t, printChat+"--ttft=2s --keda"), `targetValue: "63"`)
}

func TestAutoscaleComparesTheGracePeriodWithTheRequests(t *testing.T) {
	run := func(period *int64, requestSeconds float64, command ...string) string {
		api := clusterWithChat(1)
		pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "server", Command: command}}, TerminationGracePeriodSeconds: period}
		api[chatPath] = appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: pod}}}
		measured := report.Item{Values: map[string]report.Value{gpu.DemandMetric: {Capacity: &report.Capacity{RequestSeconds: requestSeconds}}}}
		api.reports(map[string]report.Value{gpu.DemandMetric: {Pods: []report.Item{measured, {}}}})
		return api.run(t, printChat+"--profile=llm")
	}
	want(t, run(nil, 20), "get 30s to stop", "20s on average", "kubectl patch deployment/chat -n ml", `"terminationGracePeriodSeconds":135`, "exit 0")
	wantNo(t, run(new(int64(120)), 20), "cut answers")
	wantNo(t, run(nil, 0), "cut answers")
	want(t, run(new(int64(120)), 20, "vllm", "serve"), "drops its requests", "--shutdown-timeout=120")
	want(t, run(new(int64(330)), 66, "vllm", "serve", "--shutdown-timeout=5"), "5s after it is told", "66s on average", "--shutdown-timeout=330", "terminationGracePeriodSeconds to 345")
	wantNo(t, run(new(int64(120)), 20, "vllm", "serve", "--shutdown-timeout=110"), "answers")
}

func TestAutoscaleSaysEachThingOnce(t *testing.T) {
	for _, bad := range []string{"500us", "-1s"} {
		if got := offline(t, "", printChat+"--ttft="+bad); got != "error: --ttft must be a positive number of whole milliseconds, such as 2s" {
			t.Errorf("--ttft=%s: got %q", bad, got)
		}
	}
	got := offline(t, "", printChat+"--metric=gpu_demand --target=50 --metric=gpu_demand --target=60")
	want(t, got, `averageValue: "60"`)
	wantNo(t, got, `averageValue: "50"`)
}

func TestAutoscaleWarnsOfTargetsAndGoals(t *testing.T) {
	api := clusterWithChat(1)
	slow := &report.Capacity{Goal: report.Goal{Seconds: 2, Percentile: 95, SecondsAlone: 3, Unreachable: true}}
	api.reports(map[string]report.Value{gpu.DemandMetric: {Pods: []report.Item{{Values: map[string]report.Value{gpu.DemandMetric: {Capacity: slow}}}}}})
	want(t, api.run(t, printChat+"--metric=gpu_demand --target=150"), "keeps the pods overloaded", "exit 0")
	want(t, api.run(t, printChat+"--metric=gpu_demand --target=2"), "50 times the pods", "exit 0")
	wantNo(t, api.run(t, printChat+"--metric=gpu_demand --target=70"), "Warning")
	want(t, api.run(t, printChat+"--ttft=2s"), "No number of pods can meet the ttft option", "exit 0")
}

// scaleChatOn gives the Deployment an HPA on one metric of its pods.
func (api apiServer) scaleChatOn(metric string) {
	autoscaler := autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "chat", Namespace: "ml"}}
	autoscaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "chat"}
	autoscaler.Spec.Metrics = []autoscalingv2.MetricSpec{autoscale.PodsMetric(metric, nil, 70)}
	api[hpasPath] = autoscalingv2.HorizontalPodAutoscalerList{Items: []autoscalingv2.HorizontalPodAutoscaler{autoscaler}}
}

func TestALatencyFromARuleIsARawLatency(t *testing.T) {
	api := clusterWithChat(1)
	api[reportPath] = &apierrors.StatusError{ErrStatus: metav1.Status{Status: "Failure", Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: report.UnknownMetric}}
	api[wire.Path("ml", wire.RulesRoute)] = ruled.Explanation{Metric: &ruled.MetricExplanation{Defined: true, Series: "vllm:time_to_first_token_seconds_bucket"}}
	want(t, api.run(t, printChat+"--metric=p95 --target=2s"), "p95 is a raw latency", `averageValue: "2"`, "exit 0")
	api.scaleChatOn("p95")
	want(t, api.run(t, "explain deploy/chat"), "The HPA scales on p95. A latency")
}

func TestDoctorChecksTheGracePeriod(t *testing.T) {
	api := clusterWithChat(1)
	api.scaleChatOn(gpu.DemandMetric)
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "server"}}}
	api[chatPath] = appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: pod}}}
	measured := report.Item{Values: map[string]report.Value{gpu.DemandMetric: {Capacity: &report.Capacity{RequestSeconds: 66}}}}
	api.reports(map[string]report.Value{gpu.DemandMetric: {Pods: []report.Item{measured}}})
	forbidden := &apierrors.StatusError{ErrStatus: metav1.Status{Status: "Failure", Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden}}
	api["/api/v1/nodes"] = forbidden
	api[wire.Path("", wire.RulesRoute)] = forbidden
	api[wire.Path("ml", wire.RulesRoute)] = ruled.Explanation{Metric: &ruled.MetricExplanation{}}
	want(t, api.run(t, "doctor"), "HPA ml/chat: Scaling down may cut answers")
}
