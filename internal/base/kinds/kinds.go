// Package kinds is the table of the kinds of object that the adapter watches. The
// watches, the API and the plugin all read it. Package lookup finds all other kinds.
package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is one row.
type Kind struct {
	Name     string
	Resource schema.GroupVersionResource
	// Spellings are what kubectl accepts besides the resource. The first is the one to show.
	Spellings []string
	Role      Role
	// Via is the kind that owns the pods on this one's behalf, if there is one.
	Via string
}

// Role says how the objects of a kind relate to pods.
type Role uint8

// The roles. The zero Role marks an unknown kind.
const (
	// Pod is a pod itself.
	Pod Role = iota + 1
	// Replicas are pods from one template that share one load. If one goes, the others do its work.
	Replicas
	// Batch is pods from one template, each of which has its own work.
	Batch
	// Namespace is all the pods in it.
	Namespace
	// Node is its devices, or the pods that are bound to it.
	Node
	// Mixed is pods that share one load, and may come from several templates.
	Mixed
)

var (
	core  = schema.GroupVersion{Version: "v1"}
	apps  = schema.GroupVersion{Group: "apps", Version: "v1"}
	batch = schema.GroupVersion{Group: "batch", Version: "v1"}

	table = []Kind{
		{Name: "Pod", Resource: core.WithResource("pods"), Spellings: []string{"pod", "po"}, Role: Pod},
		{Name: "Deployment", Resource: apps.WithResource("deployments"), Spellings: []string{"deployment", "deploy"}, Role: Replicas, Via: "ReplicaSet"},
		{Name: "ReplicaSet", Resource: apps.WithResource("replicasets"), Spellings: []string{"replicaset", "rs"}, Role: Replicas},
		{Name: "StatefulSet", Resource: apps.WithResource("statefulsets"), Spellings: []string{"statefulset", "sts"}, Role: Replicas},
		{Name: "Job", Resource: batch.WithResource("jobs"), Spellings: []string{"job"}, Role: Batch},
		{Name: "Service", Resource: core.WithResource("services"), Spellings: []string{"service", "svc"}, Role: Mixed},
		{Name: "Namespace", Resource: core.WithResource("namespaces"), Spellings: []string{"namespace", "ns"}, Role: Namespace},
		{Name: "Node", Resource: core.WithResource("nodes"), Spellings: []string{"node", "no"}, Role: Node},
	}
)

// DaemonSet has no row, because its pods name it and so it needs no watch.
var DaemonSet = Kind{Name: "DaemonSet", Resource: apps.WithResource("daemonsets"), Spellings: []string{"daemonset", "ds"}, Role: Batch}

// All returns the rows. The caller must not change them.
func All() []Kind { return table }

// Of returns the row of that name, or the zero Kind.
func Of[Name ~string](name Name) Kind {
	for i := range table {
		if table[i].Name == string(name) {
			return table[i]
		}
	}
	return Kind{}
}

// WithRole lists the names of the kinds that have one of the roles.
func WithRole[Name ~string](roles ...Role) []Name {
	var names []Name
	for _, kind := range table {
		if slices.Contains(roles, kind.Role) {
			names = append(names, Name(kind.Name))
		}
	}
	return names
}

// Namespaced reports whether objects of the kind live in a namespace.
func (k Kind) Namespaced() bool { return k.Role != Node && k.Role != Namespace }

// IsWorkload reports whether the kind makes pods, all from one template.
func (k Kind) IsWorkload() bool { return k.Role == Replicas || k.Role == Batch }
