package lookup

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/restmapper"
)

// groupOf prefers v1, and has the same resources in an older version that it lists first.
func groupOf(name string, resources ...metav1.APIResource) *restmapper.APIGroupResources {
	older, preferred := metav1.GroupVersionForDiscovery{Version: "v1beta1"}, metav1.GroupVersionForDiscovery{Version: "v1"}
	return &restmapper.APIGroupResources{
		Group:              metav1.APIGroup{Name: name, Versions: []metav1.GroupVersionForDiscovery{older, preferred}, PreferredVersion: preferred},
		VersionedResources: map[string][]metav1.APIResource{older.Version: resources, preferred.Version: resources},
	}
}

func TestFindReadsNamesAsKubectlDoes(t *testing.T) {
	services := metav1.APIResource{Name: "services", Kind: "Service"}
	rollouts := metav1.APIResource{Name: "rollouts", Kind: "Rollout"}
	list := NewList([]*restmapper.APIGroupResources{
		groupOf("", services),
		groupOf("custom.metrics.k8s.io", metav1.APIResource{Name: "loads", Kind: "Load"}),
		groupOf("argoproj.io", rollouts, metav1.APIResource{Name: "rollouts/scale", Kind: "Scale"}),
		groupOf("serving.knative.dev", services),
		groupOf("example.com.au", rollouts),
		groupOf("example.com", rollouts, metav1.APIResource{Name: "pools", SingularName: "pool", Kind: "GPUPool"}),
	})
	const argo, none = "argoproj.io/v1, Resource=rollouts", ""
	for typed, want := range map[string]string{
		"rollouts.argoproj.io": argo,
		"Rollout.argoproj":     argo,
		"rollout":              argo,
		"Service":              "/v1, Resource=services",
		"services.serving":     "serving.knative.dev/v1, Resource=services",
		"rollouts.example.com": "example.com/v1, Resource=rollouts",
		"pool":                 "example.com/v1, Resource=pools",
		"gpupool":              "example.com/v1, Resource=pools",
		"rollouts.apps":        none,
		"rolloutlists":         none,
		"scale":                none,
		"loads":                none,
		"":                     none,
	} {
		got, found := list.Find(schema.ParseGroupResource(typed))
		if found != (want != none) || found && got.String() != want {
			t.Errorf("%q: got %v, %v, want %q", typed, got, found, want)
		}
		if got.Scalable != (want == argo) {
			t.Errorf("%q: scalable is %v", typed, got.Scalable)
		}
	}
}
