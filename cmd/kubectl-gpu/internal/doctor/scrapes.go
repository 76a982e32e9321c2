package doctor

import (
	"fmt"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// checkScrapes names each job that is too slow, or that has dropped the labels.
func checkScrapes(findings *show.Findings, adapter report.Adapter) {
	hasLabelledJob := map[string]bool{}
	for _, scrape := range adapter.Scrapes {
		hasLabelledJob[scrape.Name] = hasLabelledJob[scrape.Name] || !scrape.LacksLabels
	}
	for _, scrape := range adapter.Scrapes {
		if scrape.LacksLabels {
			severity := show.Problem
			if hasLabelledJob[scrape.Name] {
				severity = show.Note // another job may collect the same with its labels
			}
			findings.Add(severity, "LabelsDropped",
				fmt.Sprintf("The series of the job %q name no pod, so no workload gets a value from them.", scrape.Job),
				"remove its labelkeep or labeldrop rule, or have it add namespace and pod; see deploy/examples/monitoring")
			continue
		}
		if interval := scrape.Interval.Duration; 2*interval > adapter.MaxSampleAge.Duration {
			findings.Add(show.Problem, "SlowScrape",
				fmt.Sprintf("The job %q is scraped every %s, so its values come and go with a sample age limit of %s.", scrape.Job, interval.Round(time.Second), adapter.MaxSampleAge.Duration),
				fmt.Sprintf("scrape more often, or set maxSampleAge to %s", 4*interval.Round(time.Second)))
		}
	}
}
