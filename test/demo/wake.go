package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// The model is that of deploy/examples/vllm.yaml. The picker holds a request for longer than a wake takes.
var chatPool = lab.Pool{Name: "chat", App: "chat", Model: "Qwen/Qwen2.5-1.5B-Instruct", Hold: 2 * time.Minute}

// An act ends when the pool has from least to most pods, all of them Ready, and holds no request.
var acts = []struct {
	story       string
	busy        float64
	oneRequest  bool
	least, most int32
}{
	{story: "Evening: half a pod's worth of requests.", busy: 0.5, least: 1, most: 1},
	{story: "Night: no request comes, so the pool goes to sleep."},
	{story: "One request comes. The gateway holds it, and the HPA wakes a pod.", oneRequest: true, least: 1, most: 1},
	{story: "Morning: three pods' worth. The queue is in the gateway, and gpu_demand counts it.", busy: 3, least: 4, most: 8},
}

func chatLoad(busy float64) lab.Load { return lab.Load{Busy: busy, Batch: 16, LoadTime: loadTime} }

// showWake takes a pool behind an endpoint picker through a night.
func showWake(ctx context.Context, l *lab.Lab) error {
	if err := setUpPool(l); err != nil {
		return fmt.Errorf("%w\n%s", err, l.Logs())
	}
	fmt.Printf("\nGPU_DEMAND is %s while a pod has just started or failed a probe. The HPA then holds its size.\n", noValue)
	start := time.Now()
	for _, act := range acts {
		fmt.Printf("\n%s\n%6s  %5s  %5s  %10s  %s\n", act.story, "TIME", "LOAD", "HELD", "GPU_DEMAND", "REPLICAS (# ready, . loading)")
		l.SetLoad(namespace, chatLoad(act.busy))
		if act.oneRequest {
			l.SendRequest(namespace)
		}
		err := everyFewSeconds(ctx, func() (bool, error) {
			d, err := l.Client.AppsV1().Deployments(namespace).Get(ctx, "chat", metav1.GetOptions{})
			if err != nil {
				return false, err
			}
			held, replicas := total(l, "inference_gateway_requests_held"), *d.Spec.Replicas
			fmt.Printf("%5.0fs  %5.1f  %5s  %10s  %s\n", time.Since(start).Seconds(), act.busy, held, total(l, "gpu_demand"), drawReplicas(d))
			return act.least <= replicas && replicas <= act.most && d.Status.ReadyReplicas == replicas && held == "0", nil
		})
		if err != nil {
			return err
		}
	}
	return showCommand(l, "gpu explain hpa/chat -n "+namespace)
}

func setUpPool(l *lab.Lab) error {
	if err := install(l); err != nil {
		return err
	}
	fmt.Println("Starting vLLM behind an endpoint picker. Both are simulated, and all waits are 15 to 30 times shorter than in production.")
	l.SetLoad(namespace, chatLoad(acts[0].busy))
	_, err := l.Run("", "kubectl", "-n", namespace, "apply", "-f", "deploy/examples/vllm.yaml")
	if err = errors.Join(err, l.AddPool(namespace, chatPool)); err != nil {
		return err
	}
	err = l.Await(time.Minute, func() error {
		if total(l, "inference_gateway_requests_held") == noValue {
			return errors.New("the adapter does not see the gateway")
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := showCommand(l, "gpu autoscale deployment/chat --min=0 --max=8 -n "+namespace); err != nil {
		return err
	}
	return l.HastenScaleDown(namespace, "chat", 10*time.Second)
}

const noValue = "none"

// total is a metric of the whole Deployment, as text.
func total(l *lab.Lab, metric string) string {
	path := strings.Join([]string{"/namespaces", namespace, "deployments.apps/chat", metric}, "/")
	values, err := l.Values(path + "?metricLabelSelector=pods%3Dsum")
	if err != nil {
		return noValue // that is part of the show
	}
	return fmt.Sprintf("%.0f", values["chat"])
}
