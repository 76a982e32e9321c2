package env

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestParseFlowControl(t *testing.T) {
	const on = "featureGates: [flowControl]\n"
	for text, want := range map[string]FlowControl{
		"":                                  {false, time.Minute, "defaultRequestTTL"},
		"featureGates: [flowControl=false]": {false, time.Minute, "defaultRequestTTL"},
		on:                                  {true, time.Minute, "defaultRequestTTL"},
		on + "flowControl: {defaultRequestTTL: 0s}":                             {true, 0, "defaultRequestTTL"},
		on + "flowControl: {defaultRequestTTL: 30s, noEndpointRequestTTL: 10m}": {true, 10 * time.Minute, "noEndpointRequestTTL"},
	} {
		if got, err := parseFlowControl(text, false); got != want || err != nil {
			t.Errorf("%s: got %+v and %v, want %+v", text, got, err, want)
		}
	}
}

func TestConfigMapKeyOf(t *testing.T) {
	source := &corev1.ConfigMapVolumeSource{Items: []corev1.KeyToPath{{Key: "renamed", Path: "other.yaml"}}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}}}
	for want, mount := range map[string]corev1.VolumeMount{
		"epp.yaml": {Name: "v", MountPath: "/config/"},
		"renamed":  {Name: "v", MountPath: "/config/epp.yaml", SubPath: "other.yaml"},
		"":         {Name: "v", MountPath: "/conf"},
	} {
		if _, got, _ := configMapKeyOf(pod, corev1.Container{VolumeMounts: []corev1.VolumeMount{mount}}, "/config/epp.yaml"); got != want {
			t.Errorf("%+v: got %q, want %q", mount, got, want)
		}
	}
}
