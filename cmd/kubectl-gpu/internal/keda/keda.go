// Package keda has the few fields of KEDA's types that the plugin writes or reads.
package keda

import (
	"path"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The API version of KEDA's objects, and the kind of a ScaledObject.
const (
	APIVersion = "keda.sh/v1alpha1"
	Kind       = "ScaledObject"
)

// Path is where the API server has a ScaledObject.
func Path(namespace, name string) string {
	return path.Join("/apis", APIVersion, "namespaces", namespace, "scaledobjects", name)
}

// ScaledObject takes a workload to zero and back, and leaves all other sizes to an HPA of its own.
type ScaledObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

// Spec is that of a ScaledObject.
type Spec struct {
	ScaleTargetRef   autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
	MinReplicaCount  int32                                     `json:"minReplicaCount"`
	MaxReplicaCount  int32                                     `json:"maxReplicaCount"`
	IdleReplicaCount *int32                                    `json:"idleReplicaCount,omitempty"`
	PollingInterval  int32                                     `json:"pollingInterval,omitempty"`
	CooldownPeriod   int32                                     `json:"cooldownPeriod,omitempty"`
	Fallback         Fallback                                  `json:"fallback"`
	Advanced         struct {
		HPA struct {
			Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior"`
		} `json:"horizontalPodAutoscalerConfig"`
	} `json:"advanced,omitzero"`
	Triggers []Trigger `json:"triggers"`
}

// Fallback is the size while a trigger fails.
type Fallback struct {
	FailureThreshold int    `json:"failureThreshold"`
	Replicas         int32  `json:"replicas"`
	Behavior         string `json:"behavior"`
}

// Trigger is one metric.
type Trigger struct {
	Type              string                         `json:"type"`
	MetricType        autoscalingv2.MetricTargetType `json:"metricType,omitempty"`
	Metadata          map[string]string              `json:"metadata"`
	AuthenticationRef corev1.LocalObjectReference    `json:"authenticationRef"`
}

// CanSleep reports whether KEDA may take the workload to zero.
func (s *ScaledObject) CanSleep() bool {
	return s.Spec.MinReplicaCount == 0 || s.Spec.IdleReplicaCount != nil
}

// IsPaused reports whether an annotation tells KEDA to leave the workload's size alone.
func (s *ScaledObject) IsPaused() bool {
	isPaused, _ := strconv.ParseBool(s.Annotations["autoscaling.keda.sh/paused"])
	return isPaused || metav1.HasAnnotation(s.ObjectMeta, "autoscaling.keda.sh/paused-replicas")
}

// OwnerOf returns the name of the ScaledObject that has made an HPA, or nothing.
func OwnerOf(autoscaler *autoscalingv2.HorizontalPodAutoscaler) string {
	if owner := metav1.GetControllerOf(autoscaler); owner != nil && owner.Kind == Kind {
		return owner.Name
	}
	return autoscaler.Labels["scaledobject.keda.sh/name"]
}
