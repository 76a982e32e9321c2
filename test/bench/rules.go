package main

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// rules runs one rules file on both adapters, one after the other.
func (b *bench) rules() error {
	if err := b.scrapeFleet(); err != nil {
		return err
	}
	fmt.Println("| Adapter | Requests/s | Median | Queries for 400 requests of 200 HPAs |\n|---|--:|--:|--:|")
	if *peer != "" {
		if err := b.measureRules("prometheus-adapter", peerCommand()...); err != nil {
			return err
		}
	}
	return b.measureRules(ourBinary, ourBinary, "--rules=peer.yaml")
}

func (b *bench) measureRules(name string, command ...string) error {
	a, err := b.start(b.PrometheusURL, command...)
	if err != nil {
		return err
	}
	defer a.Kill()
	if err := a.awaitValues(); err != nil {
		return err
	}
	before, errBefore := b.queriesSoFar()
	errSweep := a.sweep(servedPods, 2, utilizationPath)
	after, errAfter := b.queriesSoFar()

	// Each request is another HPA's, since asking for one value again and again would only measure a cache.
	const loadTime = 20 * time.Second
	var turn atomic.Int64
	nextHPA := func() string { return utilizationPath(int(turn.Add(podsPerWorkload)) % servedPods) }
	calls, errLoad := a.load(16, loadTime, nextHPA)
	fmt.Printf("| %s | %.0f | %.1f ms | %.0f |\n", name, float64(len(calls))/loadTime.Seconds(), percentileMs(calls, 50), after-before)
	return errors.Join(errBefore, errSweep, errAfter, errLoad)
}

// queriesSoFar is Prometheus's own count.
func (b *bench) queriesSoFar() (float64, error) {
	response, err := b.HTTP.Get(b.PrometheusURL + "/metrics")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return field(page, `prometheus_http_requests_total{code="200",handler="/api/v1/query"}`), err
}

// reports measures the memory that four detailed reports on a whole fleet take at once.
func (b *bench) reports() error {
	const pods, callers = 2500, 4
	address, err := b.ServeTLS(&b.fleet)
	if err = errors.Join(err, b.addHPA(), b.addPods(0, pods, gpusPerPod)); err != nil {
		return err
	}
	a, err := b.start("https://"+address, ourBinary)
	if err != nil {
		return err
	}
	if err := a.awaitValues(); err != nil {
		return err
	}
	before, start := a.memoryMiB("VmHWM"), time.Now()
	request := report.Request{Kind: "Pod", Metrics: scaleMetrics, Options: "window=15m", Detail: true}
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			_, err := a.get(request.Path() + "?" + request.Params().Encode())
			return err
		})
	}
	err = group.Wait()
	fmt.Printf("%d reports on %d GPUs took %.1f s. Peak memory went from %.0f to %.0f MiB.\n",
		callers, pods*gpusPerPod, time.Since(start).Seconds(), before, a.memoryMiB("VmHWM"))
	return err
}
