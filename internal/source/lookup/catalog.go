// Package lookup finds the objects that a request is about, and their pods (target.go).
//
// Most are in the cluster's mirror. For any other kind, such as an Argo Rollout, it follows the
// pods' owners (workloads.go) and asks the API (catalog.go, objects.go). It watches nothing.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/memo"
)

// Resource is one kind of object, in the version that the cluster prefers.
type Resource struct {
	schema.GroupVersionResource
	Kind, Singular string
	Namespaced     bool
	// Scalable is set if it has the scale subresource.
	Scalable bool
}

// List holds a cluster's resources, the built-in ones first. It is immutable.
type List struct{ All []Resource }

// Find allows a name that is singular or lacks its group, as kubectl does.
func (l *List) Find(typed schema.GroupResource) (Resource, bool) {
	name := strings.ToLower(typed.Resource)
	for _, r := range l.All {
		inGroup := typed.Group == "" || r.Group == typed.Group || strings.HasPrefix(r.Group, typed.Group+".")
		if inGroup && (name == r.Resource || name == r.Singular) {
			return r, true
		}
	}
	return Resource{}, false
}

// Cluster reads one cluster. It is safe for concurrent use.
type Cluster struct {
	discovery discovery.DiscoveryInterface
	metadata  metadata.Interface

	refreshes *memo.Cache[struct{}, *List]
	latest    atomic.Pointer[List]
}

const (
	// refreshPause is the least time between two looks at the resources, however many unknown ones are asked for.
	refreshPause = 5 * time.Second
	// Timeout bounds one request to kube-apiserver.
	Timeout = 10 * time.Second
)

// NewCluster does not touch the network.
func NewCluster(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.Timeout = Timeout
	config.QPS, config.Burst = 100, 200
	discoveryClient, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{discovery: discoveryClient, metadata: metadataClient, refreshes: memo.New[struct{}, *List](refreshPause)}, nil
}

// ErrUnknown means that the cluster has no such resource.
var ErrUnknown = errors.New("the cluster has no such resource")

// Find looks at the cluster again if it does not know the resource, so a kind that was just installed is found.
func (c *Cluster) Find(ctx context.Context, typed schema.GroupResource) (Resource, error) {
	if known := c.latest.Load(); known != nil {
		if resource, found := known.Find(typed); found {
			return resource, nil
		}
	}
	fresh, err := c.Refresh(ctx)
	if err != nil {
		return Resource{}, err
	}
	resource, found := fresh.Find(typed)
	if !found {
		return Resource{}, fmt.Errorf("%w: %.128q", ErrUnknown, typed.String())
	}
	return resource, nil
}

// Refresh returns a list that is a few seconds old at most.
func (c *Cluster) Refresh(ctx context.Context) (*List, error) {
	return c.refreshes.Get(ctx, struct{}{}, func(context.Context) (*List, error) {
		groups, versions, err := c.discovery.ServerGroupsAndResources()
		// An add-on that is down must not hide the other groups.
		if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
			return nil, fmt.Errorf("the adapter cannot list the cluster's resources: %w", err)
		}
		list := newList(groups, versions)
		c.latest.Store(list)
		return list, nil
	})
}

// forget makes the next Find look again. A resource's version goes away when its definition is upgraded.
func (c *Cluster) forget() { c.latest.Store(nil) }

func newList(groups []*metav1.APIGroup, versions []*metav1.APIResourceList) *List {
	byVersion := map[string][]metav1.APIResource{}
	for _, version := range versions {
		byVersion[version.GroupVersion] = version.APIResources
	}
	list := &List{}
	seen := map[schema.GroupResource]bool{}
	for _, group := range groups {
		if group.Name == "metrics.k8s.io" || strings.HasSuffix(group.Name, ".metrics.k8s.io") {
			continue // their resources are metrics, not objects
		}
		for _, version := range slices.Insert(slices.Clone(group.Versions), 0, group.PreferredVersion) {
			inVersion := byVersion[version.GroupVersion]
			for _, r := range inVersion {
				resource := schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: r.Name}
				if strings.Contains(r.Name, "/") || seen[resource.GroupResource()] {
					continue
				}
				seen[resource.GroupResource()] = true
				list.All = append(list.All, Resource{
					GroupVersionResource: resource,
					Kind:                 r.Kind,
					Singular:             strings.ToLower(r.Kind),
					Namespaced:           r.Namespaced,
					Scalable:             slices.ContainsFunc(inVersion, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/scale" }),
				})
			}
		}
	}
	return list
}
