package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
)

// checkRollout looks behind the APIService. While an old pod answers, nothing else shows that the new ones do not start.
func (c *checkup) checkRollout() error {
	if c.apis == nil || c.apis.v1beta2 == nil || c.apis.v1beta2.Spec.Service.Name == "" {
		return nil
	}
	at := c.apis.v1beta2.Spec.Service
	service, err := c.client.CoreV1().Services(at.Namespace).Get(c.ctx, at.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil // the APIService is unavailable, and says so
	}
	if err != nil || len(service.Spec.Selector) == 0 {
		return err
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	pods, err := c.client.CoreV1().Pods(at.Namespace).List(c.ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return err
	}
	for i := range pods.Items {
		c.checkStarts(&pods.Items[i])
	}
	deployments, err := c.client.AppsV1().Deployments(at.Namespace).List(c.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range deployments.Items {
		if d := &deployments.Items[i]; selector.Matches(labels.Set(d.Spec.Template.Labels)) {
			c.checkProgress(d)
		}
	}
	return nil
}

func (c *checkup) checkStarts(pod *corev1.Pod) {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed {
		return // it is being replaced
	}
	for _, status := range pod.Status.ContainerStatuses {
		if cause := whyNotRunning(status); cause != "" {
			c.Findings.Add(show.Problem, "AdapterPodFails",
				fmt.Sprintf("The adapter's pod %s/%s does not start: %s.", pod.Namespace, pod.Name, strings.TrimSuffix(cause, ".")),
				"fix that or roll back; gpu-metrics-adapter --check --values FILE finds mistakes in config and rules")
		}
	}
}

// usualWaits are the reasons that a container gives during a normal start.
var usualWaits = []string{"", "ContainerCreating", "PodInitializing"}

// whyNotRunning is empty for a container that runs, or is on its way.
func whyNotRunning(status corev1.ContainerStatus) string {
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	waiting := status.State.Waiting
	switch {
	case status.State.Running != nil:
		return ""
	case ended != nil && ended.ExitCode != 0:
		exit := fmt.Sprintf("it exits with code %d (%s)", ended.ExitCode, ended.Reason)
		return withDetail(exit, lastLines(ended.Message))
	case waiting != nil && !slices.Contains(usualWaits, waiting.Reason):
		return withDetail(waiting.Reason, waiting.Message)
	default:
		return ""
	}
}

func withDetail(cause, detail string) string {
	if detail == "" {
		return cause
	}
	return cause + ": " + detail
}

// lastLines keeps the end of a log, which is where the error is.
func lastLines(log string) string {
	const few = 3
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-few):], "; ")
}

func (c *checkup) checkProgress(d *appsv1.Deployment) {
	for _, condition := range d.Status.Conditions {
		isOverdue := condition.Type == appsv1.DeploymentProgressing && condition.Status == corev1.ConditionFalse
		cannotMakePods := condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue
		if isOverdue || cannotMakePods {
			c.Findings.Add(show.Problem, "RolloutStuck",
				fmt.Sprintf("The rollout of the adapter %s/%s is stuck: %s.", d.Namespace, d.Name, strings.TrimSuffix(condition.Message, ".")),
				"see why its newest pod is not Ready with kubectl describe, or roll back")
		}
	}
}
