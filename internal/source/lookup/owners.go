package lookup

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// maxChain ends a loop of owners. A LeaderWorkerSet's worker is four steps away: StatefulSet, leader pod, StatefulSet, the set.
const maxChain = 10

type ownerKey struct {
	namespace, name string
	uid             types.UID
}

// ownerChains follows the owners of one namespace's pods up to one kind. It serves one request.
type ownerChains struct {
	mirror    *cluster.Mirror
	namespace string
	wanted    schema.GroupKind

	// above has the controllers of the owners that the mirror lacks.
	above map[types.UID]*metav1.OwnerReference
	// reached has, for a pod's owner, the name of the wanted object above it, or "".
	reached  map[cluster.Owner]string
	ownsPods map[string]bool
	// missingRight is set if a chain ended at a kind that the adapter may not read.
	missingRight error
}

func (f *Finder) followOwners(ctx context.Context, wanted Resource, namespace string) (*ownerChains, error) {
	c := &ownerChains{
		mirror:    f.mirror,
		namespace: namespace,
		wanted:    schema.GroupKind{Group: wanted.Group, Kind: wanted.Kind},
		above:     map[types.UID]*metav1.OwnerReference{},
		reached:   map[cluster.Owner]string{},
		ownsPods:  map[string]bool{},
	}
	for _, pod := range f.mirror.Pods(namespace, labels.Everything()) {
		if _, followed := c.reached[pod.Owner]; followed {
			continue
		}
		name, unread := c.follow(pod.Owner)
		for unread != nil {
			if err := f.readController(ctx, c, *unread); err != nil {
				return nil, err
			}
			name, unread = c.follow(pod.Owner)
		}
		c.reached[pod.Owner] = name
		c.ownsPods[name] = true
	}
	return c, nil
}

func (f *Finder) readController(ctx context.Context, c *ownerChains, owner metav1.OwnerReference) error {
	key := ownerKey{c.namespace, owner.Name, owner.UID}
	controller, err := f.controllers.Get(ctx, key, func(ctx context.Context) (*metav1.OwnerReference, error) {
		return f.api.Controller(ctx, c.namespace, owner)
	})
	c.above[owner.UID] = controller
	if missing, ok := errors.AsType[*MissingRight](err); ok {
		c.missingRight = missing
		return nil // it is most likely another workload's
	}
	if apierrors.IsNotFound(err) || errors.Is(err, ErrUnknown) {
		return nil
	}
	return err
}

// workloadOf also works for a pod that came after the chains were followed.
func (c *ownerChains) workloadOf(podOwner cluster.Owner) string {
	name, followed := c.reached[podOwner]
	if !followed {
		name, _ = c.follow(podOwner)
		c.reached[podOwner] = name
	}
	return name
}

// follow returns the name of the wanted object above a pod's owner, or else the owner that must be read to go on.
func (c *ownerChains) follow(podOwner cluster.Owner) (name string, unread *metav1.OwnerReference) {
	owner := podOwner.Reference()
	for range maxChain {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		row := kinds.Of(owner.Kind)
		switch {
		case owner.Kind == "":
			return "", nil
		case kind == c.wanted:
			return owner.Name, nil
		case row.Role != 0 && row.Resource.Group == kind.Group:
			owner = c.watchedController(owner).Reference()
			continue
		}
		controller, read := c.above[owner.UID]
		if !read {
			return "", &owner
		}
		if controller == nil {
			return "", nil
		}
		owner = *controller
	}
	return "", nil
}

// watchedController compares UIDs, so that an object that was made again does not inherit pods.
func (c *ownerChains) watchedController(owner metav1.OwnerReference) cluster.Owner {
	ref := gpu.Ref{Namespace: c.namespace, Name: owner.Name}
	if pod := c.mirror.Pod(ref); pod != nil && pod.UID == string(owner.UID) {
		return pod.Owner
	}
	if object := c.mirror.Object(cluster.Kind(owner.Kind), ref); object != nil && object.UID == string(owner.UID) {
		return object.Owner
	}
	return cluster.Owner{}
}
