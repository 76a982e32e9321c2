//go:build e2e

package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// certificate returns the adapter's Secret, once every replica presents what it holds.
func (c cluster) certificate() []byte {
	c.t.Helper()
	secret, err := c.Client.CoreV1().Secrets(lab.Release).Get(ctx, lab.Release+"-tls", metav1.GetOptions{})
	c.must(err)
	stored, _ := pem.Decode(secret.Data["tls.crt"])
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(secret.Data["ca.crt"])
	for _, pod := range c.Adapters() {
		c.await(func() error {
			connection, err := tls.Dial("tcp", pod.Address, &tls.Config{RootCAs: roots, ServerName: lab.Release + "." + lab.Release + ".svc"})
			if err != nil {
				return err
			}
			defer connection.Close()
			if !bytes.Equal(connection.ConnectionState().PeerCertificates[0].Raw, stored.Bytes) {
				return errors.New(pod.Name + " presents an old certificate")
			}
			return nil
		})
	}
	return stored.Bytes
}

// renews fails unless renew brings a new certificate to the same processes.
func (c cluster) renews(renew func()) {
	c.t.Helper()
	before, pid := c.certificate(), c.Adapters()[0].PID()
	renew()
	if bytes.Equal(before, c.certificate()) || c.Adapters()[0].PID() != pid {
		c.t.Error("want a new certificate without a restart")
	}
}

// rollsOut runs Helm, and fails unless that replaces the pods and keeps the certificate.
func (c cluster) rollsOut(helmArgs ...string) {
	c.t.Helper()
	before, pod := c.certificate(), c.Adapters()[0].Name
	c.run("helm", append(helmArgs, "-n", lab.Release)...)
	c.must(c.AwaitAdapter())
	if !bytes.Equal(before, c.certificate()) || c.Adapters()[0].Name == pod {
		c.t.Errorf("want helm %v to replace the pods and keep the certificate", helmArgs)
	}
}

// helmTest runs "helm test". An error holds the last words of the test's pod.
func (c cluster) helmTest() error {
	c.t.Helper()
	if _, err := c.Run("", "helm", "test", lab.Release, "-n", lab.Release); err != nil {
		message := c.run("kubectl", "get", "pod", lab.Release+"-test", "-n", lab.Release, "-o", "jsonpath={..terminated.message}")
		return fmt.Errorf("%w\n%s", err, message)
	}
	return nil
}

func TestHelmLifecycle(t *testing.T) {
	c := own(t, lab.Options{})
	releasedValues := releasedChart + "/values.yaml"
	c.must(c.Install(releasedChart, "-f", releasedValues))
	w := c.deploy("lifecycle", "gpu-workload.yaml", lab.Load{})
	// A new adapter has no value yet for a pod whose sidecar has just restarted. Of ten pods, some always have one.
	w.hold(10)
	finish := w.hammer(w.alwaysServed)

	// Both ways to upgrade start from the released chart. A new tag replaces the pods, as a new version does.
	c.rollsOut("upgrade", lab.Release, lab.Chart, "--reuse-values", "--set", "image.tag=next")
	c.must(c.helmTest())
	c.rollsOut("rollback", lab.Release, "1")
	c.rollsOut("upgrade", lab.Release, lab.Chart, "-f", releasedValues, "--set", c.ChartValues(),
		"--set", "maxWindow=3m,rbac.avoidKubeSystem=true,networkPolicy.enabled=true,commonLabels.team=ml,logLevel=2")
	c.renews(func() { c.must(c.Install(lab.Chart, "--reuse-values", "--set", "maxWindow=3m,tls.revision=2")) })
	finish()
	w.wantHistory(10)

	c.Prometheus.Kill()
	c.await(func() error { return refused(c.helmTest(), "the adapter answers, but it has no data") })

	c.run("helm", "uninstall", lab.Release, "-n", lab.Release)
	if left := c.run("kubectl", "get", "apiservices,clusterroles,clusterrolebindings,rolebindings", "-A", "-o", "name"); strings.Contains(left, "custom.metrics") || strings.Contains(left, lab.Release) {
		t.Errorf("uninstalling left something behind:\n%s", left)
	}
	c.run("kubectl", "delete", "namespace", w.namespace, "--timeout=3m")
}

func TestKustomize(t *testing.T) {
	c := own(t, lab.Options{})
	c.must(errors.Join(c.PrepareInstall(), os.CopyFS(c.Path("manifests"), os.DirFS(filepath.Join(c.Root, "deploy/manifests"))), os.Mkdir(c.Path("site"), 0o700)))
	c.must(os.WriteFile(c.Path("site/kustomization.yaml"), fmt.Appendf(nil, `resources: [../manifests/base]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/args/0, value: --prometheus-url=%s}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --prometheus-ca-file=%s}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --poll-interval=1s}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --warmup=0s}
`, c.PrometheusURL, c.Path("ca.crt")), 0o600))
	c.run("kubectl", "apply", "-k", c.Path("site"))
	makeCertificate := func() { c.run(filepath.Join(c.Root, "deploy/manifests/make-certificate.sh")) }
	makeCertificate()
	c.must(c.AwaitAdapter())
	w := c.deploy("kustomize", "gpu-workload.yaml", lab.Load{Busy: 0.5})
	w.awaitSteady(1, "gpu_utilization", 50)
	finish := w.hammer(w.alwaysServed)
	c.renews(makeCertificate)
	c.run("kubectl", "apply", "-k", c.Path("site")) // must not drop the caBundle
	c.must(contains(c.run("kubectl", "get", "apiservice", "v1beta2.custom.metrics.k8s.io", "-o", "yaml"), "caBundle: LS0t"))
	finish()

	coexist := c.run("kubectl", "kustomize", "deploy/manifests/coexist")
	if c.must(contains(coexist, "--forward-unknown-metrics", ":forwarding")); strings.Contains(coexist, "v1beta1.custom") {
		t.Error("the coexistence overlay takes v1beta1")
	}
	c.must(contains(c.run("kubectl", "kustomize", "deploy/manifests/cert-manager"), "kind: Certificate", "cert-manager.io/inject-ca-from"))
}

func TestChartRendering(t *testing.T) {
	c := shared(t)
	render := func(args ...string) (string, error) {
		return c.Run("", "helm", append([]string{"template", "rendered", lab.Chart, "-n", "default", "--set", "prometheus.url=http://prometheus:9090"}, args...)...)
	}
	var files []string
	for _, pattern := range []string{"deploy/values/*.yaml", "test/released/testdata/*/values/*.yaml"} {
		found, err := filepath.Glob(filepath.Join(c.Root, pattern))
		if err != nil || len(found) == 0 {
			t.Fatalf("no values files in %s: %v", pattern, err)
		}
		files = append(files, found...)
	}
	for _, file := range files {
		manifests, err := render("-f", file, "--skip-tests")
		c.must(err)
		_, err = c.Run(manifests, "kubectl", "apply", "--dry-run=server", "-f", "-")
		c.must(err)
		c.must(c.checkConfig(manifests))
	}
	for _, mode := range []string{"tls.mode=certManager", "tls.mode=secret,tls.secretName=mine,tls.caBundle=PEM"} {
		first, err := render("--set", mode)
		second, _ := render("--set", mode)
		if c.must(err); first != second || strings.Contains(first, "tls.key: ") {
			t.Errorf("%s churns or holds a key", mode)
		}
	}
	for values, says := range map[string]string{
		"hostNetwork=true":                       "port",
		"prometheus.url=":                        "set prometheus.url",
		"prometheus.url=http://user:secret@host": "no password",
		"tls.mode=secret,tls.secretName=mine":    "needs the CA",
		"serviceAccount.create=false":            "set serviceAccount.name",
		"podDisruptionBudget.minAvailable=0,podDisruptionBudget.maxUnavailable=1": "only one of",
		"tls.mode=null":  "missing property 'mode'",
		"replicaCount=3": "replicaCount",
		"hostNetwork=true,port=10260,window=ninety": "window",
	} {
		_, err := render("--set", values)
		c.must(refused(err, says))
	}
	manifests, err := render("--set", "prometheus.headers.X-Key=hunter2", "--api-versions", "monitoring.coreos.com/v1")
	if c.must(errors.Join(err, contains(manifests, "kind: ServiceMonitor", "kind: PrometheusRule"), c.checkConfig(manifests))); strings.Contains(manifests, "hunter2") {
		t.Error("a header's value is outside the Secret")
	}
}

func TestMonitoringExamples(t *testing.T) {
	c := shared(t)
	c.run("kubectl", "apply", "-f", "deploy/examples/monitoring/dcgm-exporter.yaml")
	// Debian's promtool is built without Kubernetes discovery, so the server reads the files.
	role := regexp.MustCompile(`- role: \w+`)
	for _, file := range []string{"prometheus.yaml", "servers.yaml", "aks.yaml", "adapter.yaml"} {
		text, err := os.ReadFile(filepath.Join(c.Root, "deploy/examples/monitoring", file))
		outside := role.ReplaceAllString(string(text), "${0}\n        kubeconfig_file: "+c.Kubeconfig)
		c.must(errors.Join(err, os.WriteFile(c.Path("example.yaml"), []byte(outside), 0o600)))
		server, err := c.Spawn("example-"+file, "prometheus", "--config.file=example.yaml", "--storage.tsdb.path=tsdb-"+file, "--web.listen-address="+lab.Loopback(lab.FreePort()))
		c.must(err)
		c.await(func() error { return contains(server.Log(), "Server is ready") })
		server.Kill()
	}
}

// checkConfig parses the config file within rendered manifests.
func (c cluster) checkConfig(manifests string) error {
	_, rest, _ := strings.Cut(manifests, "  config.yaml: ")
	encoded, _, _ := strings.Cut(rest, "\n")
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		_, err = config.Parse("config.yaml", text)
	}
	return err
}
