package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// soak replaces a pod every second, while a caller never repeats a selector.
func (b *bench) soak() error {
	const pods, rows = 500, 10
	address, err := b.ServeTLS(&b.fleet)
	if err = errors.Join(err, b.addPods(0, pods, gpusPerPod)); err != nil {
		return err
	}
	// A short history, so that most of the run is past the time when it first fills.
	a, err := b.start("https://"+address, "gpu-metrics-adapter", "--max-window=3m")
	if err != nil {
		return err
	}
	fmt.Println("| Minute | Pods replaced | Requests | Resident memory | Goroutines |\n|--:|--:|--:|--:|--:|")
	start, seconds, answered := time.Now(), int(duration.Seconds()), 0
	for second := 1; second <= seconds; second++ {
		if err := errors.Join(b.until(start.Add(time.Duration(second)*time.Second)), b.replace(second*37%pods, second)); err != nil {
			return err
		}
		for i := range 10 {
			n := 10*second + i
			path := fmt.Sprintf("%s,caller!%%3D%d&metricLabelSelector=window%%3D%dms", hpaPath(n*podsPerWorkload%pods, scaleMetrics[n%len(scaleMetrics)]), n, 30_000+n%100_000)
			if _, err := a.get(path); err != nil {
				return err
			}
			answered++
		}
		if second%max(1, seconds/rows) == 0 {
			page, err := a.get("/metrics")
			if err != nil {
				return err
			}
			fmt.Printf("| %.0f | %d | %d | %.0f MiB | %.0f |\n", float64(second)/60, second, answered, a.memoryMiB("VmRSS"), field(page, "go_goroutines"))
		}
	}
	return nil
}

func (b *bench) replace(slot, generation int) error {
	b.fleet.mu.Lock()
	old := b.fleet.tenures[slices.IndexFunc(b.fleet.tenures, func(t *tenure) bool { return t.slot == slot && t.until.After(time.Now()) })]
	old.until = time.Now()
	b.fleet.mu.Unlock()
	return errors.Join(b.Client.CoreV1().Pods(namespaceOf(slot)).Delete(b.ctx, old.name, *metav1.NewDeleteOptions(0)), b.addPod(slot, generation, gpusPerPod, time.Now()))
}
