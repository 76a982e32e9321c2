package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

var scaleMetrics = []string{gpu.UtilizationMetric, gpu.MemoryUsedMetric, gpu.TemperatureMetric}

func fiveMinutes(i int, metric string) string {
	return hpaPath(i, metric) + "&metricLabelSelector=window%3D5m"
}

func (b *bench) scale() error {
	address, err := b.ServeTLS(&b.fleet)
	if err != nil {
		return err
	}
	fmt.Println("| GPUs | GPU pods | Other pods | Right values after a start | Millicores | Peak memory |\n|--:|--:|--:|--:|--:|--:|")
	pods := 0
	for _, size := range []int{250, 2500, 25_000} {
		if err := b.addPods(pods, size, gpusPerPod); err != nil {
			return err
		}
		pods = size
		if err := b.measureSize("https://"+address, pods, 0); err != nil {
			return err
		}
	}
	const others = 100_000
	if err := b.addPods(pods, pods+others, 0); err != nil {
		return err
	}
	return b.measureSize("https://"+address, pods, others)
}

func (b *bench) measureSize(backend string, pods, others int) error {
	start := time.Now()
	a, err := b.start(backend, "gpu-metrics-adapter")
	if err != nil {
		return err
	}
	defer a.Kill()
	// All three are asked for at once, as the HPAs that name them would be.
	if err := b.Await(3*time.Minute, func() error {
		var group errgroup.Group
		for _, metric := range scaleMetrics {
			group.Go(func() error { _, err := a.values(fiveMinutes(pods-1, metric)); return err })
		}
		return errors.Join(group.Wait(), a.checkUtilization(pods-1))
	}); err != nil {
		return err
	}
	took := time.Since(start)
	// Ten polls, since each series' array is replaced at about every ninth.
	cpu, err := millicores(func() error {
		return a.sweep(pods, 10, func(i int) string { return fiveMinutes(i, scaleMetrics[i/podsPerWorkload%len(scaleMetrics)]) })
	}, a.Process)
	fmt.Printf("| %d | %d | %d | %.1f s | %.0f | %.0f MiB |\n", pods*gpusPerPod, pods, others, took.Seconds(), cpu, a.memoryMiB("VmHWM"))
	return errors.Join(err, a.checkUtilization(0))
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
