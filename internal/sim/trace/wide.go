package trace

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// wide is a Grafana panel's export: one column of times, and one column for each series.
type wide struct {
	body
	legends []string
	timeAt  int
}

// wideHeader returns nil unless a row has a time heading, and names of series beside it.
func wideHeader(cells []string, below body) *wide {
	cells = trimmed(cells)
	timeAt := slices.IndexFunc(cells, isTimeHeading)
	if below.separator == ' ' || len(cells) < 2 || timeAt < 0 {
		return nil
	}
	return &wide{below, slices.Clone(cells), timeAt}
}

var (
	podInLegend       = regexp.MustCompile(`\b(?:exported_)?pod(?:_name)?\s*=\s*"?([^",}\s]+)`)
	namespaceInLegend = regexp.MustCompile(`\b(?:exported_)?namespace\s*=\s*"?([^",}\s]+)`)
	// A pod's name nearly always has a hyphen. Without one, only a percent sign shows that a column is a utilization.
	likePod = regexp.MustCompile(`\w-\w`)
	// oneWord and likeDevice tell a pod's name from "Tesla V100-SXM2" and "gpu-0".
	oneWord    = regexp.MustCompile(`^[\w./:-]+$`)
	likeDevice = regexp.MustCompile(`(?i)^(gpu|nvidia|card|cuda|device|mig)-(\d+|[a-z]\d+\w*)$`)
	noteNames  = []string{"", "note", "notes", "comment", "comments", "remark", "remarks", "annotation", "description", "id", "index", "row"}
	totalNames = []string{"total", "sum", "avg", "average", "mean", "max", "min"}
	noReading  = []string{"", "null", "undefined", "nan", "-"}
)

// podOf takes the name from a legend such as {exported_pod="web-0", pod="exporter"}, or else the whole legend.
func podOf(legend string) string {
	pod := labelIn(legend, podInLegend)
	if pod == "" {
		return legend
	}
	return path.Join(labelIn(legend, namespaceInLegend), pod)
}

// labelIn prefers the exported form of a label, which is the workload's.
func labelIn(legend string, label *regexp.Regexp) (value string) {
	for i, found := range label.FindAllStringSubmatch(legend, -1) {
		if i == 0 || strings.HasPrefix(found[0], "exported_") {
			value = found[1]
		}
	}
	return value
}

// series is a column beside the time.
type series struct {
	legend, pod string
	// likePod and likeNotes say what the legend suggests.
	likePod, likeNotes bool
	// A column is notes if it has words and no readings.
	words       place
	hasReadings bool
}

// namesAPod is true for a legend that cannot belong to two pods.
func namesAPod(legend string) bool {
	return podInLegend.MatchString(legend) || likePod.MatchString(legend) && oneWord.MatchString(legend) && !likeDevice.MatchString(legend)
}

// series gives columns with one name to one pod only if that is a pod's name. Every node has a "GPU 0".
func (w *wide) series() (all []series, shared string, err error) {
	seen := map[string]bool{}
	for i, legend := range w.legends {
		pod := podOf(legend)
		name := strings.ToLower(pod)
		if slices.Contains(totalNames, name) || i != w.timeAt && isTimeHeading(legend) {
			return nil, "", fmt.Errorf("line %d: the column %.40q is not a pod: export one time column and one column for each pod", w.headerLine, legend)
		}
		s := series{legend: legend, pod: name, likePod: likePod.MatchString(pod), likeNotes: slices.Contains(noteNames, name)}
		if seen[name] && !namesAPod(legend) {
			s.pod = fmt.Sprintf("%s (column %d)", name, i+1)
			shared = cmp.Or(shared, legend)
		}
		seen[name] = true
		all = append(all, s)
	}
	return all, shared, nil
}

// read gives each reading a row of its own. An empty cell is a pod that did not exist.
func (w *wide) read() (*Trace, error) {
	columns, shared, err := w.series()
	if err != nil {
		return nil, err
	}
	t := &table{separator: w.separator, firstLine: w.headerLine, columns: []role{timeRole, podRole, utilizationRole}}
	t.labelsGPUs = slices.ContainsFunc(w.legends, podInLegend.MatchString)
	t.rows = func(visit func(*row) error) error {
		if shared != "" {
			t.warnings.add("several columns are named %.40q, which is not a pod's name, so each counts as a pod: if a pod has several GPUs, use {{pod}} as the legend", shared)
		}
		if err := w.eachReading(columns, &t.warnings, visit); err != nil {
			return err
		}
		return checkNotes(columns, &t.warnings)
	}
	return t.trace()
}

func (w *wide) eachReading(columns []series, warn *warnings, visit func(*row) error) error {
	var current row
	return w.eachRow(warn, func(cells []string, line int) error {
		switch {
		case len(cells) > len(columns):
			return tooManyCells(line, len(cells), len(columns), w.separator)
		case len(cells) <= w.timeAt:
			return fmt.Errorf("line %d: the row has no time: fill it in, or remove the row", line)
		case isTimeHeading(cells[w.timeAt]):
			return w.checkSameLegends(cells, line)
		}
		current.line, current.cells[timeRole] = line, cells[w.timeAt]
		for i, cell := range cells {
			s := &columns[i]
			if i == w.timeAt || !s.noteCell(place{line, cell}) {
				continue
			}
			if !s.likePod && !strings.Contains(cell, "%") {
				return fmt.Errorf("line %d: %.40q under %.40q could be anything: write a pod's utilization with %%, or name the column load if it counts busy pods", line, cell, s.legend)
			}
			current.cells[podRole], current.cells[utilizationRole] = s.pod, cell
			if err := visit(&current); err != nil {
				return err
			}
		}
		return nil
	})
}

// noteCell records what kind of cell the column holds, and reports whether it is a reading.
func (s *series) noteCell(at place) bool {
	first, _ := utf8.DecodeRuneInString(at.cell)
	switch {
	case !unicode.IsDigit(first) && slices.Contains(noReading, strings.ToLower(at.cell)):
		return false
	case unicode.IsLetter(first), s.likeNotes && !strings.HasSuffix(at.cell, "%"):
		s.words = cmp.Or(s.words, at)
		return false
	}
	s.hasReadings = true
	return true
}

// checkNotes refuses words among readings, and names a column that has only words.
func checkNotes(columns []series, warn *warnings) error {
	for _, s := range columns {
		switch {
		case s.words.line > 0 && s.hasReadings:
			return notANumber(s.words)
		case s.words.line > 0 && !s.likeNotes:
			warn.add("the column %.40q holds no numbers, and is left out", s.legend)
		}
	}
	return nil
}

func (w *wide) checkSameLegends(cells []string, line int) error {
	isSame := func(a, b string) bool { return a == b || isTimeHeading(a) && isTimeHeading(b) }
	if !slices.EqualFunc(cells, w.legends, isSame) {
		return fmt.Errorf("line %d: a second header has other columns: export the whole time as one file", line)
	}
	return nil
}
