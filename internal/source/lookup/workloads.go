package lookup

import (
	"context"
	"errors"
	"net/http"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	Controllers(ctx context.Context, namespace string, kind schema.GroupKind) (Controllers, error)
	Scale(context.Context, Resource, gpu.Ref) (*autoscalingv1.Scale, error)
}

// Finder finds the pods of a kind that the adapter does not watch, such as a DaemonSet or an Argo
// Rollout. Most need no right of their own, because the pods' owners name them. It is safe for concurrent use.
type Finder struct {
	mirror *cluster.Mirror
	api    API

	controllers *memo.Cache[kindKey, Controllers]
	scales      *memo.Cache[objectKey, scale]
	lineages    *lineages
}

type objectKey struct {
	resource Resource
	object   gpu.Ref
}

const (
	// answerLife is how long an answer of the API is used. Owners hardly ever change.
	answerLife = 15 * time.Second
	// findWait bounds a request's wait for the API, since the HPA controller has few workers.
	findWait = 5 * time.Second
)

// NewFinder does not touch the network.
func NewFinder(mirror *cluster.Mirror, api API) *Finder {
	return &Finder{
		mirror:      mirror,
		api:         api,
		controllers: memo.New[kindKey, Controllers](answerLife),
		scales:      memo.New[objectKey, scale](scaleLife),
		lineages:    &lineages{},
	}
}

// Found is some objects of one kind.
type Found struct {
	Kind    kinds.Kind
	mirror  *cluster.Mirror
	objects []workload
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
			chains[ref.Namespace] = f.followOwners(ctx, resource, ref.Namespace)
		}
		w, err := f.describe(ctx, resource, ref, chains[ref.Namespace])
		if err != nil {
			return nil, err
		}
		if byName && !w.hasPods() {
			return nil, w.whyNoPods()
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

// Subjects returns the objects with the pods that they have now.
func (f *Found) Subjects() []Subject {
	subjects := make([]Subject, len(f.objects))
	podsByNamespace := map[string][]*cluster.Pod{}
	for i, w := range f.objects {
		if podsByNamespace[w.Namespace] == nil {
			podsByNamespace[w.Namespace] = f.mirror.Pods(w.Namespace, labels.Everything())
		}
		s := Subject{Kind: cluster.Kind(f.Kind.Name), Ref: w.Ref, Unwatched: &f.Kind, Shape: w.shape()}
		for _, pod := range podsByNamespace[w.Namespace] {
			if w.has(pod) {
				s.Pods = append(s.Pods, pod)
			}
		}
		for _, gone := range f.mirror.AllDepartures(w.Namespace) {
			if w.has(gone.Pod) {
				s.Departures = append(s.Departures, gone)
			}
		}
		subjects[i] = s
	}
	return subjects
}
