package provider

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/apistatus"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/serving"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/workloads"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// target is the objects that a request is about: one by name, or all that match.
type target struct {
	kind            cluster.Kind
	namespace, name string
	selector        labels.Selector
	// unwatched holds the objects, if the mirror does not have their kind.
	unwatched *workloads.Found
}

var (
	podsAndGroups = kinds.WithRole[cluster.Kind](kinds.Pod, kinds.Replicas, kinds.Batch, kinds.Mixed, kinds.Namespace, kinds.Node)
	deviceOwners  = kinds.WithRole[cluster.Kind](kinds.Namespace, kinds.Node)
)

// kindsOf lists the kinds of object that a metric is served for.
func kindsOf(metric gpu.Metric) []cluster.Kind {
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

func (p *Provider) servesAnyWorkload(metric gpu.Metric) bool {
	return p.Workloads != nil && slices.Contains(kindsOf(metric), cluster.PodKind)
}

// resolve finds the kind that a URL's resource stands for, among those that have the metric.
func (p *Provider) resolve(ctx context.Context, t *target, typed schema.GroupResource, metric gpu.Metric) error {
	served := kindsOf(metric)
	if i := slices.IndexFunc(served, func(kind cluster.Kind) bool { return isNamedBy(kind, typed) }); i >= 0 {
		t.kind = served[i]
		return t.checkNamespace()
	}
	if p.servesAnyWorkload(metric) && t.namespace != "" {
		return p.resolveUnwatched(ctx, t, typed)
	}
	var names []string
	for _, kind := range served {
		names = append(names, kind.Resource().GroupResource().String())
	}
	return apistatus.New(http.StatusNotFound, "%s is not served for %.64q: ask for it on %s", metric.Name, typed.String(), strings.Join(names, ", "))
}

func (p *Provider) resolveUnwatched(ctx context.Context, t *target, typed schema.GroupResource) error {
	found, err := p.Workloads.Find(ctx, typed, gpu.Ref{Namespace: t.namespace, Name: t.name}, t.selector)
	if err != nil {
		return err
	}
	t.kind, t.unwatched = cluster.Kind(found.Kind.Name), found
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
func (t target) checkNamespace() error {
	resource := t.kind.Resource().Resource
	if t.kind.Namespaced() && t.namespace == "" {
		return apistatus.New(http.StatusNotFound, "%s live in a namespace: begin the path with /namespaces/NAME", resource)
	}
	if t.kind.Namespaced() || t.namespace == "" {
		return nil
	}
	// The caller was authorized for one namespace only. An HPA asks for a node this way, always by name.
	isOtherNamespace := t.kind == cluster.Namespace && t.name != t.namespace
	if t.name == "" || isOtherNamespace {
		return apistatus.New(http.StatusNotFound, "%s are not inside a namespace: leave /namespaces/NAME out of the path", resource)
	}
	return nil
}

func (p *Provider) find(t target) []serving.Subject {
	if t.unwatched != nil {
		return t.unwatched.Subjects()
	}
	if !t.kind.Namespaced() {
		t.namespace = ""
	}
	if t.kind == cluster.PodKind {
		return serving.PodSubjects(p.findPods(t))
	}
	var subjects []serving.Subject
	for _, object := range p.findObjects(t) {
		subjects = append(subjects, p.subjectOf(t.kind, object))
	}
	return subjects
}

func (p *Provider) findPods(t target) []*cluster.Pod {
	if t.name == "" {
		return p.Cluster.Pods(t.namespace, t.selector)
	}
	if pod := p.Cluster.Pod(gpu.Ref{Namespace: t.namespace, Name: t.name}); pod != nil {
		return []*cluster.Pod{pod}
	}
	return nil
}

func (p *Provider) findObjects(t target) []*cluster.Object {
	if t.name == "" {
		return p.Cluster.Objects(t.kind, t.namespace, t.selector)
	}
	if object := p.Cluster.Object(t.kind, gpu.Ref{Namespace: t.namespace, Name: t.name}); object != nil {
		return []*cluster.Object{object}
	}
	return nil
}

func (p *Provider) subjectOf(kind cluster.Kind, object *cluster.Object) serving.Subject {
	if kind == cluster.Node {
		return serving.Subject{Kind: kind, Ref: object.Ref, Pods: p.Cluster.PodsOn(object.Name)}
	}
	return serving.GroupSubject(p.Cluster, kind, object)
}

func (t target) notFound() error {
	kind := strings.ToLower(string(t.kind))
	if t.name != "" {
		return apistatus.New(http.StatusNotFound, "there is no %s %.253q: check its name and namespace", kind, t.name)
	}
	const advice = "check it and the namespace; to scale from zero, use a signal from outside the pods"
	return apistatus.New(http.StatusNotFound, "no %s matches the selector %.253q: "+advice, kind, t.selector.String())
}
