package samples

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// The most series of one name that are held. A pod with 16 GPUs in 7 slices
// has 112, one with 100 models has 3,000 buckets, and the largest fleet has 100,000 GPUs.
const (
	MaxSeriesPerPod       = 10_000
	MaxSeriesPerNamespace = 150_000
)

// Floods are the pods and namespaces that have passed a limit. A namespace has no Name in its key. They must not be changed.
type Floods map[gpu.Ref]Flood

// Flood says how a query can leave one out.
type Flood struct {
	// Namespace and Pod are the matchers that pick it. Pod is not set for a namespace.
	// One has no Label if no label holds the name as it stands.
	Namespace, Pod dialect.Matcher
}

func (f Floods) covers(owner gpu.Ref) bool {
	_, ofPod := f[owner]
	_, ofNamespace := f[gpu.Ref{Namespace: owner.Namespace}]
	return ofPod || ofNamespace
}

// hold reports whether a series is of a flood, by the pod that it names or by the pod that it came from.
func (f Floods) hold(origin *gpu.Origin) bool {
	_, ofTarget := f[origin.Target.Ref]
	return ofTarget || f.covers(origin.Owner.Ref)
}

// IsFlooding reports whether an owner's series are left out of a history, because it or its namespace has too many.
func IsFlooding(h *History, owner gpu.Ref) bool { return len(h.floods) > 0 && h.floods.covers(owner) }

// FloodsOf returns the floods that a history leaves out.
func FloodsOf(h *History) Floods { return h.floods }

// KeepOut tells an update of the floods that are known already. Call it before Add.
func KeepOut(u *Update, known Floods) { u.quota.floods = maps.Clone(known) }

// FloodsIn returns the floods that an update knows of, also if its poll has failed.
func FloodsIn(u *Update) Floods { return u.quota.floods }

// quota counts the series of each pod and each namespace.
type quota struct {
	// counts is nil until an update meets its first new series.
	counts map[gpu.Ref]int
	// relayed counts the series that a scraped pod has about other pods. It may be an exporter or a collector, so its limit is a namespace's.
	relayed map[gpu.Ref]int
	floods  Floods
}

// admit reports whether there is room for one more series of an owner, beside those that are held.
func (q *quota) admit(origin *gpu.Origin, labels gpu.Labels, held []Series) bool {
	if q.floods.hold(origin) {
		return false
	}
	if q.counts == nil {
		q.counts = map[gpu.Ref]int{}
		q.relayed = map[gpu.Ref]int{}
		for i := range held {
			q.count(new(held[i].Origin()))
		}
	}
	q.count(origin)

	owner, target := origin.Owner.Ref, origin.Target.Ref
	namespace := gpu.Ref{Namespace: owner.Namespace}
	switch {
	case q.counts[owner] > MaxSeriesPerPod:
		q.add(owner, floodOf(owner, labels))
	case q.relayed[target] > MaxSeriesPerNamespace:
		q.add(target, floodOf(target, gpu.Labels{"namespace": labels["namespace"], "pod": labels["pod"]}))
	case q.counts[namespace] > MaxSeriesPerNamespace:
		q.add(namespace, floodOf(namespace, labels))
	default:
		return true
	}
	return false
}

func (q *quota) count(origin *gpu.Origin) {
	owner, target := origin.Owner.Ref, origin.Target.Ref
	if owner.Name != "" {
		q.counts[owner]++
		q.counts[gpu.Ref{Namespace: owner.Namespace}]++
	}
	if target.Name != "" && target != owner {
		q.relayed[target]++
	}
}

func floodOf(who gpu.Ref, labels gpu.Labels) Flood {
	flood := Flood{Namespace: matcherFor(labels, "namespace", who.Namespace)}
	if who.Name != "" {
		flood.Pod = matcherFor(labels, "pod", who.Name)
	}
	return flood
}

func (q *quota) add(who gpu.Ref, flood Flood) {
	if q.floods == nil {
		q.floods = Floods{}
	}
	q.floods[who] = flood
}

// matcherFor finds the label that holds a name. "exported_pod" sorts before "pod", and is also preferred as the owner.
func matcherFor(labels gpu.Labels, word, value string) dialect.Matcher {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if labels[name] == value && strings.Contains(strings.ToLower(name), word) && dialect.ValidName(name) {
			return dialect.Matcher{Label: name, Op: dialect.Equal, Value: value}
		}
	}
	return dialect.Matcher{}
}
