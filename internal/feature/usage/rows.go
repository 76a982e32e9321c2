package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Grouping is what a row is about: one of the constants, or "label:" and a label's key.
type Grouping string

// The groupings.
const (
	ByNamespace Grouping = "namespace"
	ByWorkload  Grouping = "workload"
	ByNode      Grouping = "node"
)

// Label returns the key, if the grouping is by a label.
func (by Grouping) Label() (key string, isLabel bool) {
	if key, isLabel = strings.CutPrefix(string(by), "label:"); isLabel {
		return key, true
	}
	return "", false
}

// NoLabel names the row of the pods that lack the label. No label can have this value.
const NoLabel = "<none>"

// Group names a row. Only the fields of its grouping are set.
type Group struct {
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload,omitempty"`
	Node      string `json:"node,omitempty"`
	Label     string `json:"label,omitempty"`
}

// Row is the hours and the money of one group.
type Row struct {
	Group
	Hours
	// LLMServer is set if some of its pods run one.
	LLMServer bool `json:"llmServer,omitempty"`
	// UsedIsBound is set if the load of such a server is not known exactly. Its use is then at most what Used says.
	UsedIsBound bool `json:"usedIsBound,omitempty"`
	// Cost and IdleCost are of the hours that have a price. They are missing if none has.
	Cost     *float64 `json:"cost,omitempty"`
	IdleCost *float64 `json:"idleCost,omitempty"`
	// UnpricedHours and UnpricedIdleHours are those that the costs leave out, because only other models have a price.
	UnpricedHours     float64 `json:"unpricedHours,omitempty"`
	UnpricedIdleHours float64 `json:"unpricedIdleHours,omitempty"`
}

func (by Grouping) groupOf(pod *Pod) Group {
	switch by {
	case ByNamespace:
		return Group{Namespace: pod.Namespace}
	case ByNode:
		return Group{Node: pod.Node}
	case ByWorkload:
		return Group{Namespace: pod.Namespace, Workload: pod.Workload}
	default:
		return Group{Label: cmp.Or(pod.Label, NoLabel)}
	}
}

// Rows returns the groups, the most waste first, and their total.
func (s *Summary) Rows(by Grouping) (rows []*Row, total Row) {
	groups := map[Group]*Row{}
	for _, pod := range s.pods {
		group := by.groupOf(pod)
		if groups[group] == nil {
			groups[group] = &Row{Group: group}
		}
		own := s.rowOf(pod)
		groups[group].addRow(own)
		total.addRow(own)
	}
	rows = slices.SortedFunc(maps.Values(groups), func(a, b *Row) int {
		return cmp.Or(dearestFirst(a.IdleCost, b.IdleCost), cmp.Compare(b.Idle(), a.Idle()), cmp.Compare(fmt.Sprint(a.Group), fmt.Sprint(b.Group)))
	})
	return rows, total
}

func (s *Summary) rowOf(pod *Pod) Row {
	row := Row{Hours: s.hoursOf(pod), LLMServer: pod.LLMServer, UsedIsBound: pod.LLMServer}
	if server := s.servers[pod.workload()]; server != nil && server.load.Ran > 0 {
		row.Used, row.UsedIsBound = server.use(row.Hours)
	}
	if price, isKnown := s.Prices.ofPod(pod); isKnown {
		row.Cost, row.IdleCost = new(price*row.Held), new(price*row.Idle())
	}
	unpriced := s.Prices.unpricedPart(pod)
	row.UnpricedHours, row.UnpricedIdleHours = unpriced*row.Held, unpriced*row.Idle()
	return row
}

func (r *Row) addRow(more Row) {
	r.add(more.Hours)
	r.LLMServer = r.LLMServer || more.LLMServer
	r.UsedIsBound = r.UsedIsBound || more.UsedIsBound
	r.Cost = AddCosts(r.Cost, more.Cost)
	r.IdleCost = AddCosts(r.IdleCost, more.IdleCost)
	r.UnpricedHours += more.UnpricedHours
	r.UnpricedIdleHours += more.UnpricedIdleHours
}
