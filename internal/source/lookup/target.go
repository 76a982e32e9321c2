package lookup

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Target is the objects that a request is about: one by name, or all that match.
type Target struct {
	Kind            cluster.Kind
	Namespace, Name string
	Selector        labels.Selector
	// unwatched holds the objects, if the mirror does not have their kind.
	unwatched *Found
}

// Directory finds a target's objects.
type Directory struct {
	Cluster *cluster.Mirror
	// Workloads finds the pods of kinds that Cluster does not hold. If it is nil, those have no metrics.
	Workloads *Finder
}

var (
	podsAndGroups = kinds.WithRole[cluster.Kind](kinds.Pod, kinds.Replicas, kinds.Batch, kinds.Mixed, kinds.Namespace, kinds.Node)
	deviceOwners  = kinds.WithRole[cluster.Kind](kinds.Namespace, kinds.Node)
)

// KindsOf lists the kinds of object that a metric is served for.
func KindsOf(metric gpu.Metric) []cluster.Kind {
	switch {
	case metric.Scope == gpu.PerDeployment:
		return []cluster.Kind{cluster.Deployment}
	case metric.Scope == gpu.PerService:
		return []cluster.Kind{cluster.Service}
	case metric.Kind.Counts():
		return deviceOwners
	default:
		return podsAndGroups
	}
}

// ServesAnyWorkload reports whether a metric is served for the kinds that the mirror does not hold.
func (d Directory) ServesAnyWorkload(metric gpu.Metric) bool {
	return d.Workloads != nil && slices.Contains(KindsOf(metric), cluster.PodKind)
}

// Resolve sets the target's kind to the one that a URL's resource stands for, among those that have the metric.
func (d Directory) Resolve(ctx context.Context, t *Target, typed schema.GroupResource, metric gpu.Metric) error {
	served := KindsOf(metric)
	if i := slices.IndexFunc(served, func(kind cluster.Kind) bool { return isNamedBy(kind, typed) }); i >= 0 {
		t.Kind = served[i]
		return t.checkNamespace()
	}
	if d.ServesAnyWorkload(metric) && t.Namespace != "" {
		return d.ResolveUnwatched(ctx, t, typed)
	}
	var names []string
	for _, kind := range served {
		names = append(names, kind.Resource().GroupResource().String())
	}
	return wire.Error(http.StatusNotFound, "%s is not served for %.64q: ask for it on %s", metric.Name, typed.String(), strings.Join(names, ", "))
}

// ResolveUnwatched finds the objects of a kind that the mirror does not hold.
func (d Directory) ResolveUnwatched(ctx context.Context, t *Target, typed schema.GroupResource) error {
	found, err := d.Workloads.Find(ctx, typed, gpu.Ref{Namespace: t.Namespace, Name: t.Name}, t.Selector)
	if err != nil {
		return err
	}
	t.Kind, t.unwatched = cluster.Kind(found.Kind.Name), found
	return nil
}

// isNamedBy allows a resource that is singular, or lacks its group.
func isNamedBy(kind cluster.Kind, typed schema.GroupResource) bool {
	resource := kind.Resource()
	if typed.Group != "" && typed.Group != resource.Group {
		return false
	}
	return strings.EqualFold(typed.Resource, resource.Resource) || strings.EqualFold(typed.Resource, string(kind))
}

// checkNamespace refuses a path whose namespace does not suit the kind.
func (t Target) checkNamespace() error {
	resource := t.Kind.Resource().Resource
	if t.Kind.Namespaced() && t.Namespace == "" {
		return wire.Error(http.StatusNotFound, "%s live in a namespace: begin the path with /namespaces/NAME", resource)
	}
	if t.Kind.Namespaced() || t.Namespace == "" {
		return nil
	}
	// The caller was authorized for one namespace only. An HPA asks for a node this way, always by name.
	isOtherNamespace := t.Kind == cluster.Namespace && t.Name != t.Namespace
	if t.Name == "" || isOtherNamespace {
		return wire.Error(http.StatusNotFound, "%s are not inside a namespace: leave /namespaces/NAME out of the path", resource)
	}
	return nil
}

// Find returns a resolved target's objects, with the pods that they have now.
func (d Directory) Find(t Target) []Subject {
	if t.unwatched != nil {
		return t.unwatched.Subjects()
	}
	if !t.Kind.Namespaced() {
		t.Namespace = ""
	}
	if t.Kind == cluster.PodKind {
		return PodSubjects(d.findPods(t))
	}
	var subjects []Subject
	for _, object := range d.findObjects(t) {
		subjects = append(subjects, d.subjectOf(t.Kind, object))
	}
	return subjects
}

func (d Directory) findPods(t Target) []*cluster.Pod {
	if t.Name == "" {
		return d.Cluster.Pods(t.Namespace, t.Selector)
	}
	if pod := d.Cluster.Pod(gpu.Ref{Namespace: t.Namespace, Name: t.Name}); pod != nil {
		return []*cluster.Pod{pod}
	}
	return nil
}

func (d Directory) findObjects(t Target) []*cluster.Object {
	if t.Name == "" {
		return d.Cluster.Objects(t.Kind, t.Namespace, t.Selector)
	}
	if object := d.Cluster.Object(t.Kind, gpu.Ref{Namespace: t.Namespace, Name: t.Name}); object != nil {
		return []*cluster.Object{object}
	}
	return nil
}

func (d Directory) subjectOf(kind cluster.Kind, object *cluster.Object) Subject {
	if kind == cluster.Node {
		return Subject{Kind: kind, Ref: object.Ref, Pods: d.Cluster.PodsOn(object.Name)}
	}
	return GroupSubject(d.Cluster, kind, object)
}

// NotFound is the error for a target that has no objects.
func (t Target) NotFound() error {
	kind := strings.ToLower(string(t.Kind))
	if t.Name != "" {
		return wire.Error(http.StatusNotFound, "there is no %s %.253q: check its name and namespace", kind, t.Name)
	}
	const advice = "check it and the namespace; to scale from zero, use a signal from outside the pods"
	return wire.Error(http.StatusNotFound, "no %s matches the selector %.253q: "+advice, kind, t.Selector.String())
}

// FindInAllNamespaces is Find for a target of a namespaced kind that names no namespace.
func (d Directory) FindInAllNamespaces(t Target) []Subject {
	var all []Subject
	for _, namespace := range d.Cluster.Objects(cluster.Namespace, "", labels.Everything()) {
		t.Namespace = namespace.Name
		all = append(all, d.Find(t)...)
	}
	return all
}
