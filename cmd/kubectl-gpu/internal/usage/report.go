package usage

import (
	"strconv"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/usage"
)

// Report is the command's result, and its JSON.
type Report struct {
	usage.Span
	// StepSeconds is the time that each look at the fleet stands for.
	StepSeconds float64        `json:"stepSeconds"`
	By          usage.Grouping `json:"by"`
	Rows        []Row          `json:"rows"`
	Total       Row            `json:"total"`
	// FreeHours are those that no pod held. Only a report on all namespaces has them.
	FreeHours float64           `json:"freeHours,omitempty"`
	FreeCost  *float64          `json:"freeCost,omitempty"`
	Free      []usage.FreeCards `json:"free,omitempty"`
	// UnpricedModels are in no cost, because --price does not name them.
	UnpricedModels []string `json:"unpricedModels,omitempty"`
	// StalePods are deleted, and the exporter still names them.
	StalePods  []string          `json:"stalePods,omitempty"`
	Gaps       []usage.Span      `json:"gaps"`
	IdlePods   []usage.IdlePod   `json:"idlePods"`
	Savings    []usage.Saving    `json:"savings"`
	RightSizes []usage.RightSize `json:"rightSizes"`
	// UnreadServers are the LLM workloads whose load could not be read.
	UnreadServers []UnreadServer `json:"unreadServers,omitempty"`

	// namespace is empty for all.
	namespace string
	prices    string
}

// Row is one group's hours and money.
type Row struct {
	usage.Row
	IdleHours float64 `json:"idleHours"`
	// IdlePercent is of the hours that have data. It is missing if none has.
	IdlePercent *float64 `json:"idlePercent,omitempty"`
}

func newReport(s *usage.Summary, by usage.Grouping, whole usage.Request) *Report {
	rows, total := s.Rows(by)
	r := &Report{
		Span:           s.Span,
		StepSeconds:    whole.Step.Seconds(),
		By:             by,
		Rows:           []Row{},
		Total:          newRow(total),
		FreeHours:      s.FreeHours,
		Gaps:           append([]usage.Span{}, s.Gaps...),
		IdlePods:       s.IdlePods(),
		Savings:        s.Savings(),
		RightSizes:     s.RightSizes(),
		Free:           s.Free(),
		UnpricedModels: s.Unpriced(),
		StalePods:      s.StalePods(),
		namespace:      whole.Namespace,
		prices:         s.Prices.String(),
	}
	for _, free := range r.Free {
		r.FreeCost = usage.AddCosts(r.FreeCost, free.Cost)
	}
	for _, row := range rows {
		r.Rows = append(r.Rows, newRow(*row))
	}
	return r
}

func newRow(counted usage.Row) Row {
	row := Row{Row: counted, IdleHours: counted.Idle()}
	if measured := row.Held - row.NoData; measured > row.Held/1000 {
		row.IdlePercent = new(100 * row.IdleHours / measured)
	}
	return row
}

func (r *Report) unpricedFreeHours() (hours float64) {
	for _, cards := range r.Free {
		if cards.Cost == nil {
			hours += cards.Hours
		}
	}
	return hours
}

// names returns the cells that say what a row is about.
func (r *Report) names(g usage.Group) []string {
	switch r.By {
	case usage.ByNamespace:
		return []string{g.Namespace}
	case usage.ByNode:
		return []string{g.Node}
	case usage.ByWorkload:
		return []string{g.Namespace, g.Workload}
	default:
		return []string{g.Label}
	}
}

func (r *Report) headings() []string {
	key, _ := r.By.Label()
	return r.names(usage.Group{Namespace: "namespace", Workload: "workload", Node: "node", Label: key})
}

func (r *Report) csvRows() [][]string {
	number := func(value *float64) string {
		if value == nil {
			return ""
		}
		return show.Number(*value, 6)
	}
	rows := [][]string{append(r.headings(), "held_hours", "used_hours", "idle_hours", "no_data_hours", "idle_percent", "cost", "idle_cost", "llm_server", "unpriced_hours")}
	for _, row := range r.Rows {
		cells := r.names(row.Group)
		for _, value := range []*float64{&row.Held, &row.Used, &row.IdleHours, &row.NoData, row.IdlePercent, row.Cost, row.IdleCost} {
			cells = append(cells, number(value))
		}
		rows = append(rows, append(cells, strconv.FormatBool(row.LLMServer), number(&row.UnpricedHours)))
	}
	return rows
}
