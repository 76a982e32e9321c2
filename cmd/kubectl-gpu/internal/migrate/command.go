// Package migrate is "kubectl gpu migrate". It only reads.
package migrate

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
)

// Plan is the command's result, and its JSON.
type Plan struct {
	// Source says where the rules were read.
	Source   string        `json:"source"`
	Metrics  []*Metric     `json:"metrics"`
	Values   Values        `json:"values"`
	Findings show.Findings `json:"findings"`
}

// planner holds what one run knows.
type planner struct {
	*Plan
	ctx   context.Context
	env   *env.Env
	slots slots
	other otherAdapter
	rules *promrules.File
	// replace asks for the values at the end of the move.
	replace    bool
	sawAllHPAs bool
}

// Command returns the subcommand.
func Command(e *env.Env) *cobra.Command {
	command := &cobra.Command{
		Use:   "migrate",
		Short: "Plan the move from prometheus-adapter, and compare the two while both run",
		Long: "Plan the move from prometheus-adapter, and compare the two while both run. It changes nothing.\n\n" +
			"It reads the rules of the running adapter, and looks at the HPAs of all namespaces unless you give -n.",
		Example: "  kubectl gpu migrate\n  kubectl gpu migrate -o values > values.yaml\n  kubectl gpu migrate --replace -o values > values.yaml\n  kubectl gpu migrate -f rules.yaml",
		Args:    cobra.NoArgs,
	}
	file := command.Flags().StringP("filename", "f", "", "Rules file to read, in place of the running adapter's. - reads standard input.")
	replace := command.Flags().Bool("replace", false, "Print the values that replace the other adapter in one commit, and not those that run beside it.")
	format := show.AddFormat(command, "values")
	command.RunE = func(command *cobra.Command, _ []string) error {
		p := &planner{Plan: &Plan{Metrics: []*Metric{}}, ctx: command.Context(), env: e, replace: *replace}
		if err := p.run(*file); err != nil {
			return err
		}
		switch {
		case format.String() == "values":
			p.Findings.Print(e.ErrOut)
			return show.Encode(e.Out, format, p.Values)
		case format.Structured():
			return cmp.Or(show.Encode(e.Out, format, p.Plan), p.Findings.Err())
		default:
			return cmp.Or(p.print(e.Out, format), p.Findings.Err())
		}
	}
	return command
}

func (p *planner) run(file string) (err error) {
	hasCluster := p.env.HasCluster()
	if hasCluster || file == "" {
		if p.slots, err = readSlots(p.ctx, p.env); err != nil {
			return err
		}
	}
	if file == "" {
		p.other, err = readRunning(p.ctx, p.env, p.slots)
	} else {
		p.other, err = readFile(file, p.env.In)
	}
	if err != nil {
		return err
	}
	p.Source = p.other.source
	if p.rules, err = promrules.Parse(p.Source, p.other.rules); err != nil {
		return err
	}
	if hasCluster {
		if err := p.planHPAs(); err != nil {
			return err
		}
	}
	p.Values = p.chartValues()
	p.reportDefaults()
	p.reportDropped(p.Values.carryFlags(p.other.flags))
	p.checkInstallation()
	return nil
}

func (p *planner) print(w io.Writer, format *show.Format) error {
	fmt.Fprintf(w, "Read %s from %s.\n\n", show.Count(len(p.rules.All()), "rule"), show.Text(p.Source))
	if len(p.Metrics) > 0 {
		show.Table(w, "", p.rows())
		fmt.Fprintln(w)
	}
	for _, m := range p.Metrics {
		if m.Better == nil {
			continue
		}
		fmt.Fprintf(w, "After the move, a built-in metric can replace %s in hpa/%s. %s\n\n", show.Text(m.Name), show.Text(m.HPA), m.Better.Note)
		if err := show.Encode(w, format, m.Better.HPA); err != nil {
			return err
		}
		fmt.Fprintln(w)
	}
	fmt.Fprint(w, "These are the chart's values. To save them, add -o values.\n\n")
	err := show.Encode(w, format, p.Values)
	fmt.Fprintln(w)
	p.Findings.Print(w)
	return err
}

func (p *planner) rows() [][]string {
	rows := [][]string{{"NAMESPACE", "HPA", "METRIC", "WILL COME FROM"}}
	if p.slots.bothRun() {
		rows[0] = append(rows[0], "THEIRS", "OURS")
	}
	for _, m := range p.Metrics {
		row := []string{m.Namespace, m.HPA, m.Name, m.ServedBy}
		if p.slots.bothRun() {
			row = append(row, show.Amount(meanOf(m.Theirs), ""), show.Amount(meanOf(m.Ours), ""))
		}
		rows = append(rows, row)
	}
	return rows
}
