// Package doctor is "kubectl gpu doctor". It only reads.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/explain"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/grace"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/setup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// checkup is one run. Its JSON is the command's.
type checkup struct {
	Findings show.Findings `json:"findings"`

	ctx    context.Context
	env    *env.Env
	client kubernetes.Interface
	// adapter is nil unless ours answers.
	adapter *report.Adapter
	// ruleNames are the metrics that its rules give.
	ruleNames []string
	// servesExternal is set if it holds external.metrics.k8s.io.
	servesExternal bool
	// apis is nil if the user may not read APIServices.
	apis *metricAPIs
	// otherNames are those that another adapter lists, or nil if no list was read.
	otherNames []string
}

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the whole path from the exporters to the HPAs",
		Long: "Check the whole path from the exporters to the HPAs, without changing anything.\n\n" +
			"Before the adapter is installed, give --prometheus-url to read Prometheus from here.",
		Example: "  kubectl gpu doctor\n  kubectl gpu doctor --prometheus-url=http://localhost:9090",
		Args:    cobra.NoArgs,
	}
	var direct setup.Flags
	direct.AddTo(command.Flags())
	format := show.AddFormat(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := e.Client()
		if err != nil {
			return err
		}
		direct.Timeout = cmp.Or(direct.Timeout, 30*time.Second)
		c := &checkup{ctx: command.Context(), env: e, client: client}
		if err := c.run(&direct); err != nil {
			return err
		}
		if format.Structured() {
			return cmp.Or(show.Encode(e.Out, format, c), c.Findings.Err())
		}
		c.Findings.Print(e.Out)
		return c.Findings.Err()
	}
	return command
}

func (c *checkup) run(direct *setup.Flags) error {
	namespace, err := c.env.Namespace()
	if err != nil {
		return err
	}
	about, err := c.env.Report(c.ctx, report.Request{Namespace: namespace})
	if err == nil {
		c.adapter = &about.Adapter
	} else if !errors.Is(err, env.ErrNoAdapter) && !apierrors.IsForbidden(err) {
		return err
	}
	err = cmp.Or(
		c.allowed("APIServices", c.checkAPIServices()),
		c.allowed("The adapter's pods", c.checkRollout()),
		c.allowed("Prometheus and the exporters", c.checkData(direct)),
		c.allowed("The rules", c.checkRules(namespace)),
		c.allowed("HPAs", c.checkHPAs(namespace)),
	)
	c.checkSelf(namespace)
	return err
}

// allowed turns a lack of rights into a finding, so that the other checks still run.
func (c *checkup) allowed(what string, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	c.Findings.Add(show.Warning, "NotChecked", fmt.Sprintf("%s were not checked: %v.", what, err), "run this as a cluster administrator")
	return nil
}

// ours reports whether a name is, or after installing would be, this adapter's.
func (c *checkup) ours(name string) bool {
	if c.adapter == nil {
		_, builtin := gpu.LookupMetric(name)
		return builtin
	}
	return slices.ContainsFunc(c.adapter.Metrics, func(m report.Metric) bool { return m.Name == name && !m.Left })
}

func (c *checkup) checkHPAs(namespace string) error {
	list := func(namespace string) (*autoscalingv2.HorizontalPodAutoscalerList, error) {
		return c.client.AutoscalingV2().HorizontalPodAutoscalers(namespace).List(c.ctx, metav1.ListOptions{})
	}
	scope := *c.env.Flags.Namespace
	hpas, err := list(scope)
	if apierrors.IsForbidden(err) {
		scope = namespace
		hpas, err = list(scope)
	}
	if err != nil {
		return err
	}
	c.checkScaledObjects(scope, hpas.Items)
	for i := range hpas.Items {
		hpa := &hpas.Items[i]
		name := "HPA " + hpa.Namespace + "/" + hpa.Name
		c.checkHasAdapter(hpa)
		switch {
		case !c.mayServe(hpa):
		case c.adapter == nil:
			c.Findings.Add(show.Note, "HPAUsesOurNames", name+" names a metric that this adapter serves.", "check that its target suits the units in docs/metrics.md")
		default:
			x, err := explain.HPA(c.ctx, c.env, hpa)
			if err != nil {
				c.Findings.Add(show.Warning, "NotChecked", fmt.Sprintf("%s was not checked: %v.", name, err), "try kubectl gpu explain on it")
				continue
			}
			if target, err := c.env.TargetOf(hpa.Namespace, hpa.Spec.ScaleTargetRef); err == nil {
				grace.Check(c.ctx, c.env, target, &x.Findings)
			}
			for _, f := range x.Findings {
				c.Findings.Add(f.Severity, f.Reason, name+": "+f.Message, f.NextStep)
			}
		}
	}
	return nil
}

// checkScaledObjects finds those that have no HPA. The others are checked through theirs.
func (c *checkup) checkScaledObjects(namespace string, hpas []autoscalingv2.HorizontalPodAutoscaler) {
	for _, scaled := range c.env.ScaledObjects(c.ctx, namespace) {
		hasHPA := slices.ContainsFunc(hpas, func(hpa autoscalingv2.HorizontalPodAutoscaler) bool {
			return hpa.Namespace == scaled.Namespace && keda.OwnerOf(&hpa) == scaled.Name
		})
		if !hasHPA && c.env.ReadsAdapter(scaled) {
			explain.ReportMissingHPA(&c.Findings, scaled)
		}
	}
}

// mayServe is false for an HPA that has only CPU, memory and other adapters' metrics.
func (c *checkup) mayServe(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	hpa = hpa.DeepCopy()
	scaled, err := c.env.ScaledObjectOf(c.ctx, hpa)
	if err != nil {
		c.Findings.Add(show.Warning, "NotChecked", fmt.Sprintf("The ScaledObject of HPA %s/%s was not checked: %v.", hpa.Namespace, hpa.Name, err),
			"see that it exists, and that you may get it")
	}
	hpa.Spec.Metrics = c.env.MetricsBehind(hpa, scaled)
	names := cluster.MetricNames(hpa)
	if c.adapter == nil {
		return slices.ContainsFunc(names, c.ours)
	}
	isOurExternal := func(spec autoscalingv2.MetricSpec) bool {
		return spec.External != nil && (c.servesExternal || slices.Contains(c.ruleNames, spec.External.Metric.Name))
	}
	return slices.ContainsFunc(names, c.isAnsweredHere) || slices.ContainsFunc(hpa.Spec.Metrics, isOurExternal)
}

// isAnsweredHere is false for a name that the running adapter forwards.
func (c *checkup) isAnsweredHere(name string) bool {
	return !c.adapter.Forwarding || c.ours(name) || slices.Contains(c.ruleNames, name)
}
