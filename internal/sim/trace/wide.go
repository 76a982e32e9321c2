package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Grafana panel exports one column of times, and one column for each series.

// wideHeader returns nil unless a row has a time heading first, and names of series after it.
func wideHeader(cells []string, separator rune) []string {
	for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	if separator == ' ' || len(cells) < 2 || !isTimeHeading(cells[0]) {
		return nil
	}
	return slices.Clone(cells)
}

var (
	podInLegend = regexp.MustCompile(`\b(?:exported_)?pod(?:_name)?\s*=\s*"?([^",}\s]+)`)
	// A pod's name nearly always has a hyphen. Without one, only a percent sign shows that a column is a utilization.
	likePod    = regexp.MustCompile(`\w-\w`)
	totalNames = []string{"total", "sum", "avg", "average", "mean", "max", "min"}
	noReading  = []string{"", "null", "undefined", "nan", "-"}
)

// podOf takes the name from a legend such as {exported_pod="web-0", pod="exporter"}, or else the whole legend.
func podOf(legend string) string {
	pod := strings.TrimSpace(legend)
	for i, found := range podInLegend.FindAllStringSubmatch(legend, -1) {
		if i == 0 || strings.HasPrefix(found[0], "exported_") {
			pod = found[1]
		}
	}
	return pod
}

// readWide gives each reading a row of its own. An empty cell is a pod that did not exist.
func readWide(legends []string, separator rune, text string, headerLine int) (*table, error) {
	pods := make([]string, len(legends))
	for i, legend := range legends {
		pods[i] = podOf(legend)
		if slices.Contains(totalNames, strings.ToLower(pods[i])) || i > 0 && isTimeHeading(legend) {
			return nil, fmt.Errorf("line %d: the column %.40q is not a pod: export one time column and one column for each pod", headerLine, legend)
		}
	}
	t := &table{separator: separator}
	err := eachRow(text, separator, headerLine, func(cells []string, line int) error {
		if isTimeHeading(cells[0]) {
			return checkSameLegends(cells, legends, line)
		}
		if len(cells) > len(legends) {
			return tooManyCells(line, len(cells), len(legends), separator)
		}
		for i := 1; i < len(cells); i++ {
			if slices.Contains(noReading, strings.ToLower(cells[i])) {
				continue
			}
			if !likePod.MatchString(pods[i]) && !strings.Contains(cells[i], "%") {
				return fmt.Errorf("line %d: %.40q under %.40q could be anything: write a pod's utilization with %%, or name the column load if it counts busy pods", line, cells[i], legends[i])
			}
			t.addReading(line, cells[0], pods[i], cells[i])
		}
		return nil
	})
	return t, cmp.Or(err, t.checkNotEmpty(headerLine))
}

func checkSameLegends(cells, legends []string, line int) error {
	if !slices.EqualFunc(cells[1:], legends[1:], func(a, b string) bool { return a == strings.TrimSpace(b) }) {
		return fmt.Errorf("line %d: a second header has other columns: export the whole time as one file", line)
	}
	return nil
}

func (t *table) addReading(line int, at, pod, percent string) {
	t.addRow(line, map[role]string{timeRole: at, podRole: pod, utilizationRole: percent})
}

func (t *table) addRow(line int, cells map[role]string) {
	t.lines = append(t.lines, line)
	for r, cell := range cells {
		t.columns[r] = append(t.columns[r], cell)
	}
}
