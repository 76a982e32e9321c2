//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	appsinformers "k8s.io/client-go/informers/apps/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

const name = "gpu-workload"

// workload is a Deployment, usually that of the examples, in a test's own namespace.
type workload struct {
	cluster
	namespace, deployment string

	mu    sync.Mutex
	sizes []int32
}

// deploy applies an example Deployment, by default gpu-workload.yaml on twelve GPUs.
func (c cluster) deploy(namespace, example string, load lab.Load, nodes ...lab.Node) *workload {
	c.t.Helper()
	if nodes == nil {
		nodes = []lab.Node{{GPUs: 6}, {GPUs: 6}}
	}
	c.must(c.AddNamespace(namespace, nodes...))
	c.t.Cleanup(func() { c.must(c.Retire(namespace)) })
	c.SetLoad(namespace, load)
	c.must(c.AddRouter(namespace))
	if load.Batch > 0 {
		c.must(c.AddWorker(namespace))
	}
	w := c.watch(namespace, name)
	if example != "" {
		w.kubectl("apply", "-f", "deploy/examples/"+example)
	}
	return w
}

// watch records the sizes of a Deployment.
func (c cluster) watch(namespace, deployment string) *workload {
	c.t.Helper()
	w := &workload{cluster: c, namespace: namespace, deployment: deployment}
	informer := appsinformers.NewDeploymentInformer(c.Client, namespace, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: w.record, UpdateFunc: func(_, object any) { w.record(object) }})
	c.must(err)
	go informer.RunWithContext(c.t.Context())
	return w
}

func (w *workload) record(object any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if d := object.(*appsv1.Deployment); d.Name == w.deployment {
		w.sizes = slices.Compact(append(w.sizes, *d.Spec.Replicas))
	}
}

// history returns every size since the last call, starting with the size at that call.
func (w *workload) history() []int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	sizes := w.sizes
	w.sizes = slices.Clone(sizes[len(sizes)-1:])
	return sizes
}

func (w *workload) wantHistory(want ...int32) {
	w.t.Helper()
	if got := w.history(); !slices.Equal(got, want) {
		w.t.Fatalf("replicas went %v, want %v", got, want)
	}
}

func (w *workload) kubectl(args ...string) string {
	w.t.Helper()
	return w.run("kubectl", append(args, "-n", w.namespace)...)
}

// awaitCondition runs "kubectl wait" until it passes. A single call gives up
// after 30 seconds, and fails at once on an object that has no status yet.
func (w *workload) awaitCondition(condition string, objects ...string) {
	w.t.Helper()
	w.await(func() error {
		_, err := w.Run("", "kubectl", append([]string{"wait", "--for=" + condition, "-n", w.namespace}, objects...)...)
		return err
	})
}

// autoscale applies an example HPA with changes to its spec. It scales down
// after ten seconds, which is just over the lab's lag from load to value.
func (w *workload) autoscale(example string, changes ...func(*autoscalingv2.HorizontalPodAutoscalerSpec)) {
	w.t.Helper()
	hpa := &autoscalingv2.HorizontalPodAutoscaler{}
	text, err := os.ReadFile(filepath.Join(w.Root, "deploy/examples", example))
	w.must(errors.Join(err, yaml.UnmarshalStrict(text, hpa)))
	hpa.Name, hpa.Spec.ScaleTargetRef.Name = w.hpaName(), w.deployment
	hpa.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleDown: &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(int32(10))}}
	for _, change := range changes {
		change(&hpa.Spec)
	}
	_, err = w.Client.AutoscalingV2().HorizontalPodAutoscalers(w.namespace).Create(ctx, hpa, metav1.CreateOptions{})
	w.must(err)
}

func on(metric, target string) func(*autoscalingv2.HorizontalPodAutoscalerSpec) {
	return func(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
		spec.Metrics[0].Pods.Metric.Name, spec.Metrics[0].Pods.Target.AverageValue = metric, new(resource.MustParse(target))
	}
}

// hairTrigger scales down on the first low value, so a single wrong one shows.
func hairTrigger(maximum int32) func(*autoscalingv2.HorizontalPodAutoscalerSpec) {
	return func(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
		spec.MaxReplicas, spec.Behavior.ScaleDown.StabilizationWindowSeconds = maximum, new(int32(0))
	}
}

// pods is the path of a metric, which may have options, for the Deployment's pods.
func (w *workload) pods(metric string) string {
	metric, options, _ := strings.Cut(metric, "?")
	return "/namespaces/" + w.namespace + "/pods/*/" + metric + "?labelSelector=" + url.QueryEscape("app notin (router,worker)") + "&" + options
}

// awaitSteady waits for that many replicas, each with a value within 1 of want.
// Each test picks its load so that no other size is steady.
func (w *workload) awaitSteady(replicas int32, metric string, want float64) {
	w.t.Helper()
	w.await(func() error {
		values, err := w.Values(w.pods(metric))
		if err = errors.Join(err, w.sized(replicas)); err != nil {
			return err
		}
		return allNear(values, int(replicas), want)
	})
}

func (w *workload) sized(replicas int32) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.sizes) == 0 || w.sizes[len(w.sizes)-1] != replicas {
		return fmt.Errorf("replicas went %v, want them to end at %d", w.sizes, replicas)
	}
	return nil
}

func allNear(values map[string]float64, count int, want float64) error {
	for _, value := range values {
		if math.Abs(value-want) > 1 {
			count = -1
		}
	}
	if len(values) != count {
		return fmt.Errorf("got %v, want them all near %g", values, want)
	}
	return nil
}

// hold brings the workload to a size at exactly the target, under an HPA that would shrink it at once.
func (w *workload) hold(replicas int32) {
	w.t.Helper()
	w.SetLoad(w.namespace, lab.Load{Busy: 0.7 * float64(replicas)})
	w.kubectl("scale", "deployment", name, fmt.Sprint("--replicas=", replicas))
	w.awaitSteady(replicas, "gpu_utilization", 70)
	w.autoscale("gpu-hpa.yaml", hairTrigger(replicas))
	w.awaitHPA(corev1.ConditionTrue)
	w.history()
}

// hpaName is that in the examples, unless the Deployment is not theirs.
func (w *workload) hpaName() string {
	if w.deployment == name {
		return "gpu-hpa"
	}
	return w.deployment
}

func (w *workload) hpa() (*autoscalingv2.HorizontalPodAutoscaler, error) {
	return w.Client.AutoscalingV2().HorizontalPodAutoscalers(w.namespace).Get(ctx, w.hpaName(), metav1.GetOptions{})
}

// awaitHPA waits for the ScalingActive condition, which kubectl describe shows.
func (w *workload) awaitHPA(status corev1.ConditionStatus, phrases ...string) {
	w.t.Helper()
	w.await(func() error {
		hpa, err := w.hpa()
		for _, condition := range hpa.Status.Conditions {
			if condition.Type == autoscalingv2.ScalingActive && condition.Status == status {
				return contains(condition.Message, phrases...)
			}
		}
		return errors.Join(fmt.Errorf("want ScalingActive=%s in %v", status, hpa.Status.Conditions), err)
	})
}

// scalesUpAndDown is the main job, which several set-ups must pass.
func (w *workload) scalesUpAndDown() {
	w.t.Helper()
	w.SetLoad(w.namespace, lab.Load{Busy: 1.9, LoadTime: time.Second})
	w.autoscale("gpu-hpa.yaml")
	w.awaitSteady(3, "gpu_utilization", 63)
	w.SetLoad(w.namespace, lab.Load{Busy: 0.4})
	w.awaitSteady(1, "gpu_utilization", 40)
}

// hammer repeats a check until the returned function is called, which fails the test on any error.
func (c cluster) hammer(check func() error) (finish func()) {
	running, stop := context.WithCancel(c.t.Context())
	var failures []error
	var done sync.WaitGroup
	calls := 0
	done.Go(func() {
		wait.UntilWithContext(running, func(context.Context) {
			if calls++; len(failures) < 5 {
				if err := check(); err != nil {
					failures = append(failures, err)
				}
			}
		}, 50*time.Millisecond)
	})
	return func() {
		c.t.Helper()
		stop()
		if done.Wait(); calls < 2 {
			c.t.Fatalf("only %d checks ran", calls)
		}
		c.must(errors.Join(failures...))
	}
}

// alwaysServed fails on any request that does.
func (w *workload) alwaysServed() error {
	_, err := w.Values(w.pods("gpu_utilization"))
	return err
}
