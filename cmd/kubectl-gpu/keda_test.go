package main

import (
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// The states in this file are those that KEDA 2.20.2 shows.

// pauseKEDA sets an annotation. Every pause but that of scaling out deletes the HPA.
func (n *night) pauseKEDA(annotation, value string) {
	n.scaled.Annotations = map[string]string{"autoscaling.keda.sh/" + annotation: value}
	if annotation != "paused-scale-out" {
		n.removeHPA()
	}
}

func (n *night) removeHPA() { n.more[hpasPath] = autoscalingv2.HorizontalPodAutoscalerList{} }

func (n *night) failKEDA(condition string, status metav1.ConditionStatus, event string) {
	n.scaled.Status.Conditions = []metav1.Condition{{Type: condition, Status: status, Message: "a trigger fails"}}
	hourAgo := metav1.NewMicroTime(time.Now().Add(-time.Hour))
	n.more["/api/v1/namespaces/ml/events"] = corev1.EventList{Items: []corev1.Event{
		{Message: "a fault that was mended", EventTime: metav1.NewMicroTime(time.Now().Add(-time.Minute))},
		{Message: event, EventTime: hourAgo, Series: &corev1.EventSeries{LastObservedTime: metav1.NowMicro()}},
	}}
}

func TestExplainAndDoctorSayWhyKEDAWouldNotWakeAWorkload(t *testing.T) {
	for says, change := range map[string]func(*night){
		"annotation autoscaling.keda.sh/paused\n":           func(n *night) { n.pauseKEDA("paused", "true") },
		"annotation autoscaling.keda.sh/paused-replicas\n":  func(n *night) { n.pauseKEDA("paused-replicas", "0") },
		"annotation autoscaling.keda.sh/paused-scale-out\n": func(n *night) { n.pauseKEDA("paused-scale-out", "true") },
		"has no HPA: KEDA has not acted on it":              (*night).removeHPA,
		"kube-root-ca.crt":                                  func(n *night) { n.failKEDA("Ready", metav1.ConditionFalse, "x509: unknown authority") },
		"a trigger fails. Its last error was: 403":          func(n *night) { n.failKEDA("Fallback", metav1.ConditionTrue, "403") },
		"A request has come for deployment/chat": func(n *night) {
			n.values[gpu.DemandMetric] = report.Value{Value: new(1.0), Combine: gpu.Total, Gateway: n.gateway}
		},
	} {
		n := installed(t)
		n.useKEDA(t)
		change(n)
		for _, command := range []string{"explain deploy/chat", "explain scaledobject/chat", "doctor"} {
			output := n.run(t, command)
			if !strings.Contains(output, says) || strings.Contains(output, "the next request wakes it") {
				t.Errorf("%s must say %q, and not that it wakes:\n%s", command, says, output)
			}
		}
	}
}

func TestKEDAIsNotBlamedForAWithheldValue(t *testing.T) {
	n := newNight(t)
	n.useKEDA(t)
	n.gateway.ScrapedPods = 0
	n.values[gpu.DemandMetric] = without(gpu.GatewayNotScraped, n.gateway)
	n.failKEDA("Ready", metav1.ConditionFalse, "404")
	if got := n.findings(t); got != "problem GatewayNotScraped, note StartTimeUnknown" {
		t.Errorf("the findings are %q", got)
	}
}

func TestKEDAIsNotBlamedUntilItHasSeenAValueThatIsBack(t *testing.T) {
	n := newNight(t)
	n.useKEDA(t)
	n.failKEDA("Ready", metav1.ConditionFalse, "/apis/custom.metrics.k8s.io: api returned 404")
	if got := n.findings(t); got != "note StartTimeUnknown, note KEDAFails, ok Asleep" {
		t.Errorf("the findings are %q", got)
	}
}

func TestExplainSaysWhatKeepsKEDAFromResizing(t *testing.T) {
	n := newNight(t)
	n.useKEDA(t)
	n.scaled.Annotations = map[string]string{"autoscaling.keda.sh/paused-scale-in": "true"}
	n.stop("FailedGetExternalMetric")
	want(t, n.run(t, "explain deploy/chat"), "neither shrinks nor sleeps", "see that KEDA's operator and its metrics server run")
}

func TestAutoscaleRefusesAnHPABesideAPausedScaledObject(t *testing.T) {
	n := newNight(t)
	n.useKEDA(t)
	n.pauseKEDA("paused", "true")
	want(t, n.run(t, letSleep), "error: scaledobject/chat already scales deployment/chat")
}

func TestASleepingScaledObjectHasNoFallbackAndWaitsBeforeItsFirstSleep(t *testing.T) {
	n := newNight(t)
	n.useKEDA(t)
	if spec := n.scaled.Spec; spec.Fallback != nil || spec.InitialCooldownPeriod != 300 {
		t.Errorf("the fallback is %v, and the first wait %d s", spec.Fallback, spec.InitialCooldownPeriod)
	}
	want(t, offline(t, "", "autoscale deploy/chat --keda -n ml --dry-run=client -o yaml"), "behavior: currentReplicasIfHigher")
}
