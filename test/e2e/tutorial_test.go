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

// cues hold what the lab does in place of the reader, by the words of the heading under which it happens.
type cues map[string]func()

func (c cluster) sends(namespace string, load lab.Load) func() {
	return func() { c.SetLoad(namespace, load) }
}

// follow runs each command until it prints what the page promises.
func (c cluster) follow(steps []step, namespace string, pending cues) {
	// The lab's Prometheus has a private CA, and its clock runs 15 times as fast.
	const labHelm = `helm() { command helm "$@" --set "$LAB_VALUES"; }; `
	for _, s := range steps {
		for words, act := range pending {
			if strings.Contains(s.heading, words) {
				act()
				delete(pending, words)
			}
		}
		c.await(func() error {
			shell := c.Command("/bin/sh", "-c", labHelm+s.command)
			shell.Env = append(shell.Env, "IMAGE="+lab.Release, "PROMETHEUS_URL="+c.PrometheusURL, "NAMESPACE="+namespace, "LAB_VALUES="+c.ChartValues())
			output, err := shell.CombinedOutput()
			return errors.Join(s.check(string(output)), err)
		})
	}
	for words := range pending {
		c.t.Errorf("no step has %q in its heading", words)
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
	c.follow(first[:installed], "first", nil)

	c.apply("default", podMonitors)

	t.Run("a plain workload", func(t *testing.T) {
		t.Parallel()
		cluster{c.Lab, t}.follow(first[installed:], "first", cues{"Send traffic": c.sends("first", lab.Load{Busy: 1.3})})
	})
	t.Run("vLLM", func(t *testing.T) {
		t.Parallel()
		c := cluster{c.Lab, t}
		c.SetLoad("llm", lab.Load{Batch: 16})
		c.follow(c.readSteps("vllm.md"), "llm", cues{"Send traffic": c.sends("llm", lab.Load{Busy: 3.5, Batch: 16})})
	})
	t.Run("llm-d", func(t *testing.T) {
		t.Parallel()
		c := cluster{c.Lab, t}
		c.SetPickerScraped("pool", false)
		c.addPool("pool", lab.Pool{Name: "chat", App: "chat", Model: "Qwen/Qwen2.5-1.5B-Instruct"}, traffic(0.3))
		c.run("kubectl", "apply", "-n", "pool", "-f", "deploy/examples/vllm.yaml")
		c.pluginSays("explain deployment/chat -n pool --metric=gpu_demand", "0 of 1 pod scraped")
		c.follow(c.readSteps("llm-d.md"), "pool", cues{
			"scrape the picker": func() { c.SetPickerScraped("pool", true) },
			"Send traffic":      c.sends("pool", traffic(3.5)),
			"Stop the traffic": func() {
				c.SetLoad("pool", traffic(0))
				c.must(c.HastenScaleDown("pool", "chat", 0))
			},
			"Send one request": func() { c.SendRequest("pool") },
		})
	})
}
