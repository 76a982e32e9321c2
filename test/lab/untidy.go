package lab

import (
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Real fleets are untidy, so every lab is. None of this changes a pod's work, so none of it
// may change a value. A second here stands for 15 in production. What does move work
// between pods happens when a test asks for it: FailProbes, Crash and Preempt.
const (
	// ExporterRefresh is how often an exporter looks at its GPUs, out of phase with the scrapes.
	ExporterRefresh = 2 * time.Second
	// lostScrapes is the chance that an exporter's scrape fails. It never happens twice in a row.
	lostScrapes = 0.03
	// relabelEvery is how often one label of every series changes, which ends it and begins another.
	relabelEvery = 40 * time.Second

	// Each pod has a sidecar that restarts about this often, and makes it unready for sidecarDown.
	sidecarEvery = 30 * time.Second
	sidecarDown  = 300 * time.Millisecond
	// An overloaded pod fails its probe about this often, for probeDown.
	probeFailsEvery = 6 * time.Second
	probeDown       = time.Second
)

// clockErrors are given to a namespace's nodes in turn.
var clockErrors = []time.Duration{0, 20 * time.Second, -20 * time.Second}

// about returns from half of d to one and a half times it.
func about(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// changingLabel is the present value of the label that changes.
func changingLabel() string { return fmt.Sprint(time.Now().Truncate(relabelEvery).Unix()) }

// The labels of the pods that run beside a namespace's servers.
const (
	routerApp = "router"
	workerApp = "worker"
)

// AddRouter runs a pod without a GPU on a namespace's first node. It repeats the
// servers' queue under vLLM's own name, as production-stack's router does.
func (l *Lab) AddRouter(namespace string) error {
	return l.addBarePod(namespace, routerApp, namespace+"-0", nil)
}

// AddWorker runs the second half of a multi-node server on a node of its own. It has a busy GPU and no vLLM series.
func (l *Lab) AddWorker(namespace string) error {
	node := namespace + "-worker"
	if err := l.addNode(node, node, Node{GPUs: 1}, 0); err != nil {
		return err
	}
	return l.addBarePod(namespace, workerApp, node, corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")})
}

func (l *Lab) addBarePod(namespace, app, node string, limits corev1.ResourceList) error {
	container := corev1.Container{Name: app, Image: app, Resources: corev1.ResourceRequirements{Limits: limits}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: app, Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}},
	}
	_, err := l.Client.CoreV1().Pods(namespace).Create(l.ctx, pod, metav1.CreateOptions{})
	return err
}
