package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// showPast shows what the plugin makes of a Prometheus, with nothing installed in the cluster.
func showPast(_ context.Context, l *lab.Lab) error {
	fmt.Println("Generating three days of two simulated vLLM services. The adapter is not installed.")
	if err := l.AddPast(lab.Oversized, lab.Overloaded); err != nil {
		return fmt.Errorf("%w\n%s", err, l.Logs())
	}
	const replay = "replay %s/%s -n %s --report=bin/%[2]s.html"
	for _, step := range []struct{ story, command string }{
		{"What did the GPUs cost, and how much of that was idle?", "usage -A --report=bin/usage.html"},
		{truth(lab.Oversized), fmt.Sprintf(replay, "hpa", lab.Oversized.Name, lab.Oversized.Namespace)},
		{truth(lab.Overloaded), fmt.Sprintf(replay, "deployment", lab.Overloaded.Name, lab.Overloaded.Namespace)},
	} {
		line := fmt.Sprintf("gpu %s --since=%.0fh --price=2.50 %s", step.command, lab.PastLength.Hours(), l.PrometheusFlags())
		fmt.Printf("\n%s\n\n$ kubectl %s\n", step.story, line)
		output, err := l.Run("", "kubectl", strings.Fields(line)...)
		fmt.Print(output)
		if err != nil {
			return err
		}
	}
	fmt.Printf("\nOpen the pages in %s with a browser.\n", filepath.Join(l.Root, "bin"))
	return nil
}

// truth is what the generator knows of a service, and the plugin has to find out.
func truth(s lab.PastService) string {
	return fmt.Sprintf("%s ran %d pods. At a target of 70%%, its true load needed %.1f on average.", s.Name, s.Pods, s.NeededPods(0.7))
}
