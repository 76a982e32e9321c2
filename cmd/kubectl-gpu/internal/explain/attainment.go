package explain

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/history"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func (m *Metric) describeAttainment() []string {
	var lines []string
	for _, a := range m.Attainment {
		if a.Source == "" {
			continue
		}
		title := fmt.Sprintf("Within %s=%s in the last %s: ", a.Option, seconds(a.Seconds), model.Duration(a.Window.Duration))
		if a.Share == nil {
			lines = append(lines, title+"no request was timed.")
			continue
		}
		lines = append(lines, title+describeShare(a.Option, a.Share), "  "+describeSources(a.Option, a.Source)+" "+describeShed(a))
		if isRange(a.Share) {
			lines = append(lines, "  "+describeBucket(a))
		}
		if served := len(m.servedPods()); a.Source == report.AtPods && a.Pods < served {
			lines = append(lines, fmt.Sprintf("  Only %d of the %d pods have that histogram.", a.Pods, served))
		}
	}
	return lines
}

func describePastGoal(g history.Goal) []string {
	if g.Share == nil {
		return []string{"Within " + g.Goal + ": no request was timed."}
	}
	option, _, _ := strings.Cut(g.Goal, "=")
	lines := []string{"Within " + g.Goal + ": " + describeShare(option, g.Share), "  " + describeSources(option, g.Sources...)}
	if g.Share.Shed > 0 {
		lines[1] += " " + describeShedShare(g.Share)
	}
	if isRange(g.Share) {
		lines = append(lines, "  The goal lies inside a bucket of the histogram, so the share is a range. The chart counts that bucket as missed.")
	}
	return lines
}

func describeShare(option string, share *report.Share) string {
	if option == "tpot" { // most servers time each token, and some each request's mean
		return describeRange(share) + " of the token times."
	}
	return describeRange(share) + " of the requests."
}

// describeRange rounds down, so that a goal that is just missed never reads as met.
func describeRange(share *report.Share) string {
	if isRange(share) {
		return "between " + percentDown(share.AtLeast) + " and " + percentDown(share.AtMost)
	}
	return percentDown(share.AtLeast)
}

func percentDown(percent float64) string {
	const noise = 1e-9
	return show.Number(math.Floor(10*percent+noise)/10, 1) + "%"
}

func isRange(share *report.Share) bool {
	return percentDown(share.AtLeast) != percentDown(share.AtMost)
}

func describeSources(option string, sources ...string) string {
	switch {
	case len(sources) > 1:
		return "Measured at times by the gateway, and at times by the pods."
	case slices.Contains(sources, report.AtGateway):
		return "Measured by the gateway, for the whole pool, with the wait there."
	case option == "ttft":
		return "Measured by the pods, without any wait in front of them."
	default:
		return "Measured by the pods."
	}
}

func describeShed(a report.Attainment) string {
	if !a.CountsShed {
		return "Requests that never reached them are not counted."
	}
	return describeShedShare(a.Share)
}

func describeShedShare(share *report.Share) string {
	return "The gateway shed " + show.Number(share.Shed, 1) + "% of the requests, which count as missed."
}

func describeBucket(a report.Attainment) string {
	if a.BoundAbove == 0 {
		return "The histogram's last bound is " + seconds(a.BoundBelow) + ", so it cannot tell more."
	}
	return fmt.Sprintf("The histogram has no bound between %s and %s, so it cannot tell more.", seconds(a.BoundBelow), seconds(a.BoundAbove))
}
