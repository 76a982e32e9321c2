package main

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/ruled"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

const (
	apiServices = "/apis/apiregistration.k8s.io/v1/apiservices/"
	newerAPI    = apiServices + "v1beta2.custom.metrics.k8s.io"
	olderAPI    = apiServices + "v1beta1.custom.metrics.k8s.io"
)

var forbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no right"))

func servedBy(name string) (s env.APIService) {
	s.Spec.Service.Namespace, s.Spec.Service.Name = "system", name
	return s
}

var adapterLabels = map[string]string{"app": "adapter"}

// installed is a night at which doctor finds nothing wrong with the adapter.
func installed(t *testing.T) *night {
	n := newNight(t)
	n.more = apiServer{
		newerAPI:        servedBy("ours"),
		olderAPI:        servedBy("ours"),
		"/api/v1/nodes": corev1.NodeList{},
		"/api/v1/namespaces/system/services/ours":     corev1.Service{Spec: corev1.ServiceSpec{Selector: adapterLabels}},
		"/api/v1/namespaces/system/pods":              corev1.PodList{},
		"/apis/apps/v1/namespaces/system/deployments": appsv1.DeploymentList{},
		report.Request{}.Path():                       report.Report{},
		wire.Path("", wire.RulesRoute):                ruled.Explanation{},
		wire.Path("ml", wire.FilesRoute):              wire.Files{},
		wire.Path("ml", wire.HistoryRoute):            history.Timeline{},
	}
	return n
}

func (n *night) uninstall() {
	gone := apierrors.NewNotFound(schema.GroupResource{}, "")
	n.more[newerAPI], n.more[olderAPI], n.more[reportPath] = gone, gone, gone
}

func TestDoctorChecksTheAdapterItself(t *testing.T) {
	const lost = "HPA ml/chat has no adapter for "
	healthy := installed(t).run(t, "doctor")
	want(t, healthy, "exit 0")
	for says, change := range map[string]func(*night){
		lost + "gpu_demand, because nothing serves custom": (*night).uninstall,
		lost + "gpu_demand, because the adapter that serves": func(n *night) {
			n.uninstall()
			n.more[olderAPI] = servedBy("other")
			n.more["/apis/custom.metrics.k8s.io/v1beta1"] = metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "pods/qps"}}}
		},
		lost + "gpu_demand, because that name is forwarded": func(n *night) {
			n.more[reportPath] = report.Report{Adapter: report.Adapter{Forwarding: true}}
			delete(n.more, olderAPI)
		},
		lost + "s0-metric-api-items-0-value, because nothing serves external": func(n *night) {
			n.useKEDA(t)
			delete(n.more, apiServices+"v1beta1.external.metrics.k8s.io")
		},
		"has refused its changed rules file": func(n *night) {
			n.more[wire.Path("ml", wire.FilesRoute)] = wire.Files{Refused: []string{"rules"}}
		},
		"The forecast and explain --since have no data": func(n *night) {
			n.more[wire.Path("ml", wire.HistoryRoute)] = history.Timeline{Problem: &report.Problem{Reason: history.AdapterNotScraped}}
		},
		"does not start: it exits with code 1 (Error): config.yaml:3: signls: unknown key.": func(n *night) {
			var status corev1.ContainerStatus
			status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
			status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: "config.yaml:3: signls: unknown key\n"}
			pod := corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}}}
			n.more["/api/v1/namespaces/system/pods"] = corev1.PodList{Items: []corev1.Pod{pod}}
		},
		"is stuck: it has timed out.": func(n *night) {
			var d appsv1.Deployment
			d.Spec.Template.Labels = adapterLabels
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Message: "it has timed out."}}
			n.more["/apis/apps/v1/namespaces/system/deployments"] = appsv1.DeploymentList{Items: []appsv1.Deployment{d}}
		},
		"ScaledObject ml/chat is paused": func(n *night) {
			n.useKEDA(t)
			n.pauseKEDA("paused-replicas", "0")
		},
		"The ScaledObject of HPA ml/chat was not checked": func(n *night) {
			n.useKEDA(t)
			n.more[keda.Path("ml", "chat")] = forbidden
		},
	} {
		if strings.Contains(healthy, says) {
			t.Errorf("a healthy cluster gets %q", says)
		}
		n := installed(t)
		change(n)
		want(t, n.run(t, "doctor"), says)
	}
}

func TestExplainSaysThatItMayNotListHPAs(t *testing.T) {
	n := newNight(t)
	n.more[hpasPath] = forbidden
	want(t, n.run(t, "explain deploy/chat"), "Whether an HPA scales deployment/chat was not checked")
	want(t, n.run(t, "explain deploy/chat --since=1h"), "cannot find the HPA of deployment/chat")
}
