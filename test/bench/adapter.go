package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// adapter is a running adapter, ours or the peer.
type adapter struct {
	*lab.Process
	bench   *bench
	address string
}

// start runs a command, which may begin with a wrapper, and waits until it is ready.
func (b *bench) start(backend string, command ...string) (*adapter, error) {
	a := &adapter{bench: b, address: lab.Loopback(lab.FreePort())}
	var err error
	if a.Process, err = b.Spawn("adapter-"+a.address, command[0], slices.Concat(command[1:], lab.AdapterFlags(a.address, b.Kubeconfig), []string{
		fmt.Sprint("--profiling=", *profile != ""),
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--prometheus-url=" + backend, "--prometheus-ca-file=ca.crt",
	})...); err != nil {
		return nil, err
	}
	return a, b.Await(3*time.Minute, func() error {
		_, err := a.get("/readyz")
		return err
	})
}

func (a *adapter) get(path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(a.bench.ctx, http.MethodGet, "https://"+a.address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.bench.token)
	response, err := a.bench.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

// recordProfile takes the next 30 s, if a profile is wanted. It returns a function that waits for that.
func (a *adapter) recordProfile() (wait func()) {
	var done sync.WaitGroup
	if *profile == "" {
		return done.Wait
	}
	done.Go(func() {
		data, err := a.get("/debug/pprof/profile?seconds=30")
		if err == nil {
			err = os.WriteFile(*profile, data, 0o600)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "no profile:", err)
		}
	})
	return done.Wait
}

// hpaPath is the request of the HPA of the workload that has pod i.
func hpaPath(i int, metric string) string {
	return fmt.Sprintf("%s/namespaces/%s/pods/*/%s?labelSelector=app%%3D%s", lab.MetricsAPI, namespaceOf(i), metric, workloadOf(i))
}

// values fails unless every pod of the workload has one.
func (a *adapter) values(path string) ([]v1beta2.MetricValue, error) {
	body, err := a.get(path)
	if err != nil {
		return nil, err
	}
	var list v1beta2.MetricValueList
	if err = json.Unmarshal(body, &list); err == nil && len(list.Items) != podsPerWorkload {
		err = fmt.Errorf("%s has %d values", path, len(list.Items))
	}
	return list.Items, err
}

// sweep asks as the HPAs of so many pods would, for some periods, evenly spread.
func (a *adapter) sweep(pods, periods int, path func(i int) string) error {
	start := time.Now()
	for step := 0; step < pods*periods; step += podsPerWorkload {
		if err := a.bench.until(start.Add(scrapeInterval * time.Duration(step) / time.Duration(pods))); err != nil {
			return err
		}
		if _, err := a.values(path(step % pods)); err != nil {
			return err
		}
	}
	return nil
}

// field reads the number after a word in a text, or 0.
func field(text []byte, word string) float64 {
	_, rest, _ := bytes.Cut(text, []byte("\n"+word))
	number := 0.0
	_, _ = fmt.Sscan(string(rest[:min(64, len(rest))]), &number)
	return number
}

func (a *adapter) memoryMiB(kind string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", a.PID()))
	return field(status, kind+":") / 1024
}

func cpuSeconds(p *lab.Process) float64 {
	const ticksPerSecond = 100
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.ParseFloat(fields[11], 64)
	system, _ := strconv.ParseFloat(fields[12], 64)
	return (user + system) / ticksPerSecond
}

// millicores measures some processes together while work runs.
func millicores(work func() error, processes ...*lab.Process) (float64, error) {
	total := func() (seconds float64) {
		for _, p := range processes {
			seconds += cpuSeconds(p)
		}
		return seconds
	}
	start, before := time.Now(), total()
	err := work()
	return 1000 * (total() - before) / time.Since(start).Seconds(), err
}
