package lab

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"
)

// HostedPod is an adapter pod, run as a process with the pod's own arguments,
// Secrets and service account. Only paths, the address and the way to the API
// server differ from a container.
type HostedPod struct {
	*Process
	Name, Address string

	pod     *corev1.Pod
	mounted map[string]string // resource versions, by mount path
}

// SetImage makes pods with that image run a program.
func (l *Lab) SetImage(image, binary string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.binaries[image] = binary
}

// Adapters returns the running adapter pods.
func (l *Lab) Adapters() []*HostedPod {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.hosted), func(a, b *HostedPod) int { return strings.Compare(a.Name, b.Name) })
}

// Token returns a token of a service account.
func (l *Lab) Token(namespace, account string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	issued, err := l.Client.CoreV1().ServiceAccounts(namespace).CreateToken(l.ctx, account, request, metav1.CreateOptions{})
	return issued.Status.Token, err
}

func (l *Lab) host(ctx context.Context, pod *corev1.Pod, binary string) {
	h := &HostedPod{Name: pod.Name, Address: Loopback(FreePort()), pod: pod, mounted: map[string]string{}}
	// Like a container, it does not start until its Secrets exist.
	for l.mount(h) != nil {
		if !pause(ctx) {
			return
		}
	}
	args, port, err := l.hostedArgs(h)
	if err == nil {
		h.Process, err = l.Spawn(pod.Name, binary, args...)
	}
	if err != nil {
		log.Printf("simulated kubelet: %s: %v", pod.Name, err)
		<-ctx.Done()
		return
	}
	ip := l.route(port, h.Address)
	l.mu.Lock()
	l.hosted[h.Name] = h
	l.mu.Unlock()

	for started, ready := time.Now(), false; pause(ctx); {
		_ = l.mount(h) // the files stay as they are while the API server is away
		select {
		case <-h.Exited():
			started, ready = time.Now(), false
			l.report(pod, ip, started, false)
			_ = h.Start() // a failure is another exit
		default:
			if !ready && probe(h) {
				ready = true
				l.report(pod, ip, started, true)
			}
		}
	}
	h.Stop(syscall.SIGTERM)
	l.mu.Lock()
	delete(l.hosted, h.Name)
	l.mu.Unlock()
}

func pause(ctx context.Context) bool { return sleep(ctx, 500*time.Millisecond) }

// hostedArgs also returns the port that the container would have listened on.
func (l *Lab) hostedArgs(h *HostedPod) (args []string, port int32, err error) {
	token, err := l.Token(h.pod.Namespace, h.pod.Spec.ServiceAccountName)
	if err != nil {
		return nil, 0, err
	}
	kubeconfig, err := l.writeKubeconfig(h.Name, l.Config.Host, &api.AuthInfo{Token: token})
	if err != nil {
		return nil, 0, err
	}
	balanced, err := l.writeKubeconfig(h.Name+"-balanced", "https://"+l.Balancer.address, &api.AuthInfo{Token: token})
	for _, arg := range h.pod.Spec.Containers[0].Args {
		for path := range h.mounted {
			arg = strings.Replace(arg, "="+path+"/", "="+filepath.Join(l.Dir, h.Name, path)+"/", 1)
		}
		_, _ = fmt.Sscanf(arg, "--secure-port=%d", &port) // only that argument matches
		args = append(args, strings.ReplaceAll(arg, "$$", "$"))
	}
	args = append(args, AdapterFlags(h.Address, kubeconfig)...)
	return append(args, "--lister-kubeconfig="+balanced), port, err
}

// AdapterFlags stand in for the pod network and the in-cluster configuration.
func AdapterFlags(address, kubeconfig string) []string {
	host, port, _ := strings.Cut(address, ":")
	return []string{
		"--bind-address=" + host, "--secure-port=" + port,
		"--lister-kubeconfig=" + kubeconfig, "--authentication-kubeconfig=" + kubeconfig, "--authorization-kubeconfig=" + kubeconfig,
	}
}

// mount brings the volumes of Secrets and ConfigMaps up to date, swapping each whole as the kubelet does.
func (l *Lab) mount(h *HostedPod) error {
	for _, mount := range h.pod.Spec.Containers[0].VolumeMounts {
		i := slices.IndexFunc(h.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		files, version, err := l.readVolume(h.pod.Namespace, h.pod.Spec.Volumes[i])
		if err != nil {
			return err
		}
		old := h.mounted[mount.MountPath]
		if old == version {
			continue
		}
		if err := swap(filepath.Join(l.Dir, h.Name, mount.MountPath), old, version, files); err != nil {
			return err
		}
		h.mounted[mount.MountPath] = version
	}
	return nil
}

// readVolume gives no version for the other types of volume.
func (l *Lab) readVolume(namespace string, volume corev1.Volume) (files map[string][]byte, version string, err error) {
	switch {
	case volume.Secret != nil:
		secret, err := l.Client.CoreV1().Secrets(namespace).Get(l.ctx, volume.Secret.SecretName, metav1.GetOptions{})
		return secret.Data, secret.ResourceVersion, err
	case volume.ConfigMap != nil:
		configMap, err := l.Client.CoreV1().ConfigMaps(namespace).Get(l.ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		files = map[string][]byte{}
		for name, text := range configMap.Data {
			files[name] = []byte(text)
		}
		return files, configMap.ResourceVersion, err
	default:
		return nil, "", nil
	}
}

func swap(link, oldVersion, version string, files map[string][]byte) error {
	dir := link + "." + version
	err := os.MkdirAll(dir, 0o700)
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o400))
	}
	return errors.Join(err, os.Symlink(dir, link+".new"), os.Rename(link+".new", link), os.RemoveAll(link+"."+oldVersion))
}

// A kubelet does not verify the certificate of a pod that it probes.
var prober = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
}}

func probe(h *HostedPod) bool {
	response, err := prober.Get("https://" + h.Address + h.pod.Spec.Containers[0].ReadinessProbe.HTTPGet.Path)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
