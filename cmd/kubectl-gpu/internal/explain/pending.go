package explain

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// checkOwnPods looks for Pending pods where there is no HPA to select them.
func (a *analysis) checkOwnPods(m *Metric) {
	values := m.podValues()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if p := values[name].Problem; p != nil && p.Reason == string(gpu.NotRunning) {
			if pod, err := a.client.CoreV1().Pods(a.Namespace).Get(a.ctx, name, metav1.GetOptions{}); err == nil {
				a.pods = append(a.pods, *pod)
			}
		}
	}
	checkPending(&a.Findings, a.pods)
}

// pendingCause is why the scheduler finds no node for a pod.
type pendingCause struct{ reason, because, next string }

func checkPending(findings *show.Findings, pods []corev1.Pod) {
	var causes []pendingCause
	names := map[pendingCause][]string{}
	verdicts := map[pendingCause]string{}
	for i := range pods {
		verdict, unschedulable := schedulersVerdict(&pods[i])
		if !unschedulable {
			continue
		}
		cause := causeOf(verdict, &pods[i])
		if names[cause] == nil {
			causes = append(causes, cause)
		}
		names[cause] = append(names[cause], pods[i].Name)
		verdicts[cause] = verdict
	}
	for _, cause := range causes {
		message := fmt.Sprintf("Pending: %s, because %s. The scheduler says: %s", show.Some(names[cause]), cause.because, verdicts[cause])
		findings.Add(show.Problem, cause.reason, message, cause.next)
	}
}

func schedulersVerdict(pod *corev1.Pod) (verdict string, unschedulable bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable {
			verdict, _, _ = strings.Cut(condition.Message, " preemption:")
			return verdict, true
		}
	}
	return "", false
}

// causeOf reads a verdict, which lists every node's first objection. Nodes without GPUs add noise, so the order matters.
func causeOf(verdict string, pod *corev1.Pod) pendingCause {
	lacksRoom := strings.Contains(verdict, "Insufficient")
	keptOffByTaint := strings.Contains(verdict, "untolerated taint") && !toleratesGPUs(pod)
	switch {
	case keptOffByTaint && (strings.Contains(verdict, "/gpu:") || !lacksRoom):
		return pendingCause{"PendingToleration", "the GPU nodes have a taint that the pod does not tolerate", "add a toleration, usually for nvidia.com/gpu"}
	case lacksGPUs.MatchString(verdict):
		return pendingCause{"PendingNoFreeGPU", "no node has a free GPU", "add GPU nodes, or lower maxReplicas"}
	case strings.Contains(verdict, "affinity/selector") && !lacksRoom:
		return pendingCause{"PendingSelector", "no node matches the pod's selector or affinity", "compare it with the GPU nodes' labels"}
	default:
		return pendingCause{"Pending", "no node fits", "read the scheduler's message"}
	}
}

var lacksGPUs = regexp.MustCompile(`Insufficient \S*(gpu|nvidia\.com/mig)|cannot allocate all claims`)

func toleratesGPUs(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "" || strings.Contains(t.Key, "gpu") })
}

// checkQuota reads events, since a pod that a quota refuses never exists.
func (a *analysis) checkQuota(workload string) {
	if len(a.pods) >= a.Autoscaler.Replicas {
		return
	}
	events, _ := a.client.CoreV1().Events(a.Namespace).List(a.ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
	slices.SortFunc(events.Items, func(x, y corev1.Event) int { return y.LastTimestamp.Compare(x.LastTimestamp.Time) })
	ours := regexp.MustCompile("^" + regexp.QuoteMeta(workload) + "(-[a-z0-9]+)?$")
	for _, event := range events.Items {
		if _, quota, found := strings.Cut(event.Message, "exceeded quota: "); found && ours.MatchString(event.InvolvedObject.Name) {
			a.Findings.Add(show.Problem, "QuotaExceeded", "A ResourceQuota refuses new pods: "+quota+".", "raise the quota, or lower maxReplicas")
			return
		}
	}
}
