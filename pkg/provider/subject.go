package provider

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// target is the objects that a request is about: one by name, or all that match.
type target struct {
	kind            cluster.Kind
	namespace, name string
	selector        labels.Selector
}

// subject is one of those objects.
type subject struct {
	kind cluster.Kind
	gpu.Ref
	// pods are the pod itself, or the group's members.
	pods []*cluster.Pod
}

var podsAndGroups = []cluster.Kind{
	cluster.PodKind, cluster.Deployment, cluster.ReplicaSet, cluster.StatefulSet, cluster.Job, cluster.Namespace, cluster.Node,
}

// kindsOf lists the kinds of object that a metric is served for.
func kindsOf(metric gpu.Metric) []cluster.Kind {
	switch {
	case metric.Scope == gpu.PerDeployment:
		return []cluster.Kind{cluster.Deployment}
	case metric.Scope == gpu.PerService:
		return []cluster.Kind{cluster.Service}
	case metric.Kind.Counts():
		return []cluster.Kind{cluster.Namespace, cluster.Node}
	default:
		return podsAndGroups
	}
}

// kindFor reads the resource as typed in the URL, which may be singular or lack its group.
func kindFor(info cmprovider.CustomMetricInfo, metric gpu.Metric, t target) (cluster.Kind, error) {
	kinds := kindsOf(metric)
	i := slices.IndexFunc(kinds, func(kind cluster.Kind) bool {
		typed, resource := info.GroupResource, kind.Resource()
		return (typed.Group == "" || typed.Group == resource.Group) &&
			(strings.EqualFold(typed.Resource, resource.Resource) || strings.EqualFold(typed.Resource, string(kind)))
	})
	if i < 0 {
		var names []string
		for _, kind := range kinds {
			names = append(names, kind.Resource().GroupResource().String())
		}
		return "", status(http.StatusNotFound, "%s is not served for %.64q: ask for it on %s", metric.Name, info.GroupResource.String(), strings.Join(names, ", "))
	}
	switch kind := kinds[i]; {
	case kind.Namespaced() && t.namespace == "":
		return "", status(http.StatusNotFound, "%s live in a namespace: begin the path with /namespaces/NAME", kind.Resource().Resource)
	// The caller was authorized for one namespace only. An HPA asks for a node this way, always by name.
	case !kind.Namespaced() && t.namespace != "" && (t.name == "" || kind == cluster.Namespace && t.name != t.namespace):
		return "", status(http.StatusNotFound, "%s are not inside a namespace: leave /namespaces/NAME out of the path", kind.Resource().Resource)
	default:
		return kind, nil
	}
}

func (p *Provider) find(t target) []subject {
	if !t.kind.Namespaced() {
		t.namespace = ""
	}
	ref := gpu.Ref{Namespace: t.namespace, Name: t.name}
	if t.kind == cluster.PodKind {
		var pods []*cluster.Pod
		if t.name == "" {
			pods = p.Cluster.Pods(t.namespace, t.selector)
		} else if pod := p.Cluster.Pod(ref); pod != nil {
			pods = append(pods, pod)
		}
		return podSubjects(pods)
	}
	var objects []*cluster.Object
	if t.name == "" {
		objects = p.Cluster.Objects(t.kind, t.namespace, t.selector)
	} else if object := p.Cluster.Object(t.kind, ref); object != nil {
		objects = append(objects, object)
	}
	subjects := make([]subject, len(objects))
	for i, object := range objects {
		if subjects[i] = (subject{kind: t.kind, Ref: object.Ref}); t.kind == cluster.Node {
			subjects[i].pods = p.Cluster.PodsOn(object.Name)
		} else {
			subjects[i].pods = p.Cluster.Members(t.kind, object)
		}
	}
	return subjects
}

func podSubjects(pods []*cluster.Pod) []subject {
	subjects := make([]subject, len(pods))
	for i, pod := range pods {
		subjects[i] = subject{kind: cluster.PodKind, Ref: pod.Ref, pods: pods[i : i+1]}
	}
	return subjects
}

func (t target) notFound() error {
	kind := strings.ToLower(string(t.kind))
	if t.name != "" {
		return status(http.StatusNotFound, "there is no %s %.253q: check its name and namespace", kind, t.name)
	}
	return status(http.StatusNotFound, "no %s matches the selector %.253q: check it and the namespace; to scale from zero, use a signal from outside the pods", kind, t.selector.String())
}
