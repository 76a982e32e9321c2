package usage

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Funcs(pageFuncs).Parse(pageSource))

var pageFuncs = template.FuncMap{"text": show.Text, "money": money, "partCost": partCost, "model": modelName, "splitAtFlags": splitAtFlags}

// splitAtFlags gives the pieces between which a command may wrap. Left alone, a browser wraps after a flag's dashes.
func splitAtFlags(command string) []string {
	pieces := strings.Split(command, " --")
	for i := 1; i < len(pieces); i++ {
		pieces[i] = "--" + pieces[i]
	}
	return pieces
}

// page is what the template shows.
type page struct {
	*Report
	Subtitle string
	Figures  []figure
	Heading  string
	Lines    []pageRow
	Sizes    []sizeLine
	Target   int
	Notes    show.Findings
}

type figure struct{ Value, Label string }

// pageRow has the widths of its bar's parts, in percent of the longest bar.
type pageRow struct {
	Row
	Name                              string
	UsedWidth, IdleWidth, NoDataWidth float64
}

// Hours is for the template.
func (p page) Hours(value float64) string { return p.hours(value) }

// Percent is for the template.
func (page) Percent(value *float64) string { return show.Amount(value, gpu.Percent) }

func (r *Report) writePage(path string) error {
	p := page{
		Report:   r,
		Subtitle: r.subtitle(),
		Figures:  r.figures(),
		Heading:  strings.Join(r.headings(), " / "),
		Lines:    r.pageRows(),
		Sizes:    r.sizeLines(),
		Target:   hpa.UsualTarget,
		Notes:    slices.Concat(r.warnings(), r.notes(), r.idleFindings(), r.savingFindings()),
	}
	var text bytes.Buffer
	if err := pageTemplate.Execute(&text, p); err != nil {
		return err
	}
	if err := os.WriteFile(path, text.Bytes(), 0o644); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}

func (r *Report) subtitle() string {
	const layout = "2 Jan 2006 15:04 MST"
	scope := "All namespaces"
	if r.namespace != "" {
		scope = "Namespace " + r.namespace
	}
	subtitle := fmt.Sprintf("%s, from %s to %s.", scope, r.From.Local().Format(layout), r.To.Local().Format(layout))
	if r.prices != "" {
		subtitle += " Price of a GPU-hour: " + strings.ReplaceAll(r.prices, ",", ", ") + "."
	}
	return subtitle
}

// figure is in money if there are prices, and otherwise in hours.
func (r *Report) figure(hours, unpriced float64, cost *float64, label string) figure {
	if cost == nil {
		return figure{r.hours(hours), "GPU-hours " + label}
	}
	if unpriced > 0 {
		return figure{partCost(cost, unpriced), fmt.Sprintf("for %s of the %s GPU-hours %s; the rest have no price", r.hours(hours-unpriced), r.hours(hours), label)}
	}
	return figure{money(cost), fmt.Sprintf("for %s GPU-hours %s", r.hours(hours), label)}
}

func (r *Report) figures() []figure {
	figures := []figure{
		r.figure(r.Total.Held, r.Total.UnpricedHours, r.Total.Cost, "that pods held"),
		r.figure(r.Total.IdleHours, r.Total.UnpricedIdleHours, r.Total.IdleCost, "that were held and idle"),
	}
	if r.FreeHours > 0 {
		figures = append(figures, r.figure(r.FreeHours, r.unpricedFreeHours(), r.FreeCost, "that no pod held"))
	}
	if saving, exists := r.savingFigure(); exists {
		figures = append(figures, saving)
	}
	return figures
}

func (r *Report) pageRows() (rows []pageRow) {
	longest := 0.0
	for _, row := range r.Rows {
		longest = max(longest, row.Held)
	}
	width := func(hours float64) float64 { return 100 * hours / max(longest, math.SmallestNonzeroFloat64) }
	for _, row := range r.Rows {
		name := strings.Join(r.names(row.Group), " / ")
		rows = append(rows, pageRow{Row: row, Name: name, UsedWidth: width(row.Used), IdleWidth: width(row.IdleHours), NoDataWidth: width(row.NoData)})
	}
	return rows
}
