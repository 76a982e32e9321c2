package dialect

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Layout names the labels that carry a series' identity. Label names match in
// any letter case, and where a list offers alternatives the first present wins.
type Layout struct {
	// Owners are the producer's own names for the pod, tried after exported_*.
	Owners []Family
	// Object, if set, replaces all pod families: the series is about that object.
	Object *Object

	UUID, Index, Slice []string
	// Engine labels together tell a pod's engines apart. Series that differ
	// only in other labels are copies.
	Engine []string
	// FirstRank, if set, is an Engine label that only some series have. Those without it are of rank 0.
	FirstRank string
	// EveryLabelIsEngine is for series whose labels are unknown.
	EveryLabelIsEngine bool
	// EnginesEnd is set if an engine may go while its server runs, as an unloaded model does.
	EnginesEnd bool
	// Share labels together tell apart series that add up to one device's value.
	Share []string
	// OnePort is set if a server has its metrics on one port only, so that another port is another server.
	OnePort bool
	// RelayLabel marks a router's copy of an engine's series, if the series has no model_name. Copies are ignored.
	RelayLabel string
	// Batches is set for a server that always runs many requests at once.
	Batches bool
	// Histogram series carry a bucket bound.
	Histogram bool
}

// Family is a set of labels that name a pod together.
type Family struct{ Namespace, Pod, Container string }

// Object says which object a series from outside the pods is about. Each of
// its name and namespace is either fixed or read from a label.
type Object struct {
	Name, NameLabel           string
	Namespace, NamespaceLabel string
}

var (
	exported = Family{"exported_namespace", "exported_pod", "exported_container"}
	// A scrape renames only the labels that it sets itself, and it may set namespace but not pod.
	halfExported = Family{"exported_namespace", "pod", "container"}
	// Any pipeline may carry these, whichever exporter is behind it.
	exporterOwn = []Family{
		{"pod_namespace", "pod_name", "container_name"},
		{"namespace_name", "pod_name", "container_name"},
	}
	// OpenTelemetry's labels may name the scraped exporter instead of the workload.
	openTelemetry = []Family{
		{"k8s_namespace_name", "k8s_pod_name", "k8s_container_name"},
		{"k8s.namespace.name", "k8s.pod.name", "k8s.container.name"},
	}
	targets = []Family{
		{"namespace", "pod", "container"},
		{"kubernetes_namespace", "kubernetes_pod_name", "container"},
	}

	modelLabels = []string{"modelName", "card_model", "model"}
	// noPartition is what AMD's exporter gives as the partition of a whole card.
	noPartition   = []string{"NA", "4294967295"}
	hostLabels    = []string{"Hostname"}
	nodeLabels    = []string{"exported_node", "node", "node_name", "nodename", "kubernetes_node", "k8s_node_name", "k8s.node.name"}
	clusterLabels = []string{"cluster", "k8s_cluster_name", "k8s.cluster.name", "kubernetes_cluster", "cluster_name", "cluster_id", "clusterArn"}
	// These differ between two scrapes of the same thing.
	scrapeLabels = []string{"__name__", "job", "endpoint", "service", "prometheus", "prometheus_replica", "replica", "__replica__", "le"}
)

func (l *Layout) origin(raw gpu.Labels, scope gpu.Scope) (gpu.Origin, bool) {
	labels := foldCase(raw)
	origin := gpu.Origin{
		Target:  labels.owner(targets...),
		PodUID:  strings.ToLower(labels.first("pod_uid")),
		Host:    strings.ToLower(labels.first(hostLabels...)),
		Node:    strings.ToLower(labels.first(nodeLabels...)),
		Cluster: strings.ToLower(labels.first(l.clusterLabels()...)),
		Job:     labels.first("job"),
		Share:   labels.join(l.Share),
	}
	l.findOwner(labels, scope, &origin)
	if scope.Hardware() {
		origin.Device = gpu.Device{
			UUID:  cleanUUID(labels.first(l.UUID...)),
			Index: labels.first(l.Index...),
			Slice: labels.first(l.Slice...),
		}
		if instance := labels["instance"]; origin.Host+origin.Node == "" && !strings.Contains(instance, ":") {
			origin.Node = strings.ToLower(instance) // a scrape of nodes often puts the node's name there
		}
		origin.Model = labels.first(modelLabels...) + labels.first("GPU_I_PROFILE")
		origin.Assigned = origin.Assigned || labels.first("vgpu", "dra_claim_name") != ""
	} else {
		origin.Device.Engine = l.engine(labels, origin.Target)
	}
	if labels.first(l.RelayLabel) != "" && labels.first("model_name") == "" {
		return origin, false
	}
	if !l.Histogram {
		return origin, true
	}
	bound, err := strconv.ParseFloat(labels.first("le"), 64)
	origin.Bucket = bound
	return origin, err == nil && !math.IsNaN(bound)
}

// cleanUUID returns "" for what an exporter writes when it has no UUID. All its cards would seem to be one.
func cleanUUID(text string) string {
	uuid := strings.TrimPrefix(strings.ToLower(text), "gpu-")
	isAllZeros := len(uuid) >= 8 && strings.Trim(uuid, "0-x") == ""
	if isAllZeros || slices.Contains([]string{"na", "n/a", "none", "unknown"}, uuid) {
		return ""
	}
	return uuid
}

// clusterLabels leaves out the label that names the object, since a proxy may call its backends clusters.
func (l *Layout) clusterLabels() []string {
	if l.Object == nil {
		return clusterLabels
	}
	return slices.DeleteFunc(slices.Clone(clusterLabels), func(name string) bool { return name == l.Object.NameLabel })
}

func (l *Layout) findOwner(labels labelSet, scope gpu.Scope, origin *gpu.Origin) {
	if o := l.Object; o != nil {
		namespace := labels.first("exported_namespace", "namespace")
		if o.NamespaceLabel != "" {
			namespace = labels.first(o.NamespaceLabel)
		}
		origin.Owner.Ref = gpu.Ref{Namespace: cmp.Or(o.Namespace, namespace), Name: cmp.Or(o.Name, labels.first(o.NameLabel))}
		return
	}
	origin.Owner = cmp.Or(labels.owner(exported), labels.owner(l.Owners...), labels.owner(exporterOwn...))
	if scope.Hardware() {
		origin.Owner = cmp.Or(origin.Owner, labels.owner(halfExported))
	}
	origin.Assigned = origin.Owner.Name != ""
	if !origin.Assigned {
		origin.Owner = cmp.Or(labels.owner(openTelemetry...), origin.Target)
		origin.Tentative = origin.Target.Name != "" && origin.Owner.Ref != origin.Target.Ref
	}
}

func (l *Layout) engine(labels labelSet, target gpu.Owner) string {
	if labels[l.FirstRank] == "0" {
		delete(labels, l.FirstRank)
	}
	switch {
	case l.EveryLabelIsEngine:
		return labels.ownLabels(target)
	case l.Object != nil:
		// Each replica of a gateway has a queue of its own.
		return strings.Trim(cmp.Or(target.Name, labels["instance"])+","+labels.join(l.Engine), ",")
	case l.OnePort:
		_, port, _ := net.SplitHostPort(labels["instance"]) // without one, the other labels must do
		return strings.Trim(labels.join(l.Engine)+","+labelSet{"port": port}.join([]string{"port"}), ",")
	default:
		return labels.join(l.Engine)
	}
}

// ownLabels joins all labels but those that differ between two scrapes of the same thing.
func (s labelSet) ownLabels(target gpu.Owner) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool {
		return slices.Contains(scrapeLabels, name) || name == "instance" && target.Name != ""
	})
	return s.join(names)
}

// labelSet holds the labels that have a value, under lower-case names.
type labelSet map[string]string

func foldCase(raw gpu.Labels) labelSet {
	labels := make(labelSet, len(raw))
	for name, value := range raw {
		lower := strings.ToLower(name)
		value = shorten(value)
		if lower == "gpu_partition_id" && slices.Contains(noPartition, value) {
			continue
		}
		// A workload's own label "uuid" must not hide the exporter's "UUID".
		if _, taken := labels[lower]; value != "" && (!taken || beats(raw, name, lower)) {
			labels[lower] = value
		}
	}
	return labels
}

// shorten bounds what a series can make the adapter remember. No name in Kubernetes is longer.
func shorten(value string) string {
	const longest = 253
	if len(value) <= longest {
		return value
	}
	return fmt.Sprintf("%.32s~%08x", value, crc32.ChecksumIEEE([]byte(value)))
}

// beats settles a clash between spellings the same way whatever the map's order.
func beats(raw gpu.Labels, name, lower string) bool {
	exporters := lower == "uuid" || lower == "hostname"
	for other, value := range raw {
		if value != "" && other != name && strings.EqualFold(other, lower) && (other < name) == exporters {
			return false
		}
	}
	return true
}

func (s labelSet) first(names ...string) string {
	for _, name := range names {
		if value := s[strings.ToLower(name)]; value != "" {
			return value
		}
	}
	return ""
}

func (s labelSet) join(names []string) string {
	var pairs []string
	for _, name := range names {
		if value := s.first(name); value != "" {
			pairs = append(pairs, name+"="+value)
		}
	}
	return shorten(strings.Join(pairs, ","))
}

// owner reads the first family that has both a namespace and a pod.
func (s labelSet) owner(families ...Family) gpu.Owner {
	for _, f := range families {
		ref := gpu.Ref{Namespace: strings.ToLower(s.first(f.Namespace)), Name: strings.ToLower(s.first(f.Pod))}
		if ref.Namespace != "" && ref.Name != "" {
			return gpu.Owner{Ref: ref, Container: strings.ToLower(s.first(f.Container))}
		}
	}
	return gpu.Owner{}
}

// PodFamilies lists the labels that may name a pod, as far as they can stand unquoted in a query. The likeliest come first.
func (l *Layout) PodFamilies() []Family {
	all := slices.Concat([]Family{exported, halfExported}, targets, l.Owners, exporterOwn, openTelemetry)
	return slices.DeleteFunc(all, func(family Family) bool { return !ValidName(family.Pod) })
}

// PodLabels lists the labels that may hold a pod's name, as far as they can stand unquoted in a query.
func (l *Layout) PodLabels() []string {
	var names []string
	for _, family := range slices.Concat([]Family{exported}, l.Owners, exporterOwn, openTelemetry, targets) {
		if ValidName(family.Pod) && !slices.Contains(names, family.Pod) {
			names = append(names, family.Pod)
		}
	}
	return names
}
