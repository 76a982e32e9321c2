// Package lookup finds the objects that a request is about, and their pods (target.go).
//
// Most are in the cluster's mirror. For any other kind, such as an Argo Rollout, it follows the
// pods' owners (workloads.go, owners.go) and asks the API (catalog.go, objects.go). It watches nothing.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/memo"
)

// Cluster asks kube-apiserver for its resources and their objects. It is safe for concurrent use.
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
		// It leaves out an add-on that is down, which must not hide the other groups.
		groups, err := restmapper.GetAPIGroupResources(c.discovery)
		if err != nil {
			return nil, fmt.Errorf("the adapter cannot list the cluster's resources: %w", err)
		}
		list := NewList(groups)
		c.latest.Store(list)
		return list, nil
	})
}

// forget makes the next Find look again. A resource's version goes away when its definition is upgraded.
func (c *Cluster) forget() { c.latest.Store(nil) }
