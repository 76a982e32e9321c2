// Package pools keeps the list of a cluster's InferencePools. Each says which pods are behind which endpoint picker.
package pools

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Pool is one InferencePool.
type Pool struct {
	gpu.Ref
	// Selector picks its pods, and Picker is the name of its endpoint picker's Service. Both are in the pool's namespace.
	Selector labels.Selector
	Picker   string
}

// List holds the pools of each namespace, by name. It is immutable.
type List map[string][]Pool

// version is one version of the API, with the paths of the fields that differ.
type version struct {
	schema.GroupVersionResource
	selector, picker []string
}

var versions = []version{{
	schema.GroupVersionResource{Group: "inference.networking.k8s.io", Version: "v1", Resource: "inferencepools"},
	[]string{"spec", "selector", "matchLabels"}, []string{"spec", "endpointPickerRef", "name"},
}, {
	schema.GroupVersionResource{Group: "inference.networking.x-k8s.io", Version: "v1alpha2", Resource: "inferencepools"},
	[]string{"spec", "selector"}, []string{"spec", "extensionRef", "name"},
}}

// Lister asks for the pools now and then. They are few and seldom change, and their definition may come and go, so it does not watch.
type Lister struct {
	client dynamic.Interface
	// byVersion holds each version's last good answer. Only Run uses it.
	byVersion [][]Pool
	latest    atomic.Pointer[List]
}

const timeout = 10 * time.Second

// NewLister does not touch the network.
func NewLister(client dynamic.Interface) *Lister {
	return &Lister{client: client, byVersion: make([][]Pool, len(versions))}
}

// List returns the latest pools. isKnown is false until they have been asked for once.
func (l *Lister) List() (pools List, isKnown bool) {
	if latest := l.latest.Load(); latest != nil {
		return *latest, true
	}
	return nil, false
}

// Run asks at each interval until ctx ends.
func (l *Lister) Run(ctx context.Context, interval time.Duration) {
	complaints := make([]string, len(versions))
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		list := List{}
		for i, v := range versions {
			pools, err := l.read(ctx, v)
			if err == nil {
				l.byVersion[i], complaints[i] = pools, ""
			} else if err.Error() != complaints[i] && ctx.Err() == nil {
				complaints[i] = err.Error()
				klog.ErrorS(err, "Cannot list InferencePools, so their gateways may go unseen", "group", v.Group)
			}
			for _, pool := range l.byVersion[i] {
				list[pool.Namespace] = append(list[pool.Namespace], pool)
			}
		}
		l.latest.Store(&list)
	}, interval)
}

func (l *Lister) read(ctx context.Context, v version) ([]Pool, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	objects, err := l.client.Resource(v.GroupVersionResource).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if apierrors.IsNotFound(err) {
		return nil, nil // the cluster does not have that definition
	}
	if err != nil {
		return nil, err
	}
	var pools []Pool
	for _, object := range objects.Items {
		selector, _, _ := unstructured.NestedStringMap(object.Object, v.selector...)
		picker, _, _ := unstructured.NestedString(object.Object, v.picker...)
		if len(selector) > 0 && picker != "" {
			ref := gpu.Ref{Namespace: object.GetNamespace(), Name: object.GetName()}
			pools = append(pools, Pool{Ref: ref, Selector: labels.SelectorFromValidatedSet(selector), Picker: picker})
		}
	}
	slices.SortFunc(pools, func(a, b Pool) int { return cmp.Compare(a.Name, b.Name) })
	return pools, nil
}
