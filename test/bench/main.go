// Command bench measures the adapter against a real kube-apiserver, on Linux. Every mode ends by itself.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

var (
	mode     = flag.String("mode", "serve", "serve: latency and cost, with a real Prometheus. rules: the same for a rules file. reports: memory of large reports. usage: a month on 8,000 GPUs. scale: up to 100,000 GPUs. llm: LLM servers on gpu_demand. builds: several builds in turn. soak: pod churn. limits: oversized replies.")
	peer     = flag.String("peer", "", "serve and rules: a prometheus-adapter binary to measure beside it.")
	builds   = flag.String("builds", "", "builds: the adapter binaries to compare, with commas between.")
	profile  = flag.String("profile", "", "scale and llm: a file for the CPU profile of the last size, while its HPAs ask.")
	onlyGPUs = flag.Int("gpus", 0, "scale: measure only this many GPUs, a multiple of 40. 0 measures 1,000, 10,000 and 100,000.")
	others   = flag.Int("others", 100_000, "scale: how many pods without GPUs the last run adds. 0 leaves it out.")
	duration = flag.Duration("duration", 30*time.Minute, "soak: how long to run.")
)

const scrapeInterval = 15 * time.Second

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	modes := map[string]func(*bench) error{
		"serve": (*bench).serve, "scale": (*bench).scale, "llm": (*bench).llm,
		"rules": (*bench).rules, "reports": (*bench).reports, "usage": (*bench).usage,
		"builds": (*bench).compareBuilds, "soak": (*bench).soak, "limits": (*bench).limits,
	}
	measure := modes[*mode]
	if measure == nil {
		return fmt.Errorf("unknown mode %q", *mode)
	}
	if *peer != "" {
		if *peer, err = filepath.Abs(*peer); err != nil {
			return err
		}
	}
	l, err := lab.Start(ctx, lab.Options{APIOnly: true, ScrapeInterval: scrapeInterval})
	if err != nil {
		return err
	}
	defer l.Close()
	b := &bench{Lab: l, ctx: ctx}
	if _, err := l.Run("", "/bin/sh", "-ec", "kubectl create serviceaccount bench; kubectl create clusterrolebinding bench --clusterrole=cluster-admin --serviceaccount=default:bench"); err != nil {
		return err
	}
	if b.token, err = l.Token("default", "bench"); err != nil {
		return err
	}
	return measure(b)
}

type bench struct {
	*lab.Lab
	ctx   context.Context
	token string
	fleet fleet
}

// until waits for a time, or for Ctrl-C.
func (b *bench) until(at time.Time) error {
	select {
	case <-time.After(time.Until(at)):
		return nil
	case <-b.ctx.Done():
		return b.ctx.Err()
	}
}
