package promrules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// labelNames are the names of one series' labels, sorted, with a comma on each side of each.
type labelNames string

func namesOf(labels gpu.Labels) labelNames {
	return labelNames("," + strings.Join(slices.Sorted(maps.Keys(labels)), ",") + ",")
}

func (n labelNames) contains(label string) bool { return strings.Contains(string(n), ","+label+",") }

// shape is what discovery keeps of a series. Thousands of series have the same one.
type shape struct {
	series string
	labels labelNames
}

func compareShapes(a, b shape) int {
	return cmp.Or(cmp.Compare(a.series, b.series), cmp.Compare(a.labels, b.labels))
}

const (
	// One listing may have this many shapes and bytes. Each name is in the API's discovery once for each of its resources.
	maxShapes     = 40_000
	maxShapeBytes = 8 << 20
	maxSpared     = 1000
	// noOneNamespace stands for the series that have no namespace, and for the shapes that several namespaces have.
	noOneNamespace = ""
)

// weight is a shape's part of maxShapeBytes. Counting a small one as larger holds them to maxShapes too.
func (s shape) weight() int { return max(len(s.series)+len(s.labels), maxShapeBytes/maxShapes) }

// shapeSet collects the shapes of one listing. When there are too many, the namespace with the
// most loses half of its own and gets no more. So a flood of names costs the others none of theirs.
type shapeSet struct {
	namespaceOf map[shape]string
	weightOf    map[string]int
	weight      int
	// cut are the namespaces that have lost shapes.
	cut []string
	// spared are the shapes that were cut but give a built-in name. Without them, an HPA would get the built-in scale.
	spared       map[shape]bool
	givesBuiltin func(series string) bool
}

func newShapeSet(givesBuiltin func(series string) bool) *shapeSet {
	return &shapeSet{namespaceOf: map[shape]string{}, weightOf: map[string]int{}, spared: map[shape]bool{}, givesBuiltin: givesBuiltin}
}

func (set *shapeSet) add(namespace string, labels gpu.Labels) {
	s := shape{series: labels["__name__"], labels: namesOf(labels)}
	if slices.Contains(set.cut, namespace) {
		set.spareIfBuiltin(s)
		return
	}
	if earlier, isKnown := set.namespaceOf[s]; isKnown {
		if earlier == namespace || earlier == noOneNamespace {
			return
		}
		set.remove(s)
		namespace = noOneNamespace
	}
	set.namespaceOf[s] = namespace
	set.weightOf[namespace] += s.weight()
	set.weight += s.weight()
	for set.weight > maxShapeBytes {
		set.halveLargest()
	}
}

func (set *shapeSet) remove(s shape) {
	set.weightOf[set.namespaceOf[s]] -= s.weight()
	set.weight -= s.weight()
	delete(set.namespaceOf, s)
}

func (set *shapeSet) halveLargest() {
	byWeight := func(a, b string) int { return cmp.Compare(set.weightOf[a], set.weightOf[b]) }
	largest := slices.MaxFunc(slices.Sorted(maps.Keys(set.weightOf)), byWeight)
	all := slices.SortedFunc(maps.Keys(set.namespaceOf), compareShapes)
	own := slices.DeleteFunc(all, func(s shape) bool { return set.namespaceOf[s] != largest })
	for _, s := range own[len(own)/2:] {
		set.remove(s)
		set.spareIfBuiltin(s)
	}
	if !slices.Contains(set.cut, largest) {
		set.cut = append(set.cut, largest)
	}
}

func (set *shapeSet) spareIfBuiltin(s shape) {
	if len(set.spared) < maxSpared && set.givesBuiltin(s.series) {
		set.spared[s] = true
	}
}

func (set *shapeSet) sorted() []shape {
	all := slices.AppendSeq(slices.Collect(maps.Keys(set.namespaceOf)), maps.Keys(set.spared))
	slices.SortFunc(all, compareShapes)
	return slices.Compact(all)
}
