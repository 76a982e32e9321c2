// Package keda has the few fields of KEDA's types that the plugin writes or reads.
package keda

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The API version of KEDA's objects, and the kind of a ScaledObject.
const (
	APIVersion = "keda.sh/v1alpha1"
	Kind       = "ScaledObject"
)

// Path is where the API server has a ScaledObject. With no name it lists them, and with no namespace it lists all.
func Path(namespace, name string) string {
	if namespace == "" {
		return path.Join("/apis", APIVersion, "scaledobjects")
	}
	return path.Join("/apis", APIVersion, "namespaces", namespace, "scaledobjects", name)
}

// ScaledObject takes a workload to zero and back, and leaves all other sizes to an HPA of its own.
type ScaledObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// Spec is that of a ScaledObject.
type Spec struct {
	ScaleTargetRef        autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
	MinReplicaCount       int32                                     `json:"minReplicaCount"`
	MaxReplicaCount       int32                                     `json:"maxReplicaCount"`
	IdleReplicaCount      *int32                                    `json:"idleReplicaCount,omitempty"`
	PollingInterval       int32                                     `json:"pollingInterval,omitempty"`
	CooldownPeriod        int32                                     `json:"cooldownPeriod,omitempty"`
	InitialCooldownPeriod int32                                     `json:"initialCooldownPeriod,omitempty"`
	Fallback              *Fallback                                 `json:"fallback,omitempty"`
	Advanced              struct {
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

// Target is the workload, with KEDA's defaults filled in.
func (s *ScaledObject) Target() autoscalingv2.CrossVersionObjectReference {
	ref := s.Spec.ScaleTargetRef
	ref.APIVersion = cmp.Or(ref.APIVersion, appsv1.SchemeGroupVersion.String())
	ref.Kind = cmp.Or(ref.Kind, "Deployment")
	return ref
}

// PausedScaleIn is the annotation that keeps KEDA from removing pods.
const PausedScaleIn = "autoscaling.keda.sh/paused-scale-in"

// IsSet reports whether an annotation is true.
func (s *ScaledObject) IsSet(annotation string) bool {
	isSet, _ := strconv.ParseBool(s.Annotations[annotation])
	return isSet
}

// PausedBy returns the annotation that keeps KEDA from adding pods, or nothing.
func (s *ScaledObject) PausedBy() string {
	const fixedSize = "autoscaling.keda.sh/paused-replicas"
	if metav1.HasAnnotation(s.ObjectMeta, fixedSize) {
		return fixedSize
	}
	for _, annotation := range []string{"autoscaling.keda.sh/paused", "autoscaling.keda.sh/paused-scale-out"} {
		if s.IsSet(annotation) {
			return annotation
		}
	}
	return ""
}

// Failure returns the condition by which KEDA says that it cannot scale on the triggers, or nil.
func (s *ScaledObject) Failure() *metav1.Condition {
	i := slices.IndexFunc(s.Status.Conditions, func(c metav1.Condition) bool {
		isNotReady := c.Type == "Ready" && c.Status == metav1.ConditionFalse
		usesFallback := c.Type == "Fallback" && c.Status == metav1.ConditionTrue
		return isNotReady || usesFallback
	})
	if i < 0 {
		return nil
	}
	return &s.Status.Conditions[i]
}

// TrustAdvice is needed from KEDA 2.18, which reads a TriggerAuthentication's CA only beside a client certificate.
const TrustAdvice = "mount the ConfigMap kube-root-ca.crt at /custom/ca in KEDA's operator"

// OwnerOf returns the name of the ScaledObject that has made an HPA, or nothing.
func OwnerOf(autoscaler *autoscalingv2.HorizontalPodAutoscaler) string {
	if owner := metav1.GetControllerOf(autoscaler); owner != nil && owner.Kind == Kind {
		return owner.Name
	}
	return autoscaler.Labels["scaledobject.keda.sh/name"]
}
