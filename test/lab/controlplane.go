package lab

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/pki"
)

// OtherService is the name under which ServeTLS can stand behind an APIService.
const OtherService = "other-adapter.default.svc"

func (l *Lab) writeCertificates() error {
	ca, proxyCA := pki.NewCA("lab"), pki.NewCA("front-proxy")
	admin := ca.Issue("admin", "system:masters")
	var problems []error
	for name, pair := range map[string]*pki.Pair{
		"ca": ca, "proxy-ca": proxyCA, "proxy": proxyCA.Issue("front-proxy"), "server": ca.Issue(OtherService), "admin": admin,
		"controllers": ca.Issue("system:kube-controller-manager"), "scheduler": ca.Issue("system:kube-scheduler"),
	} {
		problems = append(problems, pair.Write(l.Path(name)))
	}
	l.HTTP = &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}, MaxIdleConnsPerHost: 64,
	}}
	return errors.Join(problems...)
}

func (l *Lab) writeKubeconfig(name, server string, user *api.AuthInfo) (string, error) {
	path := l.Path(name + ".kubeconfig")
	return path, clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"lab": {Server: server, CertificateAuthority: l.Path("ca.crt")}},
		AuthInfos:      map[string]*api.AuthInfo{"lab": user},
		Contexts:       map[string]*api.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, path)
}

func (l *Lab) certificateUser(name string) *api.AuthInfo {
	return &api.AuthInfo{ClientCertificate: l.Path(name + ".crt"), ClientKey: l.Path(name + ".key")}
}

func (l *Lab) startAPIServer() (err error) {
	etcd, port := "https://"+Loopback(FreePort()), FreePort()
	if _, err = l.Spawn("etcd", "etcd", "--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls=https://"+Loopback(FreePort()),
		"--cert-file=server.crt", "--key-file=server.key", "--client-cert-auth", "--trusted-ca-file=ca.crt",
		"--peer-cert-file=server.crt", "--peer-key-file=server.key", "--peer-client-cert-auth", "--peer-trusted-ca-file=ca.crt",
	); err != nil {
		return err
	}
	if l.APIServer, err = l.Spawn("kube-apiserver", "kube-apiserver",
		"--etcd-servers="+etcd, "--etcd-cafile=ca.crt", "--etcd-certfile=admin.crt", "--etcd-keyfile=admin.key",
		fmt.Sprint("--secure-port=", port), "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt", "--authorization-mode=RBAC",
		"--service-cluster-ip-range=192.0.2.0/24", "--egress-selector-config-file=egress.yaml",
		"--service-account-key-file=server.key", "--service-account-signing-key-file=server.key", "--service-account-issuer=https://lab.invalid",
		"--requestheader-client-ca-file=proxy-ca.crt", "--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-", "--proxy-client-cert-file=proxy.crt", "--proxy-client-key-file=proxy.key",
		// Each namespace gets nodes of its own, and no node controller is there to lift a new node's taint.
		"--enable-admission-plugins=PodNodeSelector", "--disable-admission-plugins=TaintNodesByCondition",
		"--feature-gates=HPAScaleToZero=true",
	); err != nil {
		return err
	}
	if l.Kubeconfig, err = l.writeKubeconfig("admin", "https://"+Loopback(port), l.certificateUser("admin")); err != nil {
		return err
	}
	if l.Config, err = clientcmd.BuildConfigFromFlags("", l.Kubeconfig); err != nil {
		return err
	}
	// A client that is given files watches them, and fills the log with errors once the lab's folder is gone.
	if err := rest.LoadTLSFiles(l.Config); err != nil {
		return err
	}
	l.Config.QPS = -1
	if l.Client, err = kubernetes.NewForConfig(l.Config); err != nil {
		return err
	}
	return l.AwaitAPIServer()
}

// AwaitAPIServer waits until kube-apiserver is ready.
func (l *Lab) AwaitAPIServer() error {
	return l.Await(2*time.Minute, func() error { return l.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(l.ctx).Error() })
}

// HPAPeriod is how often the lab's HPA controller looks. A real cluster's takes 15 s.
const HPAPeriod = time.Second

func (l *Lab) startControllers() error {
	start := func(name, program string, args ...string) error {
		kubeconfig, err := l.writeKubeconfig(name, l.Config.Host, l.certificateUser(name))
		if err == nil {
			_, err = l.Spawn(program, program, append(args, "--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false")...)
		}
		return err
	}
	return errors.Join(
		start("scheduler", "kube-scheduler"),
		start("controllers", "kube-controller-manager", "--use-service-account-credentials", "--kube-api-qps=200", "--kube-api-burst=200",
			"--horizontal-pod-autoscaler-sync-period="+HPAPeriod.String(), "--feature-gates=HPAScaleToZero=true",
			"--service-account-private-key-file=server.key", "--root-ca-file=ca.crt",
			"--controllers=deployment,replicaset,statefulset,daemonset,job,horizontalpodautoscaling,garbagecollector,namespace,"+
				"serviceaccount,serviceaccount-token,endpointslice,clusterrole-aggregation,resourcequota,disruption"),
	)
}

// HastenScaleDown lets an HPA remove any number of pods after a wait, in place of its minutes.
func (l *Lab) HastenScaleDown(namespace, hpa string, wait time.Duration) error {
	patch := fmt.Sprintf(`{"spec": {"behavior": {"scaleDown":
		{"stabilizationWindowSeconds": %.0f, "policies": [{"type": "Percent", "value": 100, "periodSeconds": 1}]}}}}`, wait.Seconds())
	_, err := l.Run("", "kubectl", "patch", "hpa", hpa, "-n", namespace, "--type=merge", "-p", patch)
	return err
}
