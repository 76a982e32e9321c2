package usage

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/usage"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// listed is how many gaps, idle pods and savings the table's notes name. JSON and YAML have them all.
const listed = 10

func (r *Report) print(w io.Writer, format *show.Format) {
	if format.NoHeaders {
		show.Table(w, "", r.tableRows()[1:1+len(r.Rows)])
		return
	}
	if len(r.Rows) == 0 {
		fmt.Fprintf(w, "No pod is known to have held a GPU %s. Check -n or -A, and then run kubectl gpu doctor.\n\n", show.Span(r.From, r.To))
	} else {
		fmt.Fprintf(w, "GPU-hours %s, from one look every %s.\n\n", show.Span(r.From, r.To), r.step())
		show.Table(w, "", r.tableRows())
		fmt.Fprintln(w)
	}
	slices.Concat(r.warnings(), r.sizeFindings(), r.notes(), r.freeFindings(), r.idleFindings(), r.savingFindings()).Print(w)
}

// hours has enough decimals for the total to have three digits.
func (r *Report) hours(value float64) string {
	decimals := 2 - int(math.Floor(math.Log10(max(r.Total.Held, 0.001))))
	return strconv.FormatFloat(value, 'f', max(1, decimals), 64)
}

func money(amount *float64) string {
	if amount == nil {
		return "-"
	}
	return fmt.Sprintf("%.2f", *amount)
}

// partCost marks a cost that leaves out hours with no price.
func partCost(cost *float64, unpricedHours float64) string {
	if cost != nil && unpricedHours > 0 {
		return money(cost) + "+"
	}
	return money(cost)
}

func (r *Report) tableRows() [][]string {
	header := append(r.headings(), "held", "used", "idle", "idle-share", "no-data")
	if r.Total.Cost != nil {
		header = append(header, "cost", "idle-cost")
	}
	rows := [][]string{strings.Fields(strings.ToUpper(strings.Join(header, " ")))}
	total := r.Total
	total.Group = usage.Group{Namespace: "TOTAL", Node: "TOTAL", Label: "TOTAL"}
	for _, row := range append(slices.Clip(r.Rows), total) {
		used := r.hours(row.Used)
		if row.UsedIsBound {
			used += "*"
		}
		cells := append(r.names(row.Group), r.hours(row.Held), used, r.hours(row.IdleHours), show.Amount(row.IdlePercent, gpu.Percent), r.hours(row.NoData))
		if r.Total.Cost != nil {
			cells = append(cells, partCost(row.Cost, row.UnpricedHours), partCost(row.IdleCost, row.UnpricedIdleHours))
		}
		rows = append(rows, cells)
	}
	return rows
}

// firstFew notes how many of a list are left out.
func firstFew[Item any](findings *show.Findings, items []Item, noun string, add func(Item)) {
	for _, item := range items[:min(len(items), listed)] {
		add(item)
	}
	if more := len(items) - listed; more > 0 {
		findings.Add(show.Note, "More", fmt.Sprintf("-o yaml lists %s.", show.Count(more, "more "+noun)), "")
	}
}

// warnings say what the figures leave out.
func (r *Report) warnings() (findings show.Findings) {
	firstFew(&findings, r.Gaps, "gap", func(gap usage.Span) {
		findings.Add(show.Warning, "Gap", "Prometheus has no GPU data "+show.Span(gap.From, gap.To)+". That time counts as neither used nor idle.", "")
	})
	for _, model := range r.UnpricedModels {
		findings.Add(show.Warning, "NoPrice", "The costs leave out "+modelName(model)+", which has no price. A cost with a + lacks some of its hours.", "add it to --price, or add a bare number for all other models")
	}
	firstFew(&findings, r.UnreadServers, "unread server", func(s UnreadServer) {
		findings.Add(show.Warning, "LoadNotRead", fmt.Sprintf("The load of the LLM server %s/%s was not read: %s.", s.Namespace, s.Workload, s.Cause), "")
	})
	if len(r.StalePods) > 0 {
		message := "The exporter still names deleted pods: " + show.Some(r.StalePods) + ". The time since their last work is not counted."
		findings.Add(show.Warning, "StalePod", message, "if that lasts, restart the exporter")
	}
	if key, isLabel := r.By.Label(); isLabel && len(r.Rows) == 1 && r.Rows[0].Label == usage.NoLabel {
		findings.Add(show.Warning, "NoLabel", "No pod or namespace is known to have the label "+key+".", "check the key; for pods that are gone, add it to --metric-labels-allowlist of kube-state-metrics")
	}
	return findings
}

func modelName(model string) string { return cmp.Or(model, "an unnamed GPU model") }

func (r *Report) step() time.Duration { return time.Duration(r.StepSeconds) * time.Second }

// hasFewLooks reports whether the gaps leave so little that one look is over 5% of it.
func (r *Report) hasFewLooks() bool {
	covered := r.To.Sub(r.From)
	for _, gap := range r.Gaps {
		covered -= gap.To.Sub(gap.From)
	}
	return len(r.Gaps) > 0 && covered > 0 && covered < 20*r.step()
}

func (r *Report) notes() (findings show.Findings) {
	if r.hasFewLooks() {
		findings.Add(show.Warning, "FewLooks", "Only a few looks have data, so these hours are rough.", "choose a shorter --since")
	}
	if r.Total.UsedIsBound {
		findings.Add(show.Note, hpa.PinnedUtilization, "* The load of this LLM server is not known exactly, so this is the most that it used. Its real use may be far lower.",
			"see its load with kubectl gpu replay deployment/NAME --prometheus-url=URL")
	}
	return findings
}

func (r *Report) freeFindings() (findings show.Findings) {
	free := r.hours(r.FreeHours)
	if free == r.hours(0) {
		return nil
	}
	message := "Another " + free + " GPU-hours were free, with no pod on them."
	if r.FreeCost != nil {
		message += " They cost " + partCost(r.FreeCost, r.unpricedFreeHours()) + "."
	}
	var places []string
	for _, cards := range r.Free {
		places = append(places, fmt.Sprintf("%s (%s)", cards.Node, r.hours(cards.Hours)))
	}
	if places != nil {
		message += " They were on " + show.Some(places) + "."
	}
	findings.Add(show.Note, "Free", message, "")
	return findings
}

func (r *Report) idleFindings() (findings show.Findings) {
	firstFew(&findings, r.IdlePods, "idle pod", func(pod usage.IdlePod) {
		gpus := show.Number(pod.GPUs, 2) + " GPUs"
		if pod.GPUs == 1 {
			gpus = "a GPU"
		}
		message := "The pod %s/%s holds %s, and has been idle since %s or earlier."
		if pod.MayHaveEnded {
			message = "The exporter names the pod %s/%s on %s, idle since %s or earlier. The cluster was not read, so it is unknown whether the pod still runs. Its hours are counted."
		}
		findings.Add(show.Warning, "IdlePod", fmt.Sprintf(message, pod.Namespace, pod.Name, gpus, show.Time(pod.Since)), "")
	})
	return findings
}

func (r *Report) savingFindings() (findings show.Findings) {
	firstFew(&findings, r.Savings, "saving", func(s usage.Saving) {
		name := s.Namespace + "/" + s.Workload
		if s.FittingMinimum > 0 {
			const message = "%s keeps at least %d pods. For a quarter of the time or more, %d would have carried its load."
			findings.Add(show.Note, "SmallerMinimum", fmt.Sprintf(message, name, s.Minimum, s.FittingMinimum), "")
		}
		if s.Slice != "" {
			const message = "%s may fit a %s MIG slice. It stayed within %d%% of a card for 95%% of the time, and used at most %s."
			findings.Add(show.Note, "FitsSlice", fmt.Sprintf(message, name, s.Slice, s.PeakPercent, show.Amount(&s.PeakMemory, gpu.Bytes)), "")
		}
	})
	return findings
}
