package lookup

import (
	"context"
	"errors"
	"net/http"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/memo"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// API reads what the mirror lacks.
type API interface {
	Find(context.Context, schema.GroupResource) (Resource, error)
	Objects(ctx context.Context, r Resource, namespace string, selector labels.Selector) ([]gpu.Ref, error)
	Controller(ctx context.Context, namespace string, object metav1.OwnerReference) (*metav1.OwnerReference, error)
	Scale(context.Context, Resource, gpu.Ref) (*autoscalingv1.Scale, error)
}

// Finder finds the pods of a kind that the adapter does not watch, such as a DaemonSet or an Argo
// Rollout. Most need no request and no right, because the pods' owners name them. It is safe for concurrent use.
type Finder struct {
	mirror *cluster.Mirror
	api    API

	controllers *memo.Cache[ownerKey, *metav1.OwnerReference]
	selectors   *memo.Cache[objectKey, labels.Selector]
}

type objectKey struct {
	resource Resource
	object   gpu.Ref
}

const (
	// answerLife is how long an answer of the API is used. Owners and selectors hardly ever change.
	answerLife = 15 * time.Second
	// findWait bounds a request's wait for the API, since the HPA controller has few workers.
	findWait = 5 * time.Second
)

// NewFinder does not touch the network.
func NewFinder(mirror *cluster.Mirror, api API) *Finder {
	return &Finder{
		mirror:      mirror,
		api:         api,
		controllers: memo.New[ownerKey, *metav1.OwnerReference](answerLife),
		selectors:   memo.New[objectKey, labels.Selector](answerLife),
	}
}

// Found is some objects of one kind.
type Found struct {
	Kind    kinds.Kind
	mirror  *cluster.Mirror
	objects []workload
}

// workload has the pods that it owns. If it owns none, it has those that its scale subresource selects.
type workload struct {
	gpu.Ref
	owners   *ownerChains
	selector labels.Selector
}

// Find looks for one object by name, or else for all that match, in one namespace or in all.
func (f *Finder) Find(ctx context.Context, typed schema.GroupResource, name gpu.Ref, selector labels.Selector) (*Found, error) {
	ctx, cancel := context.WithTimeout(ctx, findWait)
	defer cancel()
	found, err := f.find(ctx, typed, name, selector)
	switch {
	case err == nil || apierrors.IsNotFound(err):
		return found, err
	case errors.Is(err, ErrUnknown):
		return nil, wire.Error(http.StatusNotFound, "%v; check the kind and its apiVersion", err)
	default:
		return nil, wire.Error(http.StatusServiceUnavailable, "the pods of %.128q cannot be found: %v", typed.String(), err)
	}
}

func (f *Finder) find(ctx context.Context, typed schema.GroupResource, name gpu.Ref, selector labels.Selector) (*Found, error) {
	resource, err := f.api.Find(ctx, typed)
	if err != nil {
		return nil, err
	}
	if !resource.Namespaced {
		return nil, wire.Error(http.StatusNotFound, "%s are not workloads: they are outside any namespace", resource.GroupResource())
	}
	byName := name.Name != "" && name.Namespace != ""
	refs := []gpu.Ref{name}
	if !byName {
		refs, err = f.api.Objects(ctx, resource, name.Namespace, selector)
		if err != nil {
			return nil, err
		}
	}

	found := &Found{Kind: kindOf(resource), mirror: f.mirror}
	chains := map[string]*ownerChains{}
	for _, ref := range refs {
		if name.Name != "" && ref.Name != name.Name {
			continue
		}
		if chains[ref.Namespace] == nil {
			chains[ref.Namespace], err = f.followOwners(ctx, resource, ref.Namespace)
			if err != nil {
				return nil, err
			}
		}
		w, err := f.describe(ctx, resource, ref, chains[ref.Namespace])
		if err != nil {
			return nil, err
		}
		if byName && !w.hasPods() {
			return nil, w.whyNoPods(resource)
		}
		found.objects = append(found.objects, w)
	}
	return found, nil
}

// kindOf takes a kind that can be scaled for one whose pods share a load.
func kindOf(resource Resource) kinds.Kind {
	kind := kinds.Kind{Name: resource.Kind, Resource: resource.GroupVersionResource, Role: kinds.Batch}
	if resource.Scalable {
		kind.Role = kinds.Mixed
	}
	return kind
}

func (f *Finder) describe(ctx context.Context, resource Resource, ref gpu.Ref, owners *ownerChains) (workload, error) {
	w := workload{Ref: ref, owners: owners}
	if owners.ownsPods[ref.Name] || !resource.Scalable {
		return w, nil
	}
	selector, err := f.selectors.Get(ctx, objectKey{resource, ref}, func(ctx context.Context) (labels.Selector, error) {
		scale, err := f.api.Scale(ctx, resource, ref)
		if err != nil || scale.Status.Selector == "" {
			return nil, err
		}
		return labels.Parse(scale.Status.Selector)
	})
	w.selector = selector
	return w, err
}

func (w workload) hasPods() bool { return w.selector != nil || w.owners.ownsPods[w.Name] }

func (w workload) whyNoPods(resource Resource) error {
	const text = "no pod belongs to %s %.253q: check its name and namespace"
	if w.owners.missingRight != nil {
		return wire.Error(http.StatusNotFound, text+"; if it owns its pods through another kind, note that %v", resource.Singular, w.Name, w.owners.missingRight)
	}
	return wire.Error(http.StatusNotFound, text, resource.Singular, w.Name)
}

// Subjects returns the objects with the pods that they have now.
func (f *Found) Subjects() []Subject {
	subjects := make([]Subject, len(f.objects))
	podsByNamespace := map[string][]*cluster.Pod{}
	for i, w := range f.objects {
		if podsByNamespace[w.Namespace] == nil {
			podsByNamespace[w.Namespace] = f.mirror.Pods(w.Namespace, labels.Everything())
		}
		s := Subject{Kind: cluster.Kind(f.Kind.Name), Ref: w.Ref, Unwatched: &f.Kind}
		for _, pod := range podsByNamespace[w.Namespace] {
			if w.has(pod) {
				s.Pods = append(s.Pods, pod)
			}
		}
		for _, gone := range f.mirror.Departures(cluster.Namespace, &cluster.Object{Ref: gpu.Ref{Name: w.Namespace}}) {
			if w.has(gone.Pod) {
				s.Departures = append(s.Departures, gone)
			}
		}
		subjects[i] = s
	}
	return subjects
}

func (w workload) has(pod *cluster.Pod) bool {
	if w.selector != nil {
		return w.selector.Matches(pod.Labels)
	}
	return w.owners.workloadOf(pod.Owner) == w.Name
}
