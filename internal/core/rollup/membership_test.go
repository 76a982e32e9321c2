package rollup

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func TestAReplacementIsKnownWhateverItsNodesClockSays(t *testing.T) {
	left := time.Unix(1_800_000_000, 0)
	gone := cluster.Departure{Pod: &cluster.Pod{UID: "old"}, Earliest: gpu.At(left), Latest: gpu.At(left)}
	madeAfter := func(delay time.Duration) *cluster.Pod {
		return cluster.TrimPod(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: "new", CreationTimestamp: metav1.NewTime(left.Add(delay))},
			Status:     corev1.PodStatus{StartTime: new(metav1.NewTime(left.Add(delay - 10*time.Minute)))},
		})
	}
	if !replaces(madeAfter(time.Second), gone) {
		t.Error("a pod made a second later is no replacement")
	}
	if replaces(madeAfter(10*time.Minute), gone) {
		t.Error("a pod made 10 minutes later is a replacement")
	}
}
