package lookup

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Objects lists the matching objects of one namespace, or of all if that is empty.
func (c *Cluster) Objects(ctx context.Context, r Resource, namespace string, selector labels.Selector) ([]gpu.Ref, error) {
	if !r.Namespaced {
		namespace = ""
	}
	options := metav1.ListOptions{LabelSelector: selector.String()}
	list, err := c.metadata.Resource(r.GroupVersionResource).Namespace(namespace).List(ctx, options)
	if err != nil {
		return nil, c.explain(err, "list", r.GroupResource())
	}
	refs := make([]gpu.Ref, len(list.Items))
	for i, item := range list.Items {
		refs[i] = gpu.Ref{Namespace: item.Namespace, Name: item.Name}
	}
	return refs, nil
}

// Controllers has the controller of each object, by the object's UID. It is empty for an object that has none.
type Controllers map[types.UID]metav1.OwnerReference

// Controllers lists the objects of one kind in a namespace.
func (c *Cluster) Controllers(ctx context.Context, namespace string, kind schema.GroupKind) (Controllers, error) {
	_, singular := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	r, err := c.Find(ctx, singular.GroupResource())
	if err != nil || !r.Namespaced { // no workload owns an object that is outside any namespace
		return nil, err
	}
	list, err := c.metadata.Resource(r.GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, c.explain(err, "list", r.GroupResource())
	}
	controllers := Controllers{}
	for _, item := range list.Items {
		controllers[item.UID] = *cmp.Or(metav1.GetControllerOf(&item), &metav1.OwnerReference{})
	}
	return controllers, nil
}

// Scale reads an object's scale subresource.
func (c *Cluster) Scale(ctx context.Context, r Resource, object gpu.Ref) (*autoscalingv1.Scale, error) {
	scale, err := GetScale(ctx, c.discovery.RESTClient(), r.GroupVersionResource, object)
	if err != nil {
		return nil, c.explain(err, "get", schema.GroupResource{Group: r.Group, Resource: r.Resource + "/scale"})
	}
	return scale, nil
}

// GetScale reads the scale subresource of any kind, through any client.
func GetScale(ctx context.Context, client rest.Interface, resource schema.GroupVersionResource, object gpu.Ref) (*autoscalingv1.Scale, error) {
	body, err := Get(ctx, client, resource, object, "scale")
	if err != nil {
		return nil, err
	}
	scale := &autoscalingv1.Scale{}
	return scale, json.Unmarshal(body, scale)
}

// Get reads an object of any kind, or one of its subresources, as JSON.
func Get(ctx context.Context, client rest.Interface, resource schema.GroupVersionResource, object gpu.Ref, subresource ...string) ([]byte, error) {
	root := "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	request := client.Get().AbsPath(root, resource.GroupVersion().String()).SetHeader("Accept", "application/json")
	result := request.Namespace(object.Namespace).Resource(resource.Resource).Name(object.Name).SubResource(subresource...).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

// MissingRight is the error for a request that the adapter's own account may not make.
type MissingRight struct {
	Verb     string
	Resource schema.GroupResource
}

func (e *MissingRight) Error() string {
	const text = "the adapter may not %s %s in the API group %q: add that to the chart's rbac.extraResources"
	return fmt.Sprintf(text, e.Verb, e.Resource.Resource, e.Resource.Group)
}

func (c *Cluster) explain(err error, verb string, resource schema.GroupResource) error {
	switch {
	case apierrors.IsForbidden(err):
		return &MissingRight{Verb: verb, Resource: resource}
	case apierrors.IsNotFound(err):
		c.forget()
		return wire.Error(http.StatusNotFound, "%v", err)
	default:
		return fmt.Errorf("the adapter cannot %s %s: %w", verb, resource, err)
	}
}
