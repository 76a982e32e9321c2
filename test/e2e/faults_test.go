//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// onlyRight accepts no value, but never a wrong one or an error that invites a retry or names the backend.
func (w *workload) onlyRight() error {
	values, err := w.Values(w.pods("gpu_utilization"))
	ours := err != nil && strings.HasPrefix(err.Error(), "no gpu_utilization")
	if _, retry := apierrors.SuggestsClientDelay(err); ours && (retry || strings.Contains(err.Error(), "127.0.0.1")) {
		return err
	}
	return allNear(values, len(values), 70)
}

// faultyProxy stands in front of Prometheus, and hands each query to the fault that is set.
type faultyProxy struct {
	real  http.Handler
	fault atomic.Pointer[http.HandlerFunc]
}

func (c cluster) faultyProxy() (*faultyProxy, string) {
	c.t.Helper()
	target, err := url.Parse(c.PrometheusURL)
	c.must(err)
	reverse := httputil.NewSingleHostReverseProxy(target)
	reverse.Transport = c.HTTP.Transport
	reverse.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := &faultyProxy{real: reverse}
	address, err := c.ServeTLS(proxy)
	c.must(err)
	return proxy, "https://" + address
}

func (p *faultyProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if fault := p.fault.Load(); fault != nil {
		(*fault)(w, r)
	} else {
		p.real.ServeHTTP(w, r)
	}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestFaultyReplies(t *testing.T) {
	c := own(t, lab.Options{})
	proxy, address := c.faultyProxy()
	c.must(c.Install(lab.Chart, "--set", "replicas=1,prometheus.url="+address))
	w := c.deploy("faults", "gpu-workload.yaml", lab.Load{})
	w.hold(3)
	finish := w.hammer(w.onlyRight)

	for _, drill := range []struct {
		fault http.HandlerFunc
		says  string
	}{
		{func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "does not answer in time"},
		{answer(http.StatusOK, `{"status":"success","data":{"resultType":"matrix","result":[]}}`), "older than --max-sample-age"},
		{answer(http.StatusOK, "<html>Sign in</html>"), "not from a Prometheus API"},
		{answer(http.StatusUnauthorized, "no"), "refuses the adapter's credentials"},
		{func(w http.ResponseWriter, r *http.Request) {
			whole := httptest.NewRecorder()
			proxy.real.ServeHTTP(whole, r)
			maps.Copy(w.Header(), whole.Header())
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
		}, "cut off"},
	} {
		proxy.fault.Store(&drill.fault)
		w.awaitHPA(corev1.ConditionFalse, drill.says)
		c.must(c.AwaitAdapter()) // still ready and available
		proxy.fault.Store(nil)
		w.awaitHPA(corev1.ConditionTrue)
	}

	// A slow backend costs nothing but freshness.
	var slowPolls atomic.Int32
	proxy.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-time.After(2 * time.Second)
		if proxy.real.ServeHTTP(w, r); strings.HasPrefix(r.FormValue("query"), "DCGM_FI_DEV_GPU_UTIL[") {
			slowPolls.Add(1)
		}
	})))
	w.await(func() error {
		if n := slowPolls.Load(); n < 6 { // longer than any earlier sample stays valid
			return fmt.Errorf("%d slow polls", n)
		}
		return w.alwaysServed()
	})
	finish()
	w.wantHistory(3)
}

func TestRestarts(t *testing.T) {
	c := own(t, lab.Options{})
	c.must(c.Install(lab.Chart, "--set", "replicas=1"))
	w := c.deploy("restarts", "gpu-workload.yaml", lab.Load{}, lab.Node{GPUs: 4})
	w.hold(3)
	finish := w.hammer(w.onlyRight)

	t.Log("Prometheus is killed, and comes back with one low sample")
	c.Prometheus.Kill()
	w.awaitHPA(corev1.ConditionFalse, "Prometheus is unreachable")
	c.must(contains(w.kubectl("describe", "hpa"), "Prometheus is unreachable; check that it runs"))
	w.SetExporter("restarts-0", lab.Exporter{LastGasp: true})
	w.SetLoad(w.namespace, lab.Load{Busy: 0.03})
	c.must(c.Prometheus.Start())
	w.awaitHPA(corev1.ConditionFalse, "only one reading")
	w.awaitHPA(corev1.ConditionFalse, "older than --max-sample-age")
	w.SetLoad(w.namespace, lab.Load{Busy: 2.1})
	w.SetExporter("restarts-0", lab.Exporter{})
	w.awaitHPA(corev1.ConditionTrue)

	t.Log("The adapter is killed, and has its history again")
	// A node's window reaches back past its pods' failed probes, which a new adapter cannot know about.
	const lowest = "/nodes/restarts-0/gpu_utilization?metricLabelSelector=stat%3Dmin,window%3D2m,gpus%3Dmax"
	c.Adapters()[0].Kill()
	w.await(func() error {
		values, err := w.Values(lowest)
		return errors.Join(err, allNear(values, 1, 1))
	})

	t.Log("kube-apiserver is killed")
	c.APIServer.Kill()
	c.must(errors.Join(c.APIServer.Start(), c.AwaitAPIServer()))
	w.awaitSteady(3, "gpu_utilization", 70)
	finish()
	w.wantHistory(3)

	// The adapter still learns of new pods, and the HPA still acts.
	w.kubectl("rollout", "restart", "deployment", name)
	w.kubectl("rollout", "status", "deployment", name, "--timeout=3m")
	w.SetLoad(w.namespace, lab.Load{Busy: 0.3})
	w.awaitSteady(1, "gpu_utilization", 30)
}

func TestTwoReplicas(t *testing.T) {
	c := own(t, lab.Options{})
	c.must(c.Install(lab.Chart))
	w := c.deploy("replicas", "gpu-workload.yaml", lab.Load{}, lab.Node{GPUs: 4})
	w.hold(3)
	first, second := c.Adapters()[0], c.Adapters()[1]
	direct := func(pod *lab.HostedPod, path string) (map[string]float64, error) {
		client, err := c.Direct(pod)
		if err != nil {
			return nil, err
		}
		return c.ValuesFrom(client, path)
	}
	// Power is noisy, so equal values mean equal samples. The two may be a poll apart at any one instant.
	agree := func() error {
		path := w.pods("gpu_power_watts?metricLabelSelector=stat%3Dewma,window%3D1m")
		a, errA := direct(first, path)
		b, errB := direct(second, path)
		if len(a) != 3 || !maps.Equal(a, b) {
			return errors.Join(fmt.Errorf("the replicas say %v and %v", a, b), errA, errB)
		}
		return nil
	}
	w.await(agree)

	finish, finishSurvivor := w.hammer(w.onlyRight), w.hammer(func() error {
		values, err := direct(second, w.pods("gpu_utilization"))
		return errors.Join(err, allNear(values, 3, 70))
	})
	first.Kill()
	w.await(agree)
	finishSurvivor()
	finish()
	w.wantHistory(3)
}

func TestSIGTERMFinishesRequestsInFlight(t *testing.T) {
	c := own(t, lab.Options{})
	proxy, address := c.faultyProxy()
	c.must(c.Install(lab.Chart, "--set", "replicas=1,shutdownDelay=0s,prometheus.url="+address))
	w := c.deploy("sigterm", "gpu-workload.yaml", lab.Load{Busy: 0.5})
	w.awaitSteady(1, "gpu_utilization", 50)
	pod := c.Adapters()[0]
	client, err := c.Direct(pod)
	c.must(err)

	// The first request for a signal waits for its fetch, which is held until the adapter has begun to stop.
	fetching, stopping := make(chan struct{}, 100), make(chan struct{})
	proxy.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.FormValue("query"), "DCGM_FI_DEV_GPU_TEMP[") {
			fetching <- struct{}{}
			<-stopping
		}
		proxy.real.ServeHTTP(w, r)
	})))
	answered, exitCode := make(chan error), make(chan int)
	go func() {
		values, err := c.ValuesFrom(client, w.pods("gpu_temperature"))
		answered <- errors.Join(err, allNear(values, 1, 60))
	}()
	<-fetching
	go func() { exitCode <- pod.Stop(syscall.SIGTERM) }()
	c.await(func() error { return contains(pod.Log(), "Stopped listening") })
	close(stopping)
	c.must(<-answered)
	if code := <-exitCode; code != 0 {
		t.Errorf("exit code %d, want 0", code)
	}
}

func TestOneExporterDead(t *testing.T) {
	w := shared(t).deploy("dead", "gpu-workload.yaml", lab.Load{}, lab.Node{GPUs: 2}, lab.Node{GPUs: 2})
	w.hold(4)
	const sum = "/namespaces/dead/deployments.apps/gpu-workload/gpu_utilization?metricLabelSelector=pods%3Dsum"
	awaitPods := func(n int) {
		w.await(func() error {
			pods, errPods := w.Values(w.pods("gpu_utilization"))
			total, errSum := w.Values(sum)
			return errors.Join(errPods, errSum, allNear(pods, n, 70), allNear(total, 1, 280))
		})
	}
	// Only pods that have had time to get a value are filled in.
	w.awaitScrapes(12)
	finish := w.hammer(w.onlyRight)
	w.SetExporter("dead-0", lab.Exporter{Dead: true})
	awaitPods(2)
	w.SetExporter("dead-0", lab.Exporter{})
	awaitPods(4)
	finish()
	w.wantHistory(4)
}

func spotNodeVanishes(t *testing.T) {
	w := shared(t).deploy("spot", "gpu-workload.yaml", lab.Load{})
	w.hold(4)
	finish := w.hammer(func() error {
		values, _ := w.Values(w.pods("gpu_utilization"))
		for pod, value := range values {
			if value < 69 {
				return fmt.Errorf("%s reads %g, though no pod is below 70", pod, value)
			}
		}
		return nil
	})
	w.must(w.Preempt("spot-0"))
	w.awaitHPA(corev1.ConditionTrue)
	w.await(func() error {
		values, err := w.Values(w.pods("gpu_utilization"))
		return errors.Join(err, allNear(values, 2, 100))
	})
	// Until the deleted pods' replacements exist, the HPA sees only two pods, and two at 100 ask for three.
	w.kubectl("patch", "hpa/gpu-hpa", "--type=merge", "-p", `{"spec":{"behavior":{"scaleDown":{"stabilizationWindowSeconds":5}}}}`)
	w.must(w.Forget(w.namespace, "spot-0"))
	w.awaitSteady(4, "gpu_utilization", 70)
	finish()
	w.wantHistory(4)
}
