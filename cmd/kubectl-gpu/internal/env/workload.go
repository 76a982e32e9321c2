package env

import (
	"context"
	"encoding/json"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
)

// Workload is an object that an HPA can scale.
type Workload struct {
	// Template is nil for a kind that keeps its pod template somewhere else than in spec.template.
	Template *corev1.PodTemplateSpec
	// Replicas is the size that it should have.
	Replicas int32
	// Pods are empty if the user may not list them.
	Pods []corev1.Pod
}

// Examples returns pods like those that the workload will make: its template, or else its present pods.
func (w *Workload) Examples() []corev1.Pod {
	if w.Template == nil {
		return w.Pods
	}
	return []corev1.Pod{{ObjectMeta: w.Template.ObjectMeta, Spec: w.Template.Spec}}
}

// Workload reads an object of any kind that has a scale subresource.
func (e *Env) Workload(ctx context.Context, t Target) (*Workload, error) {
	client, err := e.Client()
	if err != nil {
		return nil, err
	}
	body, err := lookup.Get(ctx, client.CoreV1().RESTClient(), t.Resource(), t.Ref())
	if err != nil {
		return nil, err
	}
	scale, err := e.Scale(ctx, t)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("an HPA cannot scale %s, because its kind has no scale subresource", t)
	}
	if err != nil {
		return nil, err
	}

	w := &Workload{Replicas: scale.Spec.Replicas}
	var object struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	if json.Unmarshal(body, &object) == nil && len(object.Spec.Template.Spec.Containers) > 0 {
		w.Template = &object.Spec.Template
	}
	if scale.Status.Selector != "" {
		pods, _ := client.CoreV1().Pods(t.Namespace).List(ctx, metav1.ListOptions{LabelSelector: scale.Status.Selector})
		w.Pods = pods.Items
	}
	return w, nil
}

// AutoscalerOf returns the HPA that scales a workload. It is nil, with no error, only if there is none.
func (e *Env) AutoscalerOf(ctx context.Context, t Target) (*autoscalingv2.HorizontalPodAutoscaler, error) {
	client, err := e.Client()
	if err != nil {
		return nil, err
	}
	list, err := client.AutoscalingV2().HorizontalPodAutoscalers(t.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if t.IsScaledBy(&list.Items[i]) {
			return &list.Items[i], nil
		}
	}
	return nil, nil
}
