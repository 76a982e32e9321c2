package doctor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

func TestCheckScrapes(t *testing.T) {
	fast := report.Scrape{Name: "util", Job: "fast", Interval: metav1.Duration{Duration: 15 * time.Second}}
	slow := report.Scrape{Name: "util", Job: "slow", Interval: metav1.Duration{Duration: 5 * time.Minute}}
	bare := report.Scrape{Name: "util", Job: "bare", LacksLabels: true}
	for want, scrapes := range map[string][]report.Scrape{
		"[]":                                     {fast},
		`[{problem SlowScrape The job "slow" is`: {fast, slow},
		`[{problem LabelsDropped The series of the job "bare"`: {bare},
		"[{note LabelsDropped":                                 {bare, fast},
	} {
		var findings show.Findings
		checkScrapes(&findings, report.Adapter{Scrapes: scrapes, MaxSampleAge: metav1.Duration{Duration: 2 * time.Minute}})
		if got := fmt.Sprint(findings); !strings.HasPrefix(got, want) || len(findings) > 1 {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
