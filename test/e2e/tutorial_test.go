//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

// A step is one command of a tutorial, with the output that the page promises.
type step struct{ heading, command, output string }

// readSteps takes the blocks marked "console". A command begins with "$ ", and goes on while its lines end in a backslash.
func (c cluster) readSteps(page string) []step {
	text, err := os.ReadFile(filepath.Join(c.Root, "docs/tutorials", page))
	c.must(err)
	var steps []step
	var heading string
	inConsole := false
	for line := range strings.Lines(string(text)) {
		last := len(steps) - 1
		switch {
		case strings.HasPrefix(line, "```"):
			inConsole = line == "```console\n"
		case strings.HasPrefix(line, "## "):
			heading = line
		case !inConsole:
		case strings.HasPrefix(line, "$ "):
			steps = append(steps, step{heading: heading, command: line[2:]})
		case strings.HasSuffix(steps[last].command, "\\\n"):
			steps[last].command += line
		default:
			steps[last].output += line
		}
	}
	if len(steps) == 0 {
		c.t.Fatalf("%s has no commands", page)
	}
	return steps
}

// varying matches what differs from run to run: a pod's name, a reading with its unit, and a trend. A plain count must be exact.
var varying = regexp.MustCompile(`\S+-\w{8,10}-\w{5}\b|\d[\d.]*(?:%|[GM]iB|°C|[µm]?s\b|m(?:\d+s)?\b)|\d+\.\d+|\d{3,}|[▁-█]+`)

func plainLines(text string) string {
	var lines []string
	for line := range strings.Lines(varying.ReplaceAllString(text, "#")) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " ")+"\n")
		}
	}
	return strings.Join(lines, "")
}

// check compares line by line. A line "..." stands for any number of lines.
func (s step) check(got string) error {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(plainLines(s.output)), `\.\.\.`+"\n", `(?:.*\n)*`)
	if !regexp.MustCompile("^" + pattern + "$").MatchString(plainLines(got)) {
		return fmt.Errorf("%s$ %sprinted:\n%s\nand the page promises:\n%s", s.heading, s.command, got, s.output)
	}
	return nil
}

// follow runs each command until it prints what the page promises. Where a step sends traffic, the lab plays that load.
func (c cluster) follow(steps []step, namespace string, traffic lab.Load) {
	// The lab's Prometheus has a private CA, and its clock runs 15 times as fast.
	const labHelm = `helm() { command helm "$@" --set "$LAB_VALUES"; }; `
	for _, s := range steps {
		if strings.Contains(s.heading, "Send traffic") {
			c.SetLoad(namespace, traffic)
		}
		c.await(func() error {
			shell := c.Command("/bin/sh", "-c", labHelm+s.command)
			shell.Env = append(shell.Env, "IMAGE="+lab.Release, "PROMETHEUS_URL="+c.PrometheusURL, "NAMESPACE="+namespace, "LAB_VALUES="+c.ChartValues())
			output, err := shell.CombinedOutput()
			return errors.Join(s.check(string(output)), err)
		})
	}
}

// podMonitors stands in for the Prometheus operator. The lab scrapes its servers by itself.
const podMonitors = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podmonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: PodMonitor, plural: podmonitors}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func TestTutorials(t *testing.T) {
	c := own(t, lab.Options{})
	c.must(errors.Join(c.PrepareInstall(), c.AddNamespace("first", lab.Node{GPUs: 3}), c.AddNamespace("llm", lab.Node{GPUs: 4})))
	first := c.readSteps("first-hpa.md")
	installed := slices.IndexFunc(first, func(s step) bool { return strings.Contains(s.heading, "Start a workload") })
	c.follow(first[:installed], "first", lab.Load{})

	t.Run("a plain workload", func(t *testing.T) {
		t.Parallel()
		cluster{c.Lab, t}.follow(first[installed:], "first", lab.Load{Busy: 1.3})
	})
	t.Run("vLLM", func(t *testing.T) {
		t.Parallel()
		c := cluster{c.Lab, t}
		c.apply("llm", podMonitors)
		c.SetLoad("llm", lab.Load{Batch: 16})
		c.follow(c.readSteps("vllm.md"), "llm", lab.Load{Busy: 3.5, Batch: 16})
	})
}
