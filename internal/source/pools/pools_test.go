package pools

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
)

func pool(v version, name string, spec map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": v.GroupVersion().String(), "kind": "InferencePool",
		"metadata": map[string]any{"namespace": "ml", "name": name}, "spec": spec,
	}}
}

func TestPoolsOutlastAFailureButNotTheirDefinition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		labels, picker := map[string]any{"app": "chat"}, map[string]any{"name": "epp"}
		kinds := map[schema.GroupVersionResource]string{}
		for _, v := range versions {
			kinds[v.GroupVersionResource] = "InferencePoolList"
		}
		client := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), kinds,
			pool(versions[0], "new", map[string]any{"selector": map[string]any{"matchLabels": labels}, "endpointPickerRef": picker}),
			pool(versions[0], "selects-nothing", map[string]any{"endpointPickerRef": picker}),
			pool(versions[1], "old", map[string]any{"selector": labels, "extensionRef": picker}),
		)
		var failure atomic.Pointer[error]
		failure.Store(new(error))
		client.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			err := *failure.Load()
			return err != nil, nil, err
		})
		lister := NewLister(client)
		if _, isKnown := lister.List(); isKnown {
			t.Error("the pools are known before they were asked for")
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go lister.Run(ctx, time.Minute)

		for _, step := range []struct {
			failure error
			want    int
		}{{nil, 2}, {errors.New("no answer"), 2}, {apierrors.NewNotFound(schema.GroupResource{}, ""), 0}} {
			failure.Store(&step.failure)
			time.Sleep(time.Minute)
			synctest.Wait()
			list, _ := lister.List()
			if len(list["ml"]) != step.want {
				t.Fatalf("after %v: got %v, want %d pools", step.failure, list, step.want)
			}
			for _, p := range list["ml"] {
				if p.Selector.String() != "app=chat" || p.Picker != "epp" {
					t.Errorf("%s selects %s, behind %q", p.Name, p.Selector, p.Picker)
				}
			}
		}
	})
}
