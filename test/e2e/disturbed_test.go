//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// In these tests the load does not change, and the HPA would follow a single wrong total at once.

func (w *workload) total() string {
	return "/namespaces/" + w.namespace + "/deployments.apps/" + name + "/gpu_utilization?metricLabelSelector=pods%3Dtotal"
}

func (w *workload) awaitTotal(want float64) {
	w.t.Helper()
	w.await(func() error {
		total, err := w.Values(w.total())
		return errors.Join(err, allNear(total, 1, want))
	})
}

// holdTotal brings the workload to a size at exactly the target, under an HPA that has room for twice as many.
func (w *workload) holdTotal(replicas int32, loadTime time.Duration) {
	w.t.Helper()
	w.SetLoad(w.namespace, lab.Load{Busy: 0.7 * float64(replicas), LoadTime: loadTime})
	w.kubectl("scale", "deployment", name, fmt.Sprint("--replicas=", replicas))
	w.awaitSteady(replicas, "gpu_utilization", 70)
	w.awaitScrapes(12)
	w.awaitTotal(70 * float64(replicas))
	w.autoscale("sum-hpa.yaml", hairTrigger(2*replicas))
	w.awaitHPA(corev1.ConditionTrue)
	w.history()
}

// awaitScrapes waits until the namespace's GPUs have been scraped so many more times.
func (w *workload) awaitScrapes(count int) {
	w.t.Helper()
	began := time.Now()
	w.await(func() error {
		span := time.Since(began).Milliseconds() + 1
		_, err := w.Query(fmt.Sprintf(`min(sum_over_time(up{instance=~"%s-.*"}[%dms])) >= %d`, w.namespace, span, count))
		return err
	})
}

// wantPromiseKept fails if the HPA has asked for fewer pods than are right, or for over 1.5 times as many.
func (w *workload) wantPromiseKept(right int32) {
	w.t.Helper()
	sizes := w.history()
	if slices.Min(sizes) < right || 2*slices.Max(sizes) > 3*right {
		w.t.Fatalf("replicas went %v, and %d are right", sizes, right)
	}
}

func overloadedPodsFailTheirProbes(t *testing.T) {
	w := shared(t).deploy("overloaded", "gpu-workload.yaml", lab.Load{Busy: 9})
	w.kubectl("scale", "deployment", name, "--replicas=8")
	w.awaitSteady(8, "gpu_utilization", 100)
	w.awaitTotal(800)
	w.history()
	w.autoscale("sum-hpa.yaml", hairTrigger(8))
	w.awaitHPA(corev1.ConditionTrue)
	finish := w.hammer(func() error {
		total, err := w.Values(w.total())
		return errors.Join(err, allNear(total, 1, 800))
	})
	w.awaitScrapes(20) // each pod fails its probe about three times
	finish()
	w.wantHistory(8)
}

func podsDropOutAndReturn(t *testing.T) {
	w := shared(t).deploy("dropout", "gpu-workload.yaml", lab.Load{}, lab.Node{GPUs: 8}, lab.Node{GPUs: 8})
	w.holdTotal(8, 5*time.Second)
	w.must(w.FailProbes(w.namespace, 2, 4*time.Second))
	w.awaitScrapes(12)
	w.wantPromiseKept(8)

	w.awaitSteady(8, "gpu_utilization", 70)
	w.must(w.Crash(w.namespace, 2))
	w.awaitScrapes(15)
	w.awaitTotal(560)
	w.wantPromiseKept(8)
}

func theRestAreFullWhileDeletedPodsAreReplaced(t *testing.T) {
	w := shared(t).deploy("evicted", "gpu-workload.yaml", lab.Load{}, lab.Node{GPUs: 12})
	w.holdTotal(4, 12*time.Second)
	pods := strings.Fields(w.kubectl("get", "pods", "-l", "app="+name, "-o", "name"))
	w.kubectl("delete", "--wait=false", pods[0], pods[1])
	w.awaitScrapes(20)
	w.awaitTotal(280)
	w.wantPromiseKept(4)
}

func rolloutUnderATotal(t *testing.T) {
	w := shared(t).deploy("rollout", "gpu-workload.yaml", lab.Load{}, lab.Node{GPUs: 8}, lab.Node{GPUs: 8}, lab.Node{GPUs: 8})
	w.holdTotal(8, 5*time.Second)
	w.kubectl("rollout", "restart", "deployment", name)
	w.kubectl("rollout", "status", "deployment", name, "--timeout=3m")
	w.awaitTotal(560)
	w.wantPromiseKept(8)
}

func TestBrokenWatch(t *testing.T) {
	c := own(t, lab.Options{})
	c.must(c.Install(lab.Chart, "--set", "replicas=1"))
	w := c.deploy("balancer", "gpu-workload.yaml", lab.Load{})
	w.holdTotal(4, 0)

	// Four more pods start while the adapter cannot see them. Its old list would give half the total.
	c.Balancer.Break()
	w.awaitHPA(corev1.ConditionFalse, "no current list of pods")
	w.SetLoad(w.namespace, lab.Load{Busy: 5.6})
	w.kubectl("scale", "deployment", name, "--replicas=8")
	w.awaitScrapes(12)
	_, err := w.Values(w.total())
	w.must(refused(err, "no current list of pods"))

	c.Balancer.Mend()
	w.awaitTotal(560)
	w.awaitHPA(corev1.ConditionTrue)
	w.wantHistory(4, 8)
}
