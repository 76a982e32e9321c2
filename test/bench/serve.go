package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const servedPods = 2000

// peerRules is what a competent user writes for this label layout.
const peerRules = `rules:
  - seriesQuery: DCGM_FI_DEV_GPU_UTIL{exported_pod!=""}
    name: {as: gpu_utilization}
    resources: &pods {overrides: {exported_namespace: {resource: namespace}, exported_pod: {resource: pod}}}
    metricsQuery: avg(avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m])) by (<<.GroupBy>>)
  - seriesQuery: DCGM_FI_DEV_FB_USED{exported_pod!=""}
    name: {as: gpu_memory_used_bytes}
    resources: *pods
    metricsQuery: sum(avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m])) by (<<.GroupBy>>) * 1048576
  - seriesQuery: DCGM_FI_DEV_GPU_TEMP{exported_pod!=""}
    name: {as: gpu_temperature}
    resources: *pods
    metricsQuery: max(avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m])) by (<<.GroupBy>>)
`

type figures struct{ rate, medianMs, millicores, peakMiB float64 }

func utilizationPath(i int) string { return hpaPath(i, gpu.UtilizationMetric) }

func peerCommand() []string {
	return []string{*peer, "--config=peer.yaml", "--client-qps=10000", "--client-burst=10000", "--metrics-relist-interval=1m"}
}

// scrapeFleet has the real Prometheus scrape the fleet for a minute, and writes the rules file.
func (b *bench) scrapeFleet() error {
	if err := b.addPods(0, servedPods, gpusPerPod); err != nil {
		return err
	}
	b.Expose("fleet", b.fleet.page)
	if err := b.Await(3*time.Minute, func() error {
		_, err := b.Query("max(count_over_time(DCGM_FI_DEV_GPU_UTIL[5m])) >= 4")
		return err
	}); err != nil {
		return err
	}
	return os.WriteFile(b.Path("peer.yaml"), []byte(peerRules), 0o600)
}

func (a *adapter) awaitValues() error {
	return a.bench.Await(2*time.Minute, func() error {
		_, err := a.values(utilizationPath(0))
		return err
	})
}

func firstHPA() string { return utilizationPath(0) }

func (b *bench) serve() error {
	if err := b.scrapeFleet(); err != nil {
		return err
	}
	idle, err := millicores(func() error { return b.until(time.Now().Add(2 * scrapeInterval)) }, b.Prometheus, b.APIServer)
	if err != nil {
		return err
	}
	fmt.Println("| Adapter | Requests/s | Median | Millicores above idle | Peak memory |\n|---|--:|--:|--:|--:|")
	var theirs figures
	if *peer != "" {
		a, err := b.start(b.PrometheusURL, peerCommand()...)
		if err == nil {
			theirs, err = a.measure("prometheus-adapter, client limits lifted", idle)
		}
		if err != nil {
			return err
		}
		a.Kill()
	}
	a, err := b.start(b.PrometheusURL, "gpu-metrics-adapter")
	if err != nil {
		return err
	}
	ours, err := a.measure("gpu-metrics-adapter", idle)
	if err != nil {
		return err
	}
	if *peer != "" {
		fmt.Printf("| Ratio | %.0f times | 1/%.0f | 1/%.1f | %.2f |\n", ours.rate/theirs.rate, theirs.medianMs/ours.medianMs, theirs.millicores/ours.millicores, ours.peakMiB/theirs.peakMiB)
	}
	return a.measurePolls()
}

func (a *adapter) measure(name string, idle float64) (f figures, err error) {
	b := a.bench
	if err = a.awaitValues(); err != nil {
		return f, err
	}
	busy, badSweep := millicores(func() error { return a.sweep(servedPods, 2, utilizationPath) }, a.Process, b.Prometheus, b.APIServer)
	const loadTime = 10 * time.Second
	alone, badAlone := a.load(1, loadTime, firstHPA)
	together, badTogether := a.load(16, loadTime, firstHPA)
	if err = errors.Join(badSweep, badAlone, badTogether); err != nil {
		return f, err
	}
	f = figures{float64(len(together)) / loadTime.Seconds(), percentileMs(alone, 50), busy - idle, a.memoryMiB("VmHWM")}
	fmt.Printf("| %s | %.0f | %.2f ms | %.0f | %.0f MiB |\n", name, f.rate, f.medianMs, f.millicores, f.peakMiB)
	return f, nil
}

type call struct{ start, end time.Time }

// load sends requests on some connections, as fast as they are answered.
func (a *adapter) load(connections int, duration time.Duration, nextPath func() string) (calls []call, err error) {
	var group errgroup.Group
	var mu sync.Mutex
	deadline := time.Now().Add(duration)
	for range connections {
		group.Go(func() error {
			for start := time.Now(); start.Before(deadline); start = time.Now() {
				if _, err := a.get(nextPath()); err != nil {
					return err
				}
				mu.Lock()
				calls = append(calls, call{start, time.Now()})
				mu.Unlock()
			}
			return nil
		})
	}
	err = group.Wait()
	return calls, err
}

func percentileMs(calls []call, percent int) float64 {
	took := []float64{0}
	for _, c := range calls {
		took = append(took, 1000*c.end.Sub(c.start).Seconds())
	}
	slices.Sort(took)
	return took[(len(took)-1)*percent/100]
}

// measurePolls watches, under load, for the moments when a new sample is first served.
func (a *adapter) measurePolls() error {
	const watched = 4 * scrapeInterval
	var group errgroup.Group
	var calls []call
	group.Go(func() (err error) {
		calls, err = a.load(16, watched, firstHPA)
		return err
	})
	var applied []time.Time
	var newest time.Time
	var lag time.Duration
	group.Go(func() error {
		for end := time.Now().Add(watched); time.Now().Before(end); {
			values, err := a.values(utilizationPath(0))
			if err = errors.Join(err, a.bench.until(time.Now().Add(50*time.Millisecond))); err != nil {
				return err
			}
			at := values[0].Timestamp.Time
			if !newest.IsZero() && at.After(newest) {
				applied, lag = append(applied, time.Now()), max(lag, time.Since(at))
			}
			newest = at
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	var during, usual []call
	for _, c := range calls {
		if slices.ContainsFunc(applied, func(at time.Time) bool { return c.start.Before(at) && at.Sub(c.end) < 500*time.Millisecond }) {
			during = append(during, c)
		} else {
			usual = append(usual, c)
		}
	}
	fmt.Printf("\np99 under load: %.1f ms usually, %.1f ms in the half second before each of %d polls took effect.\n", percentileMs(usual, 99), percentileMs(during, 99), len(applied))
	fmt.Printf("A new sample was served at most %.1f s after its timestamp, which is rounded down to the second.\n", lag.Seconds())
	return nil
}
