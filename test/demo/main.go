// Command demo shows the example HPA scaling simulated GPUs in a local cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

const (
	namespace = "demo"
	podValues = "/namespaces/" + namespace + "/pods/*/gpu_utilization"
	loadTime  = 4 * time.Second
)

// A phase ends when the HPA has held the size that its load needs.
var phases = []struct {
	story    string
	busy     float64
	replicas int32
}{
	{"Quiet: half a GPU's worth of work.", 0.5, 1},
	{"The load rises to 3.3 GPUs' worth. Pods that are loading their model are left out.", 3.3, 5},
	{"The load drops again.", 0.5, 1},
}

func main() {
	stay := flag.Bool("stay", false, "Keep the cluster up afterwards, until Ctrl-C.")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed output must not end it before it has cleaned up, nor may a closed socket stop it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := run(ctx, *stay); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, stay bool) error {
	fmt.Println("Starting etcd, Kubernetes and Prometheus on loopback. The GPU nodes are simulated.")
	l, err := lab.Start(ctx, lab.Options{})
	if err != nil {
		return err
	}
	defer l.Close()
	if err := setUp(l); err != nil {
		return fmt.Errorf("%w\n%s", err, l.Logs())
	}
	fmt.Printf(`
Try these in another terminal:

  export KUBECONFIG=%s PATH=%s/.tools/bin:%[2]s/bin:$PATH
  kubectl get --raw '%s%s'
  kubectl get --raw '%[3]s/namespaces/demo/deployments.apps/gpu-workload/gpu_temperature'
  kubectl gpu top pods -n demo
  kubectl gpu explain hpa/gpu-hpa -n demo
  kubectl gpu usage -A --since=5m
`, l.Kubeconfig, l.Root, lab.MetricsAPI, podValues)

	start := time.Now()
	for _, phase := range phases {
		fmt.Printf("\n%s\n%6s  %5s  %-15s  %s\n", phase.story, "TIME", "LOAD", "GPU_UTILIZATION", "REPLICAS (# ready, . loading)")
		l.SetLoad(namespace, lab.Load{Busy: phase.busy, LoadTime: loadTime})
		if err := follow(ctx, l, start, phase.busy, phase.replicas); err != nil {
			return err
		}
	}
	if err := lookBack(l, time.Since(start)); err != nil {
		return err
	}
	if !stay {
		fmt.Println("\nDone. To keep the cluster up, run: make demo ARGS=--stay")
		return nil
	}
	fmt.Println("\nThe cluster stays up, with 2.7 GPUs' worth of work, until Ctrl-C.")
	l.SetLoad(namespace, lab.Load{Busy: 2.7, LoadTime: loadTime})
	<-ctx.Done()
	return nil
}

// lookBack asks what one would ask on the next morning.
func lookBack(l *lab.Lab, since time.Duration) error {
	for _, command := range []string{"explain hpa/gpu-hpa", "usage --price=2.50"} {
		line := fmt.Sprintf("gpu %s -n %s --since=%s", command, namespace, since.Round(time.Second))
		output, err := l.Run("", "kubectl", strings.Fields(line)...)
		if err != nil {
			return err
		}
		fmt.Printf("\n$ kubectl %s\n%s", line, output)
	}
	return nil
}

func setUp(l *lab.Lab) error {
	fmt.Println("Installing the chart with Helm.")
	if err := errors.Join(l.AddNamespace(namespace, lab.Node{GPUs: 4}, lab.Node{GPUs: 4}, lab.Node{GPUs: 4}), l.Install(lab.Chart)); err != nil {
		return err
	}
	if err := l.ScrapeAdapters(); err != nil {
		return err
	}
	fmt.Println("Applying deploy/examples/gpu-hpa.yaml. Its waits, and the adapter's window, are 10 to 20 times shorter than in production.")
	if _, err := l.Run("", "kubectl", "-n", namespace, "apply", "-f", "deploy/examples/gpu-workload.yaml", "-f", "deploy/examples/gpu-hpa.yaml"); err != nil {
		return err
	}
	_, err := l.Run("", "kubectl", "-n", namespace, "patch", "hpa/gpu-hpa", "--type=merge", "-p", `{"spec": {"behavior": {
		"scaleUp": {"stabilizationWindowSeconds": 6, "policies": [{"type": "Pods", "value": 2, "periodSeconds": 6}]},
		"scaleDown": {"stabilizationWindowSeconds": 15, "policies": [{"type": "Pods", "value": 1, "periodSeconds": 4}]}}}}`)
	return err
}

// follow prints a line every few seconds until the workload has settled at the wanted size.
func follow(ctx context.Context, l *lab.Lab, start time.Time, busy float64, want int32) error {
	for settled, deadline := 0, time.Now().Add(2*time.Minute); settled < 3; {
		select {
		case <-time.After(3 * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
		d, err := l.Client.AppsV1().Deployments(namespace).Get(ctx, "gpu-workload", metav1.GetOptions{})
		if err != nil || time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("the workload did not settle at %d replicas", want), err)
		}
		metric, mean := "none yet", 0.0
		values, _ := l.Values(podValues) // no value is part of the show
		for _, value := range values {
			mean += value / float64(len(values))
			metric = fmt.Sprintf("%.0f%% (target 70)", mean)
		}
		replicas, ready := *d.Spec.Replicas, min(*d.Spec.Replicas, d.Status.ReadyReplicas)
		fmt.Printf("%5.0fs  %5.1f  %-16s %2d %s%s\n", time.Since(start).Seconds(), busy, metric, replicas,
			strings.Repeat("#", int(ready)), strings.Repeat(".", int(replicas-ready)))
		if settled++; replicas != want || len(values) != int(want) {
			settled = 0
		}
	}
	return nil
}
