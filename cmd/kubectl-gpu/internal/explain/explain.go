package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/floor"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/ruled"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// Explanation is the command's result, and its JSON.
type Explanation struct {
	Kind       string      `json:"kind"`
	Namespace  string      `json:"namespace"`
	Name       string      `json:"name"`
	Autoscaler *Autoscaler `json:"autoscaler,omitempty"`
	Metrics    []*Metric   `json:"metrics"`
	// Gateways has the one in front of the workload, if a metric sees it.
	Gateways []*report.Gateway `json:"gateways,omitempty"`
	Findings show.Findings     `json:"findings"`
}

// Autoscaler is an HPA's target and bounds.
type Autoscaler struct {
	Target   string `json:"target"`
	Replicas int    `json:"replicas"`
	Min      int    `json:"min"`
	Max      int    `json:"max"`
	State    State  `json:"state,omitempty"`
}

// Metric is one metric's values, and what an HPA makes of them.
type Metric struct {
	Name       string        `json:"name"`
	Options    string        `json:"options,omitempty"`
	Unit       gpu.Unit      `json:"unit,omitempty"`
	Target     *float64      `json:"target,omitempty"`
	Items      []report.Item `json:"items"`
	Arithmetic []string      `json:"arithmetic,omitempty"`
	// Attainment is how the requests fared against each goal in the options.
	Attainment []report.Attainment `json:"attainment,omitempty"`
	// Proposed is the size that this metric asks for, before the HPA's limits.
	Proposed *int `json:"proposed,omitempty"`
	// Rule is set for a metric from the rules file.
	Rule *ruled.MetricExplanation `json:"rule,omitempty"`
	// Floor is set for the forecast.
	Floor *floor.Explanation `json:"floor,omitempty"`

	// unlisted says why no rule gives the name.
	unlisted *report.Problem
	info     report.Metric
	adapter  report.Adapter
	// power and memoryFill are longer looks at the same pods, for the checks that need them.
	power, memoryFill trends
	// isPerPod is set for an HPA's metric of type Pods. workload names the HPA's target.
	isPerPod bool
	workload string
	// onLLMServer is set if the metric is read from an LLM server, and does not suit one.
	onLLMServer bool
}

// analysis is an explanation in the making.
type analysis struct {
	*Explanation
	ctx    context.Context
	env    *env.Env
	client kubernetes.Interface
	// pods are those of the HPA's target.
	pods []corev1.Pod
}

func newAnalysis(ctx context.Context, e *env.Env, target env.Target) (*analysis, error) {
	client, err := e.Client()
	x := &Explanation{Kind: string(target.Kind), Namespace: target.Namespace, Name: target.Name, Metrics: []*Metric{}}
	return &analysis{Explanation: x, ctx: ctx, env: e, client: client}, err
}

func explainTarget(ctx context.Context, e *env.Env, target env.Target, metric, options string) (*Explanation, error) {
	a, err := newAnalysis(ctx, e, target)
	if err != nil {
		return nil, err
	}
	hpas := a.client.AutoscalingV2().HorizontalPodAutoscalers(target.Namespace)
	switch asked := metric != "" || options != ""; {
	case target.Kind == env.HPA && asked:
		return nil, errors.New("an HPA names its own metrics: use --metric and --options with a pod or a workload")
	case target.Kind == env.HPA:
		hpa, err := hpas.Get(ctx, target.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return HPA(ctx, e, hpa)
	case !asked && target.Kind != cluster.PodKind:
		autoscaler, err := e.AutoscalerOf(ctx, target)
		if err != nil {
			a.Findings.Add(show.Warning, "NotChecked", fmt.Sprintf("Whether an HPA scales %s was not checked: %v.", target, err), "ask for the right to list HPAs")
		}
		if autoscaler != nil {
			return HPA(ctx, e, autoscaler)
		}
		if scaled := e.ScaledObjectFor(ctx, target); err == nil && scaled != nil && e.ReadsAdapter(scaled) {
			ReportMissingHPA(&a.Findings, scaled)
		}
	}
	m := &Metric{Name: cmp.Or(metric, gpu.UtilizationMetric), Options: options}
	if rule := a.ruleFor(m, target); rule != nil {
		a.explainRule(m, rule, false)
		return a.conclude("The rule gives a value."), nil
	}
	if err := a.read(m, target.Request()); err != nil {
		return nil, err
	}
	if len(m.Items) == 0 {
		return nil, fmt.Errorf("%s not found in namespace %s", target, target.Namespace)
	}
	checkValues(&a.Findings, m)
	a.checkGateways()
	a.checkOwnPods(m)
	return a.conclude("Every pod has a value."), nil
}

// HPA explains one autoscaler.
func HPA(ctx context.Context, e *env.Env, hpa *autoscalingv2.HorizontalPodAutoscaler) (*Explanation, error) {
	a, err := newAnalysis(ctx, e, env.Target{Kind: env.HPA, Namespace: hpa.Namespace, Name: hpa.Name})
	if err != nil {
		return nil, err
	}
	ref := hpa.Spec.ScaleTargetRef
	a.Autoscaler = &Autoscaler{Target: strings.ToLower(ref.Kind) + "/" + ref.Name, Min: int(*cmp.Or(hpa.Spec.MinReplicas, new(int32(1)))), Max: int(hpa.Spec.MaxReplicas)}
	scale, err := a.scaleOf(ref)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		a.Findings.Add(show.Problem, "NoTarget", a.Autoscaler.Target+" does not exist.", "correct scaleTargetRef, or create it")
		return a.Explanation, nil
	} else if err != nil {
		return nil, err
	}
	pods, err := a.client.CoreV1().Pods(a.Namespace).List(ctx, metav1.ListOptions{LabelSelector: scale.Status.Selector})
	if err != nil {
		return nil, err
	}
	a.Autoscaler.Replicas = int(scale.Spec.Replicas)
	a.pods = pods.Items
	s := a.scalerOf(hpa)
	if s.canSleep() {
		a.Autoscaler.Min = 0 // KEDA's own HPA stops at 1
	}
	for _, spec := range e.MetricsBehind(hpa, s.keda) {
		if err := a.explainMetric(spec, scale, toleranceOf(hpa)); err != nil {
			return nil, err
		}
	}
	a.checkGateways()
	a.checkSleep(s)
	checkLimits(&a.Findings, a.Metrics, hpa, a.Autoscaler.State)
	a.checkKEDA(s.keda)
	checkPending(&a.Findings, a.pods)
	a.checkQuota(ref.Name)
	if a.Autoscaler.State.isResting() {
		a.checkRestingStatus(s)
		a.sayItRests(s)
	} else {
		checkStatus(&a.Findings, a.Metrics, hpa, a.Autoscaler.Replicas)
	}
	return a.conclude(allIsWell(a.Metrics, hpa, a.Autoscaler.Min)), nil
}

func (a *analysis) conclude(allWell string) *Explanation {
	if len(a.Findings) == 0 {
		a.Findings.Add(show.OK, "Healthy", allWell, "")
	}
	return a.Explanation
}

func (a *analysis) scaleOf(ref autoscalingv2.CrossVersionObjectReference) (*autoscalingv1.Scale, error) {
	target, err := a.env.TargetOf(a.Namespace, ref)
	if err != nil {
		return nil, err
	}
	return a.env.Scale(a.ctx, target)
}
