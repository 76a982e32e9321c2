package usage

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// IdlePod holds a GPU now, and has not used it for a while.
type IdlePod struct {
	PodKey
	GPUs float64 `json:"gpus"`
	// Since is its last busy instant, or else the first at which it was seen.
	Since time.Time `json:"since"`
	// MayHaveEnded is set if the cluster was not read. An exporter may go on naming a pod that is gone.
	MayHaveEnded bool `json:"mayHaveEnded,omitempty"`
}

// IdlePods lists those that have been idle for an hour. The longest idle come first.
func (s *Summary) IdlePods() []IdlePod {
	idle := []IdlePod{}
	for _, pod := range s.pods {
		stay := pod.lastStay()
		since := pod.idleSince()
		if s.stillHolds(pod) && stay.To.Sub(since) >= time.Hour {
			idle = append(idle, IdlePod{PodKey: pod.PodKey, GPUs: stay.GPUs, Since: since, MayHaveEnded: s.LacksCluster})
		}
	}
	slices.SortFunc(idle, func(a, b IdlePod) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name))
	})
	return idle
}

// idleSince does not reach back over a time without data.
func (p *Pod) idleSince() time.Time {
	first := len(p.Stays) - 1
	for first > 0 && p.Stays[first-1].To.Equal(p.Stays[first].From) {
		first--
	}
	if since := p.Stays[first].From; since.After(p.LastBusy) {
		return since
	}
	return p.LastBusy
}

// Saving is a way to give a workload less.
type Saving struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	// Minimum is its fewest pods now. FittingMinimum is set if fewer would have been enough for a quarter of the time.
	Minimum        int `json:"minimum,omitempty"`
	FittingMinimum int `json:"fittingMinimum,omitempty"`
	// Slice is a MIG profile that has room for its PeakPercent, which is a 95th percentile, and for its PeakMemory in bytes.
	Slice       string  `json:"slice,omitempty"`
	PeakPercent int     `json:"peakPercent,omitempty"`
	PeakMemory  float64 `json:"peakMemory,omitempty"`
}

// leastInstants is the fewest to judge a workload by.
const leastInstants = 20

// Savings leaves out LLM servers, because their utilization does not show their load. RightSizes has those.
func (s *Summary) Savings() []Saving {
	savings := []Saving{}
	rows, _ := s.Rows(ByWorkload)
	for _, row := range rows {
		w := s.workloads[gpu.Ref{Namespace: row.Namespace, Name: row.Workload}]
		if w == nil || row.LLMServer || count(w.InstantsByNeed) < leastInstants {
			continue
		}
		saving := Saving{Namespace: w.Namespace, Workload: w.Name}
		if need := max(1, quantile(w.InstantsByNeed, 0.25)); need < w.Minimum {
			saving.Minimum, saving.FittingMinimum = w.Minimum, need
		}
		peak := quantile(w.InstantsByPercent, 0.95)
		if slice := fittingSlice(w.Model, peak, w.PeakMemory); slice != "" {
			saving.Slice, saving.PeakPercent, saving.PeakMemory = slice, peak, w.PeakMemory
		}
		if saving.FittingMinimum > 0 || saving.Slice != "" {
			savings = append(savings, saving)
		}
	}
	return savings
}

func count(instants map[int]int) (total int) {
	for _, n := range instants {
		total += n
	}
	return total
}

func quantile(instants map[int]int, rank float64) (value int) {
	wanted, seen := rank*float64(count(instants)), 0
	for _, value = range slices.Sorted(maps.Keys(instants)) {
		seen += instants[value]
		if float64(seen) >= wanted {
			break
		}
	}
	return value
}

// migCards have seven units of compute. gigabytes is the memory of their profiles with one, two and three of those.
var migCards = []struct {
	model     *regexp.Regexp
	gigabytes [3]int
}{
	{regexp.MustCompile(`A100.*40GB`), [3]int{5, 10, 20}},
	{regexp.MustCompile(`[AH]100.*80GB|H100 PCIe`), [3]int{10, 20, 40}},
	{regexp.MustCompile(`\bH200`), [3]int{18, 35, 71}},
	{regexp.MustCompile(`\bB200`), [3]int{23, 45, 90}},
}

// fittingSlice returns the smallest profile with room for both peaks, or "". A slice has a little less memory than its name says.
func fittingSlice(model string, percent int, memory float64) string {
	for _, card := range migCards {
		if !card.model.MatchString(model) || memory == 0 {
			continue
		}
		for i, gigabytes := range card.gigabytes {
			units := i + 1
			if 7*percent <= 100*units && memory <= 0.9*float64(gigabytes)*1e9 {
				return fmt.Sprintf("%dg.%dgb", units, gigabytes)
			}
		}
	}
	return ""
}
