package main

import (
	"encoding/json"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/ruled"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// night is a cluster whose workload the HPA of "autoscale --min=0" has put to sleep. A test changes it, and then runs a command.
type night struct {
	replicas int32
	pods     []corev1.Pod
	hpa      autoscalingv2.HorizontalPodAutoscaler
	scaled   *keda.ScaledObject
	gateway  *report.Gateway
	values   map[string]report.Value
	// pickerConfig is in the picker's ConfigMap. more is what else the API has.
	pickerConfig string
	more         apiServer
}

func newNight(t *testing.T) *night {
	n := &night{gateway: picker(), pickerConfig: holdsFor("10m"), more: apiServer{}}
	n.values = map[string]report.Value{gpu.DemandMetric: {Value: new(0.0), Combine: gpu.Total, Gateway: n.gateway}}
	if err := yaml.Unmarshal([]byte(offline(t, "", letSleep+" -n ml --dry-run=client -o yaml")), &n.hpa); err != nil {
		t.Fatal(err)
	}
	overNoPods := autoscalingv2.MetricValueStatus{AverageValue: resource.NewMilliQuantity(math.MinInt64, resource.DecimalSI)}
	n.hpa.Status = autoscalingv2.HorizontalPodAutoscalerStatus{
		LastScaleTime:  new(metav1.NewTime(time.Now().Add(-time.Minute))),
		Conditions:     []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScalingActive, Status: corev1.ConditionTrue}},
		CurrentMetrics: []autoscalingv2.MetricStatus{{Type: "Object", Object: &autoscalingv2.ObjectMetricStatus{Metric: n.hpa.Spec.Metrics[0].Object.Metric, Current: overNoPods}}},
	}
	return n
}

func holdsFor(ttl string) string {
	return "featureGates: [flowControl]\nflowControl: {defaultRequestTTL: " + ttl + "}"
}

func (n *night) stop(reason string) {
	n.hpa.Status.Conditions[0].Status, n.hpa.Status.Conditions[0].Reason = corev1.ConditionFalse, reason
}

// addPod gives the workload a pod that was created 5 minutes ago, and has no value for this reason.
func (n *night) addPod(reason gpu.Reason, options ...fixture.PodOption) {
	pod := fixture.Pod("chat-0", time.Now(), append([]fixture.PodOption{fixture.Started(4 * time.Minute)}, options...)...)
	pod.CreationTimestamp = metav1.NewTime(time.Now().Add(-5 * time.Minute))
	n.replicas, n.pods = 1, []corev1.Pod{*pod}
	for _, name := range []string{gpu.DemandMetric, gpu.UtilizationMetric} {
		value := n.values[name]
		value.Pods = []report.Item{{Kind: "Pod", Name: pod.Name, Values: map[string]report.Value{name: without(reason, n.gateway)}}}
		n.values[name] = value
	}
}

func without(reason gpu.Reason, gateway *report.Gateway) report.Value {
	return report.Value{Problem: &report.Problem{Reason: string(reason), Cause: reason.Cause()}, Gateway: gateway}
}

var loading = fixture.Turned(false, 5*time.Minute)

// useOwnSignal makes it the HPA of a hand-made signal, with a second metric that needs pods.
func (n *night) useOwnSignal() {
	n.gateway = nil
	n.values = map[string]report.Value{"gateway_requests": {Value: new(0.0), Combine: gpu.Sum}}
	signal := n.hpa.Spec.Metrics[0].Object
	signal.Metric = autoscalingv2.MetricIdentifier{Name: "gateway_requests"}
	ofPods := &autoscalingv2.PodsMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: gpu.UtilizationMetric}, Target: signal.Target}
	n.hpa.Spec.Metrics = append(n.hpa.Spec.Metrics, autoscalingv2.MetricSpec{Type: "Pods", Pods: ofPods})
	n.hpa.Status.CurrentMetrics = append(n.hpa.Status.CurrentMetrics, autoscalingv2.MetricStatus{})
}

// useKEDA makes it the HPA that KEDA derives from the ScaledObject of "autoscale --min=0 --keda".
func (n *night) useKEDA(t *testing.T) {
	var list struct{ Items []*keda.ScaledObject }
	if err := yaml.Unmarshal([]byte(offline(t, "", letSleep+" --keda -n ml --dry-run=client -o yaml")), &list); err != nil {
		t.Fatal(err)
	}
	n.scaled = list.Items[len(list.Items)-1]
	n.more["/apis/keda.sh/v1alpha1/namespaces/ml/scaledobjects/chat"] = n.scaled
	n.more["/apis/keda.sh/v1alpha1/namespaces/ml/scaledobjects"] = map[string]any{"items": []any{n.scaled}}
	n.more[apiServices+"v1beta1.external.metrics.k8s.io"] = servedBy("keda")
	n.hpa.OwnerReferences = fixture.OwnedBy("ScaledObject", "chat")
	n.hpa.Spec.MinReplicas = new(int32(1))
	external := &autoscalingv2.ExternalMetricSource{Metric: autoscalingv2.MetricIdentifier{Name: "s0-metric-api-items-0-value"}, Target: n.hpa.Spec.Metrics[0].Object.Target}
	n.hpa.Spec.Metrics = []autoscalingv2.MetricSpec{{Type: "External", External: external}}
	n.stop("ScalingDisabled")
}

func (n *night) lastEvent(message string) {
	n.more["/api/v1/namespaces/ml/events"] = corev1.EventList{Items: []corev1.Event{{Message: message, LastTimestamp: *n.hpa.Status.LastScaleTime}}}
}

func (n *night) run(t *testing.T, line string) string {
	api := clusterWithChat(n.replicas)
	api.reports(n.values)
	api[hpasPath] = autoscalingv2.HorizontalPodAutoscalerList{Items: []autoscalingv2.HorizontalPodAutoscaler{n.hpa}}
	api[podsPath] = corev1.PodList{Items: n.pods}
	api[podsPath+"/epp"] = corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ml"}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{
			Args:         []string{"--pool-name", "chat", "-v", "3", "--config-file", "/config/epp.yaml"},
			VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/config"}},
		}},
		Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "epp"}},
		}}},
	}}
	api["/api/v1/namespaces/ml/configmaps/epp"] = corev1.ConfigMap{Data: map[string]string{"epp.yaml": n.pickerConfig}}
	maps.Copy(api, n.more)
	return api.run(t, line)
}

// findings returns each finding of explain, as in "ok Asleep".
func (n *night) findings(t *testing.T) string {
	output := n.run(t, "explain deploy/chat -o json")
	var x struct{ Findings show.Findings }
	if err := json.NewDecoder(strings.NewReader(output)).Decode(&x); err != nil {
		t.Fatal(output)
	}
	var words []string
	for _, f := range x.Findings {
		words = append(words, string(f.Severity)+" "+f.Reason)
	}
	return strings.Join(words, ", ")
}

func TestExplainASleepingWorkload(t *testing.T) {
	const unknownStart = "note StartTimeUnknown, "
	for title, test := range map[string]struct {
		change func(*night)
		want   string
	}{
		"asleep":     {func(n *night) { n.lastEvent("New size: 0; reason: All metrics below target") }, unknownStart + "ok Asleep"},
		"under KEDA": {func(n *night) { n.useKEDA(t) }, unknownStart + "ok Asleep"},
		"its ScaledObject is forbidden": {func(n *night) {
			n.useKEDA(t)
			n.more[keda.Path("ml", "chat")] = forbidden
		}, "warning NotChecked, note OtherMetric"},
		"on its own signal":   {(*night).useOwnSignal, "ok Asleep"},
		"its first pod loads": {func(n *night) { n.addPod(gpu.NotReady, loading) }, unknownStart + "ok Waking"},
		"its first pod loads, on its own signal": {func(n *night) {
			n.useOwnSignal()
			n.addPod(gpu.NotReady, loading)
			n.stop("FailedGetPodsMetric")
		}, "ok Waking"},
		"its first pod warms up": {func(n *night) {
			n.values[gpu.DemandMetric] = without(gpu.TooFewValues, n.gateway)
			n.addPod(gpu.WarmingUp, fixture.Turned(true, 0))
			n.stop("FailedGetObjectMetric")
		}, "ok Waking"},
		"its first pod crashes": {func(n *night) {
			n.useOwnSignal()
			n.addPod(gpu.NotReady, loading)
			n.pods[0].Status.ContainerStatuses[0].RestartCount = 3
			n.stop("FailedGetPodsMetric")
		}, "warning NotReady, problem HPAStopped"},
		"the controller cannot get the metric": {func(n *night) { n.stop("FailedGetObjectMetric") }, unknownStart + "problem HPAStopped"},

		"no gateway": {func(n *night) { n.values[gpu.DemandMetric] = without(gpu.NoPods, nil) }, "problem CannotWake"},
		"a gateway that cannot wake": {func(n *night) {
			n.gateway.CanWake = false
			n.values[gpu.DemandMetric] = without(gpu.NoPods, n.gateway)
		}, "problem CannotWake, warning NeverSleeps"},
		"the picker is not scraped": {func(n *night) {
			n.gateway.ScrapedPods = 0
			n.values[gpu.DemandMetric] = without(gpu.GatewayNotScraped, n.gateway)
		}, "problem GatewayNotScraped, note StartTimeUnknown"},
		"one of its replicas is not scraped": {func(n *night) { n.gateway.ReadyPods = 2 }, "warning GatewayNotScraped, " + unknownStart + "ok Asleep"},
		"it is blind":                        {func(n *night) { n.gateway.Blind = true }, "warning GatewayBlind, " + unknownStart + "ok Asleep"},
		"other models are asked for":         {func(n *night) { n.gateway.OtherModels = true }, "warning OtherModels, " + unknownStart + "ok Asleep"},

		"the gateway holds nothing": {func(n *night) { n.gateway.CanHold = false }, "warning GatewayGivesUp, ok Asleep"},
		"flow control is off":       {func(n *night) { n.pickerConfig = "plugins: []" }, "warning GatewayGivesUp, ok Asleep"},
		"it holds for its default":  {func(n *night) { n.pickerConfig = "featureGates: [flowControl]" }, "warning GatewayGivesUp, ok Asleep"},
		"it holds for ever":         {func(n *night) { n.pickerConfig = holdsFor("0s") }, "ok Asleep"},
		"a shell starts it": {func(n *night) {
			n.more[podsPath+"/epp"] = corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Command: []string{"sh", "-c", "epp --config-file /config/epp.yaml"}}}}}
		}, "note NotChecked, ok Asleep"},
		"its config is broken": {func(n *night) { n.pickerConfig = holdsFor("soon") }, "note NotChecked, ok Asleep"},
		"the first probe comes later": {func(n *night) {
			var chat appsv1.Deployment
			chat.Spec.Template.Spec.Containers = []corev1.Container{{ReadinessProbe: &corev1.Probe{InitialDelaySeconds: 600}}}
			n.more[chatPath] = chat
		}, "warning GatewayGivesUp, ok Asleep"},
		"a pod took longer": {func(n *night) {
			n.pickerConfig = holdsFor("4m")
			n.addPod(gpu.WarmingUp, fixture.Turned(true, 0))
		}, "warning GatewayGivesUp, ok Waking"},

		"by hand, in 1.37":         {func(n *night) { n.stop("ScalingDisabled") }, unknownStart + "warning ScalingDisabled"},
		"by hand, in 1.34":         {func(n *night) { n.lastEvent("New size: 3; reason: above target") }, unknownStart + "ok Asleep, warning ZeroByHand"},
		"created at zero, in 1.34": {func(n *night) { n.hpa.Status.LastScaleTime = nil }, unknownStart + "ok Asleep, warning ZeroByHand"},
	} {
		n := newNight(t)
		test.change(n)
		if got := n.findings(t); got != test.want {
			t.Errorf("%s: got %q, want %q, from:\n%s", title, got, test.want, n.run(t, "explain deploy/chat"))
		}
	}
}

func TestDoctorPassesAtNight(t *testing.T) {
	for _, usesKEDA := range []bool{false, true} {
		n := newNight(t)
		if usesKEDA {
			n.useKEDA(t)
		}
		n.more["/api/v1/nodes"] = corev1.NodeList{}
		n.more[report.Request{}.Path()] = report.Report{}
		n.more[wire.Path("", wire.RulesRoute)] = ruled.Explanation{}
		want(t, n.run(t, "doctor"), "deployment/chat sleeps", "exit 0")
	}
}

func TestExplainShowsThePathOnce(t *testing.T) {
	n := newNight(t)
	n.gateway.Arrived, n.gateway.Held, n.gateway.Shed, n.gateway.Served = 30, 40, 2.5, 20
	n.gateway.Roles = []report.PoolRole{{Role: "prefill", Pods: 1, Running: 5, Waiting: 20}, {Role: "decode", Pods: 2, Running: 75}}
	pod := report.Item{Kind: "Pod", Values: map[string]report.Value{gpu.DemandMetric: {Value: new(70.0), Gateway: n.gateway}}}
	n.useOwnSignal()
	n.values[gpu.DemandMetric] = report.Value{Pods: []report.Item{pod, pod}}
	n.hpa.Spec.Metrics[1].Pods.Metric.Name = gpu.DemandMetric
	output := strings.Join(strings.Fields(n.run(t, "explain deploy/chat")), " ")
	for _, phrase := range []string{
		"gateway chat (endpoint-picker), 1 of 1 pod scraped", "arrived 30/s, held 40, shed 2.5/s, served 20/s",
		"prefill 1 5 20 25%", "decode (this one) 2 75 0 75%",
	} {
		if strings.Count(output, phrase) != 1 {
			t.Errorf("want %q once in: %s", phrase, output)
		}
	}
}
