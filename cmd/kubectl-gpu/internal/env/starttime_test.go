package env

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestStartTime(t *testing.T) {
	now := time.Now()
	// A pod that was created 50 minutes ago. The arguments are minutes since then.
	pod := func(started, ready time.Duration) corev1.Pod {
		p := fixture.Pod("p", now, fixture.Started((50-started)*time.Minute), fixture.Turned(true, (50-ready)*time.Minute))
		p.CreationTimestamp = metav1.NewTime(now.Add(-50 * time.Minute))
		return *p
	}
	restarted := pod(40, 43)
	restarted.Status.ContainerStatuses[0].RestartCount = 1
	for title, test := range map[string]struct {
		pods []corev1.Pod
		want time.Duration
	}{
		"no pods":                  {nil, 0},
		"one waited for a node":    {[]corev1.Pod{pod(1, 4), pod(1, 4), pod(9, 12)}, 4 * time.Minute},
		"most waited for a node":   {[]corev1.Pod{pod(1, 4), pod(9, 12), pod(9, 12)}, 12 * time.Minute},
		"most have failed a probe": {[]corev1.Pod{pod(1, 4), pod(1, 40), pod(1, 45)}, 4 * time.Minute},
		"it has restarted":         {[]corev1.Pod{restarted}, 0},
	} {
		if got, known := (&Workload{Pods: test.pods}).StartTime(); got != test.want || known != (test.want > 0) {
			t.Errorf("%s: got %s and %t, want %s", title, got, known, test.want)
		}
	}
}
