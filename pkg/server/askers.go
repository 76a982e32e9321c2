package server

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// asker is one metric of one HPA. A new target makes a new asker, because the target may be on a new scale.
type asker struct {
	autoscaler gpu.Ref
	metric     string
	options    string
	target     float64
}

func askerOf(autoscaler *hpa.Autoscaler, m hpa.Metric) asker {
	return asker{autoscaler: autoscaler.Ref, metric: m.Name, options: optionsOf(m).String(), target: m.Target}
}

// optionsOf gives no options for a selector that is not valid. The HPA controller never asks with such a one.
func optionsOf(m hpa.Metric) labels.Selector {
	options, err := metav1.LabelSelectorAsSelector(cmp.Or(m.Selector, &metav1.LabelSelector{}))
	if err != nil {
		return labels.Everything()
	}
	return options
}

// namespaceOf counts a namespace's own metric as inside it.
func namespaceOf(asked promrules.Request) string {
	if asked.Namespace == "" && asked.Resource.Resource == cluster.Namespace.Resource().Resource {
		return asked.Name
	}
	return asked.Namespace
}

// askersOf finds the HPAs that a request may come from. The request itself does not say.
func askersOf(mirror *cluster.Mirror, asked promrules.Request) []asker {
	namespace := namespaceOf(asked)
	if namespace == "" {
		return nil
	}
	var askers []asker
	for _, autoscaler := range mirror.Autoscalers(namespace) {
		for _, m := range autoscaler.Metrics {
			isSameMetric := m.Name == asked.Metric && optionsOf(m).String() == asked.Series.String()
			if isSameMetric && mayAskForObjects(mirror, autoscaler, m, asked) {
				askers = append(askers, askerOf(autoscaler, m))
			}
		}
	}
	return askers
}

func mayAskForObjects(mirror *cluster.Mirror, autoscaler *hpa.Autoscaler, m hpa.Metric, asked promrules.Request) bool {
	switch m.Type {
	case autoscalingv2.ObjectMetricSourceType:
		isOfNamespace := asked.Namespace == "" && m.Object.Kind == string(cluster.Namespace)
		return isOfNamespace || m.Object.Name == asked.Name
	case autoscalingv2.PodsMetricSourceType:
		return asked.Name == "" && maySelectPodsOf(mirror, autoscaler, asked.Objects)
	default:
		return false
	}
}

// maySelectPodsOf is true for a kind of workload that the mirror does not hold.
func maySelectPodsOf(mirror *cluster.Mirror, autoscaler *hpa.Autoscaler, selector labels.Selector) bool {
	kind := cluster.Kind(autoscaler.Target.Kind)
	workload := mirror.Object(kind, gpu.Ref{Namespace: autoscaler.Namespace, Name: autoscaler.Target.Name})
	if workload == nil {
		return true
	}
	return slices.ContainsFunc(mirror.Members(kind, workload), func(pod *cluster.Pod) bool { return selector.Matches(pod.Labels) })
}
