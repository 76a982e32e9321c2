// Package lab runs a Kubernetes cluster as processes on loopback. etcd, the API
// server, the controllers, the scheduler, Helm and Prometheus are real, with
// verified TLS and RBAC. The nodes, their GPUs and the pod network are simulated.
package lab

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Options adjust a lab. The zero value suits tests.
type Options struct {
	// VictoriaMetrics takes the place of Prometheus.
	VictoriaMetrics bool
	ScrapeInterval  time.Duration
	// APIOnly leaves out the controllers, the scheduler and the simulated nodes.
	APIOnly bool
}

// Lab is a running cluster.
type Lab struct {
	// Root is the project's folder, and Dir the lab's own, which Close removes.
	Root, Dir  string
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	// HTTP trusts the lab's CA.
	HTTP *http.Client

	APIServer, Prometheus *Process
	PrometheusURL         string
	Balancer              *Balancer
	*Fleet

	options Options
	ctx     context.Context
	cancel  context.CancelFunc
	tasks   sync.WaitGroup
	closing sync.Once

	mu        sync.Mutex
	processes []*Process
	// routes maps a pod's address to where it really listens.
	routes map[string]string
	// binaries maps an image's name to the program that stands in for it.
	binaries map[string]string
	hosted   map[string]*HostedPod
}

// Start brings a cluster up. It ends with ctx, but call Close to wait for that.
func Start(ctx context.Context, options Options) (*Lab, error) {
	root, err := projectRoot()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gpu-lab-")
	if err != nil {
		return nil, err
	}
	options.ScrapeInterval = cmp.Or(options.ScrapeInterval, time.Second)
	l := &Lab{
		Root: root, Dir: dir, Fleet: newFleet(), options: options, routes: map[string]string{}, hosted: map[string]*HostedPod{},
		binaries: map[string]string{"gpu-metrics-adapter": filepath.Join(root, "bin", "gpu-metrics-adapter")},
	}
	l.ctx, l.cancel = context.WithCancel(ctx)
	steps := []func() error{l.writeCertificates, l.startNetwork, l.startAPIServer, l.startBalancer, l.startBackend}
	if !options.APIOnly {
		steps = append(steps, l.startControllers, l.startKubelet)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			err = fmt.Errorf("%w\n%s", err, l.Logs())
			l.Close()
			return nil, err
		}
	}
	context.AfterFunc(l.ctx, l.Close)
	return l, nil
}

// Close stops every process and removes the lab's folder.
func (l *Lab) Close() {
	l.closing.Do(func() {
		l.cancel()
		for _, p := range slices.Backward(l.allProcesses()) {
			p.Kill()
		}
		l.tasks.Wait()
		_ = os.RemoveAll(l.Dir) // a leftover temporary folder harms nothing
	})
}

func (l *Lab) allProcesses() []*Process {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.processes)
}

// Logs returns the end of each process's log.
func (l *Lab) Logs() string {
	var all strings.Builder
	for _, p := range l.allProcesses() {
		lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
		fmt.Fprintf(&all, "--- %s\n%.2000s\n", p.name, strings.Join(lines[max(0, len(lines)-4):], "\n"))
	}
	return all.String()
}

func projectRoot() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "hack", "tools.sh")); missing == nil {
			return dir, nil
		}
	}
	return "", errors.Join(errors.New("run this from inside the project's folder"), err)
}

// Path names a file in the lab's folder.
func (l *Lab) Path(name string) string { return filepath.Join(l.Dir, name) }

func (l *Lab) write(name, text string) error { return os.WriteFile(l.Path(name), []byte(text), 0o600) }

func (l *Lab) program(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	for _, dir := range []string{".tools/bin", "bin"} {
		if path, err := exec.LookPath(filepath.Join(l.Root, dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is missing: run make test-tools build", name)
}

// Command prepares a program to run against the cluster, from the project's folder.
func (l *Lab) Command(name string, args ...string) *exec.Cmd {
	path, err := l.program(name)
	command := exec.CommandContext(l.ctx, path, args...)
	command.Err, command.Dir = errors.Join(err, command.Err), l.Root
	path = strings.Join([]string{filepath.Join(l.Root, ".tools", "bin"), filepath.Join(l.Root, "bin"), os.Getenv("PATH")}, string(os.PathListSeparator))
	command.Env = append(os.Environ(), "KUBECONFIG="+l.Kubeconfig, "KUBECACHEDIR="+l.Path("cache"), "PATH="+path)
	return command
}

// Run runs a program with the given input, and returns its output. An error holds what it wrote to stderr.
func (l *Lab) Run(input, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := l.Command(name, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, &stderr)
	}
	return string(output), err
}

// Await polls until check passes. On a timeout it returns check's last complaint.
func (l *Lab) Await(timeout time.Duration, check func() error) error {
	var last error
	if err := wait.PollUntilContextTimeout(l.ctx, 250*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}); err != nil {
		return errors.Join(last, err)
	}
	return nil
}

// serve runs a handler on a listener until the lab closes.
func (l *Lab) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	context.AfterFunc(l.ctx, func() { _ = server.Close() })
	l.tasks.Go(func() { _ = server.Serve(listener) }) // it returns only when closed
}

// ServeTLS runs a handler on loopback with the lab's certificate, and returns its address.
func (l *Lab) ServeTLS(handler http.Handler) (string, error) {
	certificate, err := tls.LoadX509KeyPair(l.Path("server.crt"), l.Path("server.key"))
	if err != nil {
		return "", err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return "", err
	}
	l.serve(listener, handler)
	return listener.Addr().String(), nil
}
