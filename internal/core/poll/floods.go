package poll

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/samples"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
)

const (
	// floodBan is how long a flood is left out of the queries. Then it is read once more, to see whether it is over.
	floodBan = 10 * time.Minute
	// floodRounds bounds how often one poll starts again because it has met a new flood.
	floodRounds = 4
)

// selectorsWithout covers all of a source's series but the floods. A selector cannot say "not this pod of
// that namespace", so each namespace with a flooding pod gets a selector of its own, and the first leaves those namespaces out.
func selectorsWithout(source *dialect.Source, floods samples.Floods) []string {
	podsByNamespace := map[dialect.Matcher][]dialect.Matcher{}
	wholeNamespaces := map[dialect.Matcher]bool{}
	for who, flood := range floods {
		switch {
		case flood.Namespace.Label == "":
		case who.Name == "":
			wholeNamespaces[flood.Namespace] = true
			podsByNamespace[flood.Namespace] = nil
		case flood.Pod.Label != "":
			podsByNamespace[flood.Namespace] = append(podsByNamespace[flood.Namespace], not(flood.Pod))
		}
	}

	var elsewhere []dialect.Matcher
	var selectors []string
	for _, namespace := range slices.SortedFunc(maps.Keys(podsByNamespace), byText) {
		elsewhere = append(elsewhere, not(namespace))
		if !wholeNamespaces[namespace] {
			otherPods := slices.SortedFunc(slices.Values(podsByNamespace[namespace]), byText)
			selectors = append(selectors, narrowed(source, append(otherPods, namespace)))
		}
	}
	return append([]string{narrowed(source, elsewhere)}, selectors...)
}

func not(m dialect.Matcher) dialect.Matcher {
	m.Op = dialect.NotEqual
	return m
}

func byText(a, b dialect.Matcher) int { return cmp.Compare(a.String(), b.String()) }

func narrowed(source *dialect.Source, matchers []dialect.Matcher) string {
	narrow := *source
	narrow.Match = slices.Concat(source.Match, matchers)
	return narrow.Selector()
}
