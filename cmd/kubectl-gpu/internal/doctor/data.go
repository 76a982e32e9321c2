package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/setup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

type reporter func(context.Context, report.Request) (*report.Report, error)

func (c *checkup) checkData(direct *setup.Flags) error {
	if direct.URL == "" && c.adapter == nil {
		c.Findings.Add(show.Problem, "NoAdapter", "gpu-metrics-adapter does not answer, so Prometheus and the exporters were not checked.",
			"give --prometheus-url to check them from here, through kubectl port-forward if need be")
		return nil
	}
	nodes, err := c.client.CoreV1().Nodes().List(c.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	ask := reporter(c.env.Report)
	if direct.URL != "" {
		polling, stop := context.WithCancel(c.ctx)
		defer stop()
		if ask, err = c.localAdapter(polling, direct, nodes.Items); err != nil {
			return err
		}
	}
	request := report.Request{Kind: string(cluster.Node), Metrics: []string{gpu.UtilizationMetric, gpu.CountMetric, gpu.AllocatedMetric, gpu.WaitingMetric}}
	result, err := ask(c.ctx, request)
	for deadline := time.Now().Add(direct.Timeout); err == nil && result.Adapter.Problem != nil && result.Adapter.Problem.Reason == report.Loading && time.Now().Before(deadline); {
		time.Sleep(time.Second)
		result, err = ask(c.ctx, request)
	}
	if err != nil {
		return err
	}
	if p := result.Adapter.Problem; p != nil {
		c.Findings.Add(show.Problem, p.Reason, "No data: "+p.Cause+".", p.NextStep)
		return nil
	}
	c.Findings.Add(show.OK, "BackendAnswers", "Prometheus is reachable and accepts the credentials.", "")
	c.checkSources(result.Adapter, nodes.Items)
	checkScrapes(&c.Findings, result.Adapter)
	c.checkCoverage(nodes.Items, result.Items)
	return nil
}

// localAdapter runs the adapter's own code here, so that it finds what an installed one would.
func (c *checkup) localAdapter(ctx context.Context, direct *setup.Flags, nodes []corev1.Node) (reporter, error) {
	backend, err := direct.Load()
	if err != nil {
		return nil, err
	}
	mirror := cluster.NewMirror()
	for i := range nodes {
		mirror.Put(cluster.Node, &nodes[i])
	}
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	if err := pods.EachListItem(ctx, metav1.ListOptions{}, func(pod runtime.Object) error {
		mirror.PutPod(pod.(*corev1.Pod))
		return nil
	}); err != nil {
		return nil, err
	}
	rules := timing.Default()
	rules.MaxWindow = 5 * time.Minute
	samples := poll.Start(ctx, poll.Options{Rules: rules, Interval: time.Minute}, backend)
	server := &serving.Server{
		Directory:      lookup.Directory{Cluster: mirror},
		ClusterCurrent: func() bool { return true },
		Samples:        samples,
		Rules:          rules,
	}
	return func(ctx context.Context, r report.Request) (*report.Report, error) {
		return server.Report(ctx, r, new(sync.Mutex))
	}, nil
}

func (c *checkup) checkSources(adapter report.Adapter, nodes []corev1.Node) {
	var dialects []string
	var slowest time.Duration
	for _, source := range adapter.Sources {
		if slowest = max(slowest, source.ScrapeInterval.Duration); !slices.Contains(dialects, source.Dialect) {
			dialects = append(dialects, source.Dialect)
		}
	}
	if dialects == nil {
		severity := show.Problem
		if !slices.ContainsFunc(nodes, func(node corev1.Node) bool { return cluster.HasGPU(node.Status.Capacity) }) {
			severity = show.Warning // while all workloads sleep, their nodes may be gone too
		}
		c.Findings.Add(severity, string(gpu.NoSeries), "Prometheus has no series of any known exporter.",
			"check that an exporter is scraped, and that --prometheus-match and --exporter-match select it")
		return
	}
	c.Findings.Add(show.OK, "DialectsFound", "Dialects found: "+strings.Join(dialects, ", ")+".", "")
	switch every := fmt.Sprintf("Series are scraped every %s", slowest); {
	case slowest == 0:
	case 2*slowest > adapter.MaxSampleAge.Duration && len(adapter.Scrapes) > 0:
		// checkScrapes names the job.
	case 2*slowest > adapter.MaxSampleAge.Duration:
		c.Findings.Add(show.Problem, "SlowScrape", fmt.Sprintf("%s, so values come and go with a sample age limit of %s.", every, adapter.MaxSampleAge.Duration),
			fmt.Sprintf("scrape more often, or set maxSampleAge to %s", 4*slowest))
	case 2*slowest > adapter.Window.Duration:
		c.Findings.Add(show.Warning, "SlowScrape", fmt.Sprintf("%s, so a window of %s smooths next to nothing.", every, adapter.Window.Duration),
			fmt.Sprintf("scrape more often, or set window to %s", 4*slowest))
	default:
		c.Findings.Add(show.OK, "ScrapeInterval", fmt.Sprintf("%s, which suits the window of %s.", every, adapter.Window.Duration), "")
	}
}

func (c *checkup) checkCoverage(nodes []corev1.Node, items []report.Item) {
	hasGPU := map[string]bool{}
	for i := range nodes {
		hasGPU[nodes[i].Name] = cluster.HasGPU(nodes[i].Status.Capacity)
	}
	covered, troubled, problems := 0, map[string][]string{}, map[string]*report.Problem{}
	for _, item := range items {
		count := item.Values[gpu.CountMetric]
		if !hasGPU[item.Name] && count.Value == nil {
			continue
		}
		if p := cmp.Or(count.Problem, item.Values[gpu.AllocatedMetric].Problem, item.Values[gpu.UtilizationMetric].Problem); p != nil {
			troubled[p.Reason], problems[p.Reason] = append(troubled[p.Reason], item.Name), p
		} else {
			covered++
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(troubled)) {
		c.Findings.Add(show.Problem, reason, fmt.Sprintf("For any pod on %s: %s.", show.Some(troubled[reason]), problems[reason].Cause), problems[reason].NextStep)
	}
	if covered > 0 {
		c.Findings.Add(show.OK, "NodesCovered", "Exporters cover "+show.Count(covered, "GPU node")+".", "")
	} else if len(troubled) == 0 {
		c.Findings.Add(show.Warning, "NoGPUNodes", "No node has GPUs.", "unless the GPU pool is scaled to zero, check the device plugin")
	}
}
