package env

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// ScaledObjectOf returns nil, with no error, only if KEDA has not made the HPA.
func (e *Env) ScaledObjectOf(ctx context.Context, autoscaler *autoscalingv2.HorizontalPodAutoscaler) (*keda.ScaledObject, error) {
	name := keda.OwnerOf(autoscaler)
	if name == "" {
		return nil, nil
	}
	object, err := GetPath[keda.ScaledObject](ctx, e, keda.Path(autoscaler.Namespace, name))
	if err != nil {
		return nil, err
	}
	return object, nil
}

// ScaledObjects lists those of a namespace, or of all. It finds none if the list fails.
// Most clusters have no KEDA, and there the list fails for every caller.
func (e *Env) ScaledObjects(ctx context.Context, namespace string) []*keda.ScaledObject {
	list, err := GetPath[struct{ Items []*keda.ScaledObject }](ctx, e, keda.Path(namespace, ""))
	if err != nil {
		return nil
	}
	return list.Items
}

// ScaledObjectFor returns the one that scales a workload, or nil. It needs no HPA, since KEDA deletes that during a pause.
func (e *Env) ScaledObjectFor(ctx context.Context, workload Target) *keda.ScaledObject {
	for _, scaled := range e.ScaledObjects(ctx, workload.Namespace) {
		if workload.is(scaled.Target()) {
			return scaled
		}
	}
	return nil
}

// ParseTargetOrScaledObject is ParseTarget that also takes scaledobject/NAME. It then returns that object and its workload.
func (e *Env) ParseTargetOrScaledObject(ctx context.Context, args []string, allowed ...cluster.Kind) (Target, *keda.ScaledObject, error) {
	word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	kind := strings.TrimSuffix(strings.ToLower(word), ".keda.sh")
	if !slices.Contains([]string{"scaledobject", "scaledobjects", "so"}, kind) {
		target, err := e.ParseTarget(args, allowed...)
		return target, nil, err
	}
	named, err := e.ParseTarget([]string{"deployment", name}, cluster.Deployment) // checks the name, and finds the namespace
	if err != nil {
		return Target{}, nil, fmt.Errorf("name one object, such as scaledobject/NAME: %w", err)
	}
	scaled, err := GetPath[keda.ScaledObject](ctx, e, keda.Path(named.Namespace, name))
	if err != nil {
		return Target{}, nil, fmt.Errorf("cannot read scaledobject/%s: %w", name, err)
	}
	workload, err := e.TargetOf(named.Namespace, scaled.Target())
	return workload, scaled, err
}

// ReadsAdapter reports whether a ScaledObject has a trigger like those that "autoscale --keda" writes.
func (e *Env) ReadsAdapter(scaled *keda.ScaledObject) bool {
	return slices.ContainsFunc(scaled.Spec.Triggers, func(t keda.Trigger) bool {
		return e.objectMetricAt(t.Metadata["url"], scaled.Namespace) != nil
	})
}

// MetricsBehind returns an HPA's metrics. Each one that KEDA reads from the custom metrics API is given as the Object metric that it is.
func (e *Env) MetricsBehind(autoscaler *autoscalingv2.HorizontalPodAutoscaler, scaled *keda.ScaledObject) []autoscalingv2.MetricSpec {
	metrics := slices.Clone(autoscaler.Spec.Metrics)
	if scaled == nil {
		return metrics
	}
	for index, trigger := range scaled.Spec.Triggers {
		// KEDA names the metric of its first trigger s0-..., and so on.
		isOfTrigger := func(m autoscalingv2.MetricSpec) bool {
			return m.External != nil && strings.HasPrefix(m.External.Metric.Name, fmt.Sprintf("s%d-", index))
		}
		position := slices.IndexFunc(metrics, isOfTrigger)
		source := e.objectMetricAt(trigger.Metadata["url"], autoscaler.Namespace)
		if position >= 0 && source != nil {
			source.Target = metrics[position].External.Target
			metrics[position] = autoscalingv2.MetricSpec{Type: autoscalingv2.ObjectMetricSourceType, Object: source}
		}
	}
	return metrics
}

// objectMetricAt reads the address that "autoscale --keda" writes. It returns nil for any other.
func (e *Env) objectMetricAt(address, namespace string) *autoscalingv2.ObjectMetricSource {
	endpoint, err := url.Parse(address)
	if err != nil {
		return nil
	}
	rest, isCustomMetric := strings.CutPrefix(endpoint.Path, path.Join(report.APIPath, "namespaces", namespace)+"/")
	parts := strings.Split(rest, "/")
	if !isCustomMetric || len(parts) != 3 {
		return nil
	}
	resource, name, metric := parts[0], parts[1], parts[2]
	object, err := e.ParseKind(resource, cluster.Deployment, cluster.StatefulSet, cluster.ReplicaSet, cluster.Service, AnyKind)
	if err != nil {
		return nil
	}
	object.Name = name
	options, err := metav1.ParseToLabelSelector(endpoint.Query().Get("metricLabelSelector"))
	if err != nil {
		return nil
	}
	return &autoscalingv2.ObjectMetricSource{DescribedObject: object.Reference(), Metric: autoscalingv2.MetricIdentifier{Name: metric, Selector: options}}
}
