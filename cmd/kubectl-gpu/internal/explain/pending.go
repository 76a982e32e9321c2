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
	a.checkPending()
}

func (a *analysis) checkPending() {
	type cause struct{ reason, because, next string }
	var causes []cause
	pods, verdicts := map[cause][]string{}, map[cause]string{}
	for _, pod := range a.pods {
		i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
		if i < 0 {
			continue
		}
		// The scheduler lists every node's first objection. Nodes without GPUs add noise, so the order matters.
		verdict, _, _ := strings.Cut(pod.Status.Conditions[i].Message, " preemption:")
		c := cause{"Pending", "no node fits", "read the scheduler's message"}
		switch tainted := strings.Contains(verdict, "untolerated taint"); {
		case tainted && !toleratesGPUs(&pod) && (strings.Contains(verdict, "/gpu:") || !strings.Contains(verdict, "Insufficient")):
			c = cause{"PendingToleration", "the GPU nodes have a taint that the pod does not tolerate", "add a toleration, usually for nvidia.com/gpu"}
		case lacksGPUs.MatchString(verdict):
			c = cause{"PendingNoFreeGPU", "no node has a free GPU", "add GPU nodes, or lower maxReplicas"}
		case strings.Contains(verdict, "affinity/selector") && !strings.Contains(verdict, "Insufficient"):
			c = cause{"PendingSelector", "no node matches the pod's selector or affinity", "compare it with the GPU nodes' labels"}
		}
		if pods[c] == nil {
			causes = append(causes, c)
		}
		pods[c], verdicts[c] = append(pods[c], pod.Name), verdict
	}
	for _, c := range causes {
		a.Findings.Add(show.Problem, c.reason, fmt.Sprintf("Pending: %s, because %s. The scheduler says: %s", show.Some(pods[c]), c.because, verdicts[c]), c.next)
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
