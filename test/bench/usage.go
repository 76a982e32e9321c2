package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/usage"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// usage reads a month of 8,000 GPUs as the plugin does, and times an HPA's requests meanwhile.
func (b *bench) usage() error {
	mux := http.NewServeMux()
	mux.Handle("/", &b.fleet)
	mux.HandleFunc("/api/v1/query_range", b.fleet.serveSteps)
	address, err := b.ServeTLS(mux)
	if err = errors.Join(err, b.addHPA(), b.addPods(0, servedPods, gpusPerPod)); err != nil {
		return err
	}
	a, err := b.start("https://"+address, ourBinary)
	if err != nil {
		return err
	}
	if err := a.awaitValues(); err != nil {
		return err
	}

	const loadTime = 10 * time.Second
	oneHPA := func() string { return utilizationPath(0) }
	alone, errAlone := a.load(1, loadTime, oneHPA)
	var month errgroup.Group
	month.Go(a.readMonth)
	meanwhile, errMeanwhile := a.load(1, loadTime, oneHPA)
	errMonth := month.Wait()
	fmt.Printf("Peak memory was %.0f MiB. An HPA's p99 was %.1f ms alone, and %.1f ms meanwhile.\n",
		a.memoryMiB("VmHWM"), percentileMs(alone, 99), percentileMs(meanwhile, 99))
	return errors.Join(errAlone, errMeanwhile, errMonth)
}

func (a *adapter) readMonth() error {
	const month = 30 * 24 * time.Hour
	start := time.Now()
	next := usage.Request{From: start.Add(-month).Truncate(time.Second), Step: month / usage.Instants, Points: usage.MaxPoints}
	summary := usage.NewSummary(usage.Span{From: next.From, To: start})
	for range usage.Instants / usage.MaxPoints {
		body, err := a.get(lab.MetricsAPI + "/gpureports/" + wire.UsageRoute + "?" + next.Params().Encode())
		if err != nil {
			return err
		}
		var part usage.Part
		if err := json.Unmarshal(body, &part); err != nil {
			return err
		}
		summary.Add(&part)
		next.From = next.End()
	}
	_, total := summary.Rows(usage.ByNamespace)
	if want := servedPods * gpusPerPod * month.Hours(); math.Abs(total.Held/want-1) > 0.001 {
		return fmt.Errorf("%.0f GPU-hours were held, want %.0f", total.Held, want)
	}
	fmt.Printf("A month on %d GPUs took %.0f s.\n", servedPods*gpusPerPod, time.Since(start).Seconds())
	return nil
}

// serveSteps generates the reply to a range query. Every pod has held its GPUs for all of that time.
func (f *fleet) serveSteps(w http.ResponseWriter, r *http.Request) {
	seconds := func(name string) int64 {
		value, _ := strconv.ParseFloat(r.FormValue(name), 64) // readMonth checks the result
		return int64(value)
	}
	start, end, step := seconds("start"), seconds("end"), max(1, seconds("step"))
	name := regexp.MustCompile(`DCGM\w+`).FindString(r.FormValue("query"))

	out := bufio.NewWriter(w)
	defer out.Flush()
	fmt.Fprint(out, `{"status":"success","data":{"resultType":"matrix","result":[`)
	defer fmt.Fprint(out, "]}}")
	if fields[name] == 0 {
		return
	}
	separator := ""
	for _, t := range f.snapshot() {
		for g, labels := range t.labels {
			var values []byte
			for at := start; at <= end; at += step {
				values = fmt.Appendf(values, `,[%d,"%d"]`, at, reading(t.slot*gpusPerPod+g, time.Unix(at, 0), fields[name]))
			}
			fmt.Fprintf(out, `%s{"metric":{"__name__":"%s",%s},"values":[%s]}`, separator, name, labels, values[1:])
			separator = ","
		}
	}
}
