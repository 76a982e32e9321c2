// Command demo shows an HPA scaling simulated GPUs in a local cluster: the example one, or one that sleeps and wakes (wake.go).
// It can also show the plugin on a generated past (past.go).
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

	appsv1 "k8s.io/api/apps/v1"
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
	wake := flag.Bool("wake", false, "Show an LLM pool behind a gateway, which goes to sleep and wakes.")
	past := flag.Bool("past", false, "Show usage and replay on three generated days, with no adapter.")
	flag.Parse()
	show := showScaling
	switch {
	case *past:
		show = showPast
	case *wake:
		show = showWake
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed output must not end it before it has cleaned up, nor may a closed socket stop it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := run(ctx, lab.Options{APIOnly: *past}, show, *stay); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, options lab.Options, show func(context.Context, *lab.Lab) error, stay bool) error {
	fmt.Println("Starting etcd, Kubernetes and Prometheus on loopback. The GPU nodes are simulated.")
	l, err := lab.Start(ctx, options)
	if err != nil {
		return err
	}
	defer l.Close()
	fmt.Printf("\nTo use the cluster from another terminal:\n\n  export KUBECONFIG=%s PATH=%s/.tools/bin:%[2]s/bin:$PATH\n\n", l.Kubeconfig, l.Root)
	if err := show(ctx, l); err != nil {
		return err
	}
	if !stay {
		fmt.Println("\nDone. To keep the cluster up, add --stay to ARGS, as in: make demo ARGS=--stay")
		return nil
	}
	fmt.Println("\nThe cluster stays up until Ctrl-C.")
	<-ctx.Done()
	return nil
}

func showScaling(ctx context.Context, l *lab.Lab) error {
	if err := install(l); err != nil {
		return fmt.Errorf("%w\n%s", err, l.Logs())
	}
	if err := applyExample(l); err != nil {
		return fmt.Errorf("%w\n%s", err, l.Logs())
	}
	fmt.Printf(`
Try these in that terminal:

  kubectl get --raw '%s%s'
  kubectl get --raw '%[1]s/namespaces/demo/deployments.apps/gpu-workload/gpu_temperature'
  kubectl gpu top pods -n demo
  kubectl gpu explain hpa/gpu-hpa -n demo
  kubectl gpu usage -A --since=5m
`, lab.MetricsAPI, podValues)

	start := time.Now()
	for _, phase := range phases {
		fmt.Printf("\n%s\n%6s  %5s  %-15s  %s\n", phase.story, "TIME", "LOAD", "GPU_UTILIZATION", "REPLICAS (# ready, . loading)")
		l.SetLoad(namespace, lab.Load{Busy: phase.busy, LoadTime: loadTime})
		if err := follow(ctx, l, start, phase.busy, phase.replicas); err != nil {
			return err
		}
	}
	defer l.SetLoad(namespace, lab.Load{Busy: 2.7, LoadTime: loadTime}) // for --stay
	return lookBack(l, time.Since(start))
}

// lookBack asks what one would ask on the next morning.
func lookBack(l *lab.Lab, since time.Duration) error {
	for _, command := range []string{"explain hpa/gpu-hpa", "usage --price=2.50"} {
		if err := showCommand(l, fmt.Sprintf("gpu %s -n %s --since=%s", command, namespace, since.Round(time.Second))); err != nil {
			return err
		}
	}
	return nil
}

// showCommand tries until the command succeeds. explain fails while a value is withheld, as after a sidecar's restart.
func showCommand(l *lab.Lab, line string) error {
	var output string
	err := l.Await(time.Minute, func() (err error) {
		output, err = l.Run("", "kubectl", strings.Fields(line)...)
		return err
	})
	fmt.Printf("\n$ kubectl %s\n%s", line, output)
	return err
}

func install(l *lab.Lab) error {
	fmt.Println("Installing the chart with Helm.")
	if err := errors.Join(l.AddNamespace(namespace, lab.Node{GPUs: 4}, lab.Node{GPUs: 4}, lab.Node{GPUs: 4}), l.Install(lab.Chart)); err != nil {
		return err
	}
	return l.ScrapeAdapters()
}

func applyExample(l *lab.Lab) error {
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
	return everyFewSeconds(ctx, func() (bool, error) {
		d, err := l.Client.AppsV1().Deployments(namespace).Get(ctx, "gpu-workload", metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		metric, mean := "none yet", 0.0
		values, _ := l.Values(podValues) // no value is part of the show
		for _, value := range values {
			mean += value / float64(len(values))
			metric = fmt.Sprintf("%.0f%% (target 70)", mean)
		}
		fmt.Printf("%5.0fs  %5.1f  %-16s %s\n", time.Since(start).Seconds(), busy, metric, drawReplicas(d))
		return *d.Spec.Replicas == want && len(values) == int(want), nil
	})
}

// everyFewSeconds repeats a look until it has been right three times in a row.
func everyFewSeconds(ctx context.Context, look func() (isRight bool, err error)) error {
	deadline := time.Now().Add(2 * time.Minute)
	for settled := 0; settled < 3; {
		select {
		case <-time.After(3 * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
		isRight, err := look()
		switch {
		case err != nil:
			return err
		case time.Now().After(deadline):
			return errors.New("the workload did not settle at the size that its load needs")
		case isRight:
			settled++
		default:
			settled = 0
		}
	}
	return nil
}

func drawReplicas(d *appsv1.Deployment) string {
	replicas := int(*d.Spec.Replicas)
	ready := min(replicas, int(d.Status.ReadyReplicas))
	return fmt.Sprintf("%2d %s%s", replicas, strings.Repeat("#", ready), strings.Repeat(".", replicas-ready))
}
