package lookup

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/restmapper"
)

// Resource is one kind of object, in the version that the cluster prefers.
type Resource struct {
	schema.GroupVersionResource
	Kind, Singular string
	Namespaced     bool
	// Scalable is set if it has the scale subresource.
	Scalable bool
}

// List holds a cluster's resources. It is immutable.
type List struct {
	// All has the built-in ones first.
	All []Resource
	// byName has each under its group and its plural, and under its group and its kind in lower case.
	byName map[schema.GroupResource]Resource
	mapper meta.RESTMapper
}

// NewList takes what discovery has found.
func NewList(groups []*restmapper.APIGroupResources) *List {
	groups = slices.DeleteFunc(slices.Clone(groups), holdsMetrics)
	list := &List{byName: map[schema.GroupResource]Resource{}, mapper: restmapper.NewDiscoveryRESTMapper(groups)}
	for _, g := range groups {
		for _, version := range slices.Insert(slices.Clone(g.Group.Versions), 0, g.Group.PreferredVersion) {
			list.add(schema.GroupVersion{Group: g.Group.Name, Version: version.Version}, g.VersionedResources[version.Version])
		}
	}
	return list
}

// holdsMetrics reports whether a group's resources are metrics, and not objects.
func holdsMetrics(g *restmapper.APIGroupResources) bool {
	return g.Group.Name == "metrics.k8s.io" || strings.HasSuffix(g.Group.Name, ".metrics.k8s.io")
}

// add skips the resources that an earlier version has.
func (l *List) add(version schema.GroupVersion, resources []metav1.APIResource) {
	for _, r := range resources {
		name := version.WithResource(r.Name)
		_, isKnown := l.byName[name.GroupResource()]
		if isKnown || strings.Contains(r.Name, "/") {
			continue
		}
		resource := Resource{
			GroupVersionResource: name,
			Kind:                 r.Kind,
			Singular:             strings.ToLower(r.Kind),
			Namespaced:           r.Namespaced,
			Scalable:             slices.ContainsFunc(resources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/scale" }),
		}
		l.All = append(l.All, resource)
		l.byName[name.GroupResource()] = resource
		l.byName[version.WithResource(resource.Singular).GroupResource()] = resource
	}
}

// Find reads a name as kubectl does, so it may be singular, or lack some or all of its group.
func (l *List) Find(typed schema.GroupResource) (Resource, bool) {
	// An HPA gives the full name. The mapper would search every group for it, and prefer
	// an earlier group whose name only begins the same way.
	if resource, found := l.byName[typed]; found {
		return resource, true
	}
	if mapped, err := l.mapper.ResourceFor(typed.WithVersion("")); err == nil {
		resource, found := l.byName[mapped.GroupResource()]
		return resource, found
	}
	// A rules file may name a kind, and the mapper lacks one whose definition gives another singular.
	for _, r := range l.All {
		if strings.EqualFold(r.Kind, typed.Resource) && strings.HasPrefix(r.Group, typed.Group) {
			return r, true
		}
	}
	return Resource{}, false
}
