package usage

import (
	"strconv"
	"time"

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
	FreeHours float64         `json:"freeHours,omitempty"`
	Gaps      []usage.Span    `json:"gaps"`
	IdlePods  []usage.IdlePod `json:"idlePods"`
	Savings   []usage.Saving  `json:"savings"`
}

// Row is one group's hours and money.
type Row struct {
	usage.Row
	IdleHours float64 `json:"idleHours"`
	// IdlePercent is of the hours that have data. It is missing if none has.
	IdlePercent *float64 `json:"idlePercent,omitempty"`
	Cost        *float64 `json:"cost,omitempty"`
	IdleCost    *float64 `json:"idleCost,omitempty"`
}

func newReport(s *usage.Summary, by usage.Grouping, price float64, step time.Duration) *Report {
	rows, total := s.Rows(by)
	r := &Report{
		Span:        s.Span,
		StepSeconds: step.Seconds(),
		By:          by,
		Rows:        []Row{},
		Total:       newRow(total, price),
		FreeHours:   s.FreeHours,
		Gaps:        append([]usage.Span{}, s.Gaps...),
		IdlePods:    s.IdlePods(),
		Savings:     s.Savings(),
	}
	for _, row := range rows {
		r.Rows = append(r.Rows, newRow(*row, price))
	}
	return r
}

func newRow(counted usage.Row, price float64) Row {
	row := Row{Row: counted, IdleHours: counted.Idle()}
	if measured := row.Held - row.NoData; measured > row.Held/1000 {
		row.IdlePercent = new(100 * row.IdleHours / measured)
	}
	if price > 0 {
		row.Cost, row.IdleCost = new(price*row.Held), new(price*row.IdleHours)
	}
	return row
}

// names returns the cells that say what a row is about.
func (r *Report) names(g usage.Group) []string {
	switch r.By {
	case usage.ByNamespace:
		return []string{g.Namespace}
	case usage.ByNode:
		return []string{g.Node}
	default:
		return []string{g.Namespace, g.Workload}
	}
}

var headings = usage.Group{Namespace: "namespace", Workload: "workload", Node: "node"}

func (r *Report) csvRows() [][]string {
	number := func(value *float64) string {
		if value == nil {
			return ""
		}
		return show.Number(*value, 6)
	}
	rows := [][]string{append(r.names(headings), "held_hours", "used_hours", "idle_hours", "no_data_hours", "idle_percent", "cost", "idle_cost", "llm_server")}
	for _, row := range r.Rows {
		cells := r.names(row.Group)
		for _, value := range []*float64{&row.Held, &row.Used, &row.IdleHours, &row.NoData, row.IdlePercent, row.Cost, row.IdleCost} {
			cells = append(cells, number(value))
		}
		rows = append(rows, append(cells, strconv.FormatBool(row.LLMServer)))
	}
	return rows
}
