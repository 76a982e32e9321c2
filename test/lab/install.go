package lab

import (
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The chart, and the name of both its release and its namespace.
const (
	Chart   = "deploy/charts/gpu-metrics-adapter"
	Release = "gpu-metrics-adapter"
)

// The adapter's timings in the lab, where a scrape takes a second and not fifteen.
const (
	Window       = 3 * time.Second
	MaxSampleAge = 8 * time.Second
)

// PrepareInstall makes the adapter's namespace, at the restricted Pod Security
// level, with nodes and a Secret that holds Prometheus's CA.
func (l *Lab) PrepareInstall() error {
	if _, err := l.Client.CoreV1().Namespaces().Get(l.ctx, Release, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	ca, err := os.ReadFile(l.Path("ca.crt"))
	if err = errors.Join(err, l.AddNamespace(Release, Node{}, Node{})); err != nil {
		return err
	}
	_, badLabel := l.Client.CoreV1().Namespaces().Patch(l.ctx, Release, types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`), metav1.PatchOptions{})
	_, badSecret := l.Client.CoreV1().Secrets(Release).Create(l.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "prometheus-ca"}, Data: map[string][]byte{"ca.crt": ca},
	}, metav1.CreateOptions{})
	return errors.Join(badLabel, badSecret)
}

// ChartValues are the lab's own values, in the form that Helm's --set takes.
func (l *Lab) ChartValues() string {
	return fmt.Sprintf("prometheus.url=%s,prometheus.caSecret=prometheus-ca,pollInterval=1s,window=%s,maxWindow=2m,maxSampleAge=%s,warmup=%s,shutdownDelay=3s",
		l.PrometheusURL, Window, MaxSampleAge, ExporterRefresh)
}

// Install installs or upgrades a chart with Helm, and waits until it serves.
// Further arguments go to Helm, after the lab's own values.
func (l *Lab) Install(chart string, args ...string) error {
	if err := l.PrepareInstall(); err != nil {
		return err
	}
	if _, err := l.Run("", "helm", append([]string{"upgrade", "--install", Release, chart, "--namespace", Release, "--set", l.ChartValues()}, args...)...); err != nil {
		return err
	}
	return l.AwaitAdapter()
}

// AwaitAdapter waits until the adapter's rollout is complete and kube-apiserver reaches it.
func (l *Lab) AwaitAdapter() error {
	return l.Await(2*time.Minute, func() error {
		d, err := l.Client.AppsV1().Deployments(Release).Get(l.ctx, Release, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if want := *d.Spec.Replicas; d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas != want || d.Status.ReadyReplicas != want || len(l.Adapters()) != int(want) {
			return fmt.Errorf("the adapter is rolling out: %v", d.Status.Conditions)
		}
		return l.Client.CoreV1().RESTClient().Get().AbsPath(MetricsAPI).Do(l.ctx).Error()
	})
}
