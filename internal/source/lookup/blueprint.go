package lookup

import (
	"cmp"
	"context"
	"encoding/json"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/memo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Blueprint is what a workload will make. It tells which gateway a workload with no pods is behind.
type Blueprint struct {
	// Pod is like those that it will make. It has no name and no status.
	Pod *cluster.Pod
	// Replicas is the size that it should have.
	Replicas int
}

// BlueprintReader asks kube-apiserver, and keeps each answer for a few seconds. It is safe for concurrent use.
type BlueprintReader struct {
	api     *Cluster
	answers *memo.Cache[blueprintKey, *Blueprint]
}

type blueprintKey struct {
	resource schema.GroupVersionResource
	object   gpu.Ref
}

// NewBlueprintReader does not touch the network.
func NewBlueprintReader(api *Cluster) *BlueprintReader {
	return &BlueprintReader{api: api, answers: memo.New[blueprintKey, *Blueprint](answerLife)}
}

// Read works for any kind that has a scale subresource.
func (r *BlueprintReader) Read(ctx context.Context, resource schema.GroupVersionResource, object gpu.Ref) (*Blueprint, error) {
	ctx, cancel := context.WithTimeout(ctx, findWait)
	defer cancel()
	return r.answers.Get(ctx, blueprintKey{resource, object}, func(ctx context.Context) (*Blueprint, error) {
		scale, err := r.api.Scale(ctx, Resource{GroupVersionResource: resource}, object)
		if err != nil {
			return nil, err
		}
		// Without a template, or the right to read it, the selector still gives some of the pods' labels.
		body, _ := Get(ctx, r.api.discovery.RESTClient(), resource, object)
		return newBlueprint(object.Namespace, body, scale), nil
	})
}

func newBlueprint(namespace string, body []byte, scale *autoscalingv1.Scale) *Blueprint {
	var workload struct {
		Spec struct {
			Template             *corev1.PodTemplateSpec
			LeaderWorkerTemplate struct{ LeaderTemplate, WorkerTemplate *corev1.PodTemplateSpec }
		}
	}
	_ = json.Unmarshal(body, &workload) // a kind of another shape has no template
	group := workload.Spec.LeaderWorkerTemplate
	template := cmp.Or(workload.Spec.Template, group.LeaderTemplate, group.WorkerTemplate, &corev1.PodTemplateSpec{})
	selected, _ := labels.ConvertSelectorToLabelsMap(scale.Status.Selector)

	pod := corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = namespace
	pod.Labels = labels.Merge(pod.Labels, selected)
	return &Blueprint{Pod: cluster.TrimPod(&pod), Replicas: int(scale.Spec.Replicas)}
}
