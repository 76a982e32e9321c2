package cluster

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

func TestWhichResourcesAreDevices(t *testing.T) {
	type kind struct{ holds, gpu, slice bool }
	for name, want := range map[corev1.ResourceName]kind{
		"nvidia.com/gpu": {true, true, false}, "nvidia.com/gpu.shared": {true, true, false}, "nvidia.com/mig-1g.10gb": {true, true, true},
		"amd.com/gpu": {true, true, false}, "gpu.intel.com/i915": {true, true, false}, "tke.cloud.tencent.com/qgpu-core": {true, true, false},
		"example.com/accelerator": {true, false, false}, "nvidia.com/rdma_shared_device_a": {true, false, false},
		"cpu": {}, "hugepages-2Mi": {}, "kubernetes.io/batch-cpu": {},
	} {
		if pod := TrimPod(fixture.Pod("p", time.Now(), fixture.Wants(name, 1))); (kind{pod.HoldsDevice, pod.WantsGPU, pod.WantsSlice}) != want {
			t.Errorf("%s: got %+v, want %+v", name, pod, want)
		}
	}
}

func TestSelectionAndOwnership(t *testing.T) {
	m := NewMirror()
	put := func(name, owner string, set labels.Set) {
		pod := fixture.Pod(name, time.Now())
		pod.Labels, pod.OwnerReferences = set, fixture.OwnedBy("ReplicaSet", owner)
		m.PutPod(pod)
	}
	put("b", "new", labels.Set{"app": "web", "application": "x"})
	put("a", "old", labels.Set{"app": "api"})
	put("a", "old", labels.Set{"app": "web", "empty": ""}) // relabelled
	put("c", "unrelated", nil)
	for _, set := range []string{"old", "new"} {
		m.Put(ReplicaSet, &metav1.ObjectMeta{Namespace: fixture.Namespace, Name: set, UID: types.UID(set + "-uid"), OwnerReferences: fixture.OwnedBy("Deployment", "web")})
	}
	check := func(what string, pods []*Pod, want ...string) {
		t.Helper()
		if !slices.EqualFunc(pods, want, func(pod *Pod, name string) bool { return pod.Name == name }) {
			t.Errorf("%s: got %d pods, want %v", what, len(pods), want)
		}
	}
	for text, want := range map[string][]string{"app=web": {"a", "b"}, "app=api": nil, "empty": {"a"}, "!app": {"c"}, "app in (web),application!=x": {"a"}} {
		selector, _ := labels.Parse(text)
		check(text, m.Pods(fixture.Namespace, selector), want...)
	}
	web := gpu.Ref{Namespace: fixture.Namespace, Name: "web"}
	check("both ReplicaSets", m.Members(Deployment, &Object{Ref: web, UID: "web-uid"}), "a", "b")
	check("a recreated Deployment", m.Members(Deployment, &Object{Ref: web, UID: "another"}))

	for _, name := range []string{"a", "b", "c"} {
		m.pods.remove(gpu.Ref{Namespace: fixture.Namespace, Name: name})
	}
	if len(m.pods.namespaces)+len(m.pods.byNode) > 0 {
		t.Errorf("deleted pods left %+v behind", m.pods)
	}
}
