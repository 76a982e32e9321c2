package main

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

var scaleMetrics = []string{gpu.UtilizationMetric, gpu.MemoryUsedMetric, gpu.TemperatureMetric}

func fiveMinutes(i int, metric string) string {
	return hpaPath(i, metric) + "&metricLabelSelector=window%3D5m"
}

const (
	ourBinary   = "gpu-metrics-adapter"
	sizeHeading = "| Build | GPUs | GPU pods | Other pods | Right values after a start | Millicores, polling | Millicores, with HPAs | Peak memory |\n" +
		"|---|--:|--:|--:|--:|--:|--:|--:|"
)

func (b *bench) scale() error {
	address, err := b.ServeTLS(&b.fleet)
	if err = errors.Join(err, b.addHPA()); err != nil {
		return err
	}
	fmt.Println(sizeHeading)
	sizes := []int{250, 2500, 25_000}
	if *onlyGPUs > 0 {
		sizes = []int{*onlyGPUs / gpusPerPod}
	}
	pods := 0
	for _, size := range sizes {
		if err := b.addPods(pods, size, gpusPerPod); err != nil {
			return err
		}
		pods = size
		if err := b.measureSize(ourBinary, "https://"+address, pods, 0); err != nil {
			return err
		}
	}
	if *others == 0 {
		return nil
	}
	if err := b.addPods(pods, pods+*others, 0); err != nil {
		return err
	}
	return b.measureSize(ourBinary, "https://"+address, pods, *others)
}

// fleets are the sizes at which builds are compared, in pods with and without GPUs.
var fleets = []struct{ pods, others int }{{2000, 0}, {25_000, 0}, {25_000, 100_000}}

// compareBuilds measures each binary in turn on one fleet, at each size.
func (b *bench) compareBuilds() error {
	if *builds == "" {
		return errors.New("--mode=builds needs --builds=PATH,PATH")
	}
	address, err := b.ServeTLS(&b.fleet)
	if err = errors.Join(err, b.addHPA()); err != nil {
		return err
	}
	fmt.Println(sizeHeading)
	pods := 0
	for _, size := range fleets {
		errWithGPUs := b.addPods(pods, size.pods, gpusPerPod)
		errWithout := b.addPods(size.pods, size.pods+size.others, 0)
		if err := errors.Join(errWithGPUs, errWithout); err != nil {
			return err
		}
		pods = size.pods
		for path := range strings.SplitSeq(*builds, ",") {
			binary, err := filepath.Abs(path)
			if err != nil {
				return err
			}
			if err := b.measureSize(binary, "https://"+address, pods, size.others); err != nil {
				return err
			}
		}
	}
	return nil
}

// addHPA names the metrics, so that a starting adapter polls them while it lists the pods, as after a restart.
func (b *bench) addHPA() error {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: "bench"}, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "bench"}, MaxReplicas: 1,
	}}
	for _, metric := range scaleMetrics {
		hpa.Spec.Metrics = append(hpa.Spec.Metrics, autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: &autoscalingv2.PodsMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: metric},
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(70, resource.DecimalSI)},
		}})
	}
	_, err := b.Client.AutoscalingV2().HorizontalPodAutoscalers(metav1.NamespaceDefault).Create(b.ctx, hpa, metav1.CreateOptions{})
	return err
}

func (b *bench) measureSize(binary, backend string, pods, others int) error {
	start := time.Now()
	a, err := b.start(backend, binary)
	if err != nil {
		return err
	}
	defer a.Kill()
	if err := b.Await(3*time.Minute, func() error {
		for _, metric := range scaleMetrics {
			if _, err := a.values(fiveMinutes(pods-1, metric)); err != nil {
				return err
			}
		}
		return a.checkUtilization(pods - 1)
	}); err != nil {
		return err
	}
	took := time.Since(start)
	// Twelve polls in all, since a series' array lasts at most that many.
	const polls = 6
	polling, interrupted := millicores(func() error { return b.until(time.Now().Add(polls * scrapeInterval)) }, a.Process)
	defer a.recordProfile()()
	serving, err := millicores(func() error {
		return a.sweep(pods, polls, func(i int) string { return fiveMinutes(i, scaleMetrics[i/podsPerWorkload%len(scaleMetrics)]) })
	}, a.Process)
	fmt.Printf("| %s | %d | %d | %d | %.1f s | %.0f | %.0f | %.0f MiB |\n",
		filepath.Base(binary), pods*gpusPerPod, pods, others, took.Seconds(), polling, serving, a.memoryMiB("VmHWM"))
	return errors.Join(interrupted, err, a.checkUtilization(0))
}

// checkUtilization works out a workload's five-minute means again.
func (a *adapter) checkUtilization(i int) error {
	const samples = int(5 * time.Minute / scrapeInterval)
	values, err := a.values(fiveMinutes(i, gpu.UtilizationMetric))
	for _, value := range values {
		name := value.DescribedObject.Name
		slot, _ := strconv.Atoi(name[strings.LastIndexByte(name, '-')+1:])
		total := 0
		for n := range samples * gpusPerPod {
			total += reading(slot*gpusPerPod+n%gpusPerPod, value.Timestamp.Add(-time.Duration(n/gpusPerPod)*scrapeInterval), 100)
		}
		if want := float64(total) / float64(samples*gpusPerPod); math.Abs(value.Value.AsApproximateFloat64()-want) > 0.001 {
			return fmt.Errorf("%s reads %s, want %g", name, &value.Value, want)
		}
	}
	return err
}
