package lookup

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const (
	// maxChain ends a loop of owners. A LeaderWorkerSet's worker is four steps away: StatefulSet, leader pod, StatefulSet, the set.
	maxChain = 10
	// ownersWait leaves time for the scale subresource, if some other workload's kind is slow to list.
	ownersWait = findWait / 2
)

// lineage is where the owners of a pod lead.
type lineage struct {
	// workload names the object of the wanted kind that is above the pod, if there is one.
	workload string
	// leader names the pod that is above it, if there is one.
	leader string
	// isCut is set if an owner on the way is gone, or cannot be read. unreadable says why it cannot.
	isCut      bool
	unreadable error
}

type kindKey struct {
	namespace string
	kind      schema.GroupKind
}

// listing is the objects of one kind, or why they cannot be read.
type listing struct {
	controllers Controllers
	err         error
}

// ownerChains follows the owners of one namespace's pods up to one kind. It serves one request.
type ownerChains struct {
	mirror *cluster.Mirror
	wanted kindKey
	known  *lineages

	// listings has the kinds in between that the mirror lacks. One request reads a kind, however many objects it has.
	listings map[schema.GroupKind]listing
	followed map[cluster.Owner]lineage
	// owned has the pods of each workload, and strays those whose chain is cut.
	owned  map[string][]*cluster.Pod
	strays []*cluster.Pod
}

func (f *Finder) followOwners(ctx context.Context, wanted Resource, namespace string) *ownerChains {
	ctx, cancel := context.WithTimeout(ctx, ownersWait)
	defer cancel()
	c := &ownerChains{
		mirror:   f.mirror,
		wanted:   kindKey{namespace, schema.GroupKind{Group: wanted.Group, Kind: wanted.Kind}},
		known:    f.lineages,
		listings: map[schema.GroupKind]listing{},
		followed: map[cluster.Owner]lineage{},
		owned:    map[string][]*cluster.Pod{},
	}
	for _, pod := range f.mirror.Pods(namespace, labels.Everything()) {
		f.listKindsAbove(ctx, c, pod.Owner)
		if line := c.lineageOf(pod.Owner); line.isCut {
			c.strays = append(c.strays, pod)
		} else if line.workload != "" {
			c.owned[line.workload] = append(c.owned[line.workload], pod)
		}
	}
	return c
}

func (f *Finder) listKindsAbove(ctx context.Context, c *ownerChains, podOwner cluster.Owner) {
	if _, isFollowed := c.followed[podOwner]; isFollowed {
		return
	}
	for _, unlisted := c.follow(podOwner); !unlisted.Empty(); _, unlisted = c.follow(podOwner) {
		key := kindKey{c.wanted.namespace, unlisted}
		controllers, err := f.controllers.Get(ctx, key, func(ctx context.Context) (Controllers, error) {
			return f.api.Controllers(ctx, key.namespace, key.kind)
		})
		if apierrors.IsNotFound(err) || errors.Is(err, ErrUnknown) {
			err = nil // the kind is gone, and so are its objects
		}
		c.listings[unlisted] = listing{controllers, err}
	}
}

// lineageOf also works for a pod that has left, or came after the chains were followed.
func (c *ownerChains) lineageOf(podOwner cluster.Owner) lineage {
	line, isFollowed := c.followed[podOwner]
	if !isFollowed {
		line, _ = c.follow(podOwner)
		line = c.known.complete(lineageKey{c.wanted, podOwner}, line, time.Now())
		c.followed[podOwner] = line
	}
	return line
}

// follow goes up from a pod's owner. If it stops at a kind that has not been listed, it returns that too.
func (c *ownerChains) follow(podOwner cluster.Owner) (line lineage, unlisted schema.GroupKind) {
	owner := podOwner.Reference()
	for range maxChain {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		row := kinds.Of(owner.Kind)
		var exists bool
		switch {
		case owner.Kind == "":
			return lineage{}, unlisted
		case kind == c.wanted.kind:
			line.workload = owner.Name
			return line, unlisted
		case row.Role != 0 && row.Resource.Group == kind.Group:
			if row.Role == kinds.Pod {
				line.leader = owner.Name
			}
			owner, exists = c.watchedController(owner)
		default:
			listed, isListed := c.listings[kind]
			if !isListed {
				return lineage{isCut: true}, kind
			}
			line.unreadable = listed.err
			owner, exists = listed.controllers[owner.UID]
		}
		if !exists {
			line.isCut = true
			return line, unlisted
		}
	}
	return lineage{}, unlisted
}

// watchedController compares UIDs, so that an object that was made again does not inherit pods.
func (c *ownerChains) watchedController(owner metav1.OwnerReference) (controller metav1.OwnerReference, exists bool) {
	ref := gpu.Ref{Namespace: c.wanted.namespace, Name: owner.Name}
	if pod := c.mirror.Pod(ref); pod != nil && pod.UID == string(owner.UID) {
		return pod.Owner.Reference(), true
	}
	if object := c.mirror.Object(cluster.Kind(owner.Kind), ref); object != nil && object.UID == string(owner.UID) {
		return object.Owner.Reference(), true
	}
	return controller, false
}

// whyUnreadable returns the error that hides the owners of one of the strays that match, or nil.
func (c *ownerChains) whyUnreadable(matches func(*cluster.Pod) bool) error {
	for _, pod := range c.strays {
		if err := c.lineageOf(pod.Owner).unreadable; err != nil && matches(pod) {
			return err
		}
	}
	return nil
}
