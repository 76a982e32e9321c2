package usage

import (
	"slices"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/podnames"
)

func (p *Pod) lastStay() Stay { return p.Stays[len(p.Stays)-1] }

// stillHolds reports whether a pod exists, has not moved, and was not seen to leave its cards.
func (s *Summary) stillHolds(p *Pod) bool {
	stay := p.lastStay()
	if s.LacksCluster {
		return stay.To.Equal(s.To)
	}
	hasMoved := s.lastSeen[p.ref()].After(stay.To)
	return p.Runs && !hasMoved && (stay.To.Equal(s.To) || stay.ThenSilent)
}

// hoursOf corrects a pod's hours by what only the whole time shows.
func (s *Summary) hoursOf(p *Pod) Hours {
	hours := p.Hours
	silent := s.silentHours(p)
	hours.add(Hours{Held: silent, NoData: silent})
	hours.Held -= s.staleHours(p)
	return hours
}

// silentHours are those in which some or all of a pod's cards had no series. A pod keeps its cards for life, so it held them then too.
func (s *Summary) silentHours(p *Pod) (hours float64) {
	for i, gpus := range p.trueGPUs() {
		stay := p.Stays[i]
		hours += (gpus - stay.GPUs) * stay.hours()
		isLast := i == len(p.Stays)-1
		switch {
		case !isLast && stay.ThenSilent:
			hours += gpus * p.Stays[i+1].From.Sub(stay.To).Hours()
		case isLast && s.stillHolds(p):
			hours += gpus * s.To.Sub(stay.To).Hours()
		}
	}
	return hours
}

// trueGPUs returns the GPUs of each stay, with those that were silent in it.
func (p *Pod) trueGPUs() []float64 {
	isOnePod := podnames.IsRandom(p.Name)
	devices := 0
	if isOnePod {
		devices = slices.MaxFunc(p.Stays, func(a, b Stay) int { return a.Reporting - b.Reporting }).Reporting
	}
	gpus := make([]float64, len(p.Stays))
	for i, stay := range p.Stays {
		mayBeNewPod := !isOnePod && i > 0 && !p.Stays[i-1].ThenSilent && p.Stays[i-1].Reporting != stay.Reporting
		if mayBeNewPod {
			devices = 0
		}
		devices = max(devices, stay.Reporting, stay.Asked)
		gpus[i] = stay.GPUs
		if stay.Reporting > 0 { // an old adapter does not say
			gpus[i] *= float64(devices) / float64(stay.Reporting)
		}
	}
	return gpus
}

// staleHours are those of a deleted pod that the exporter still names. Nothing says when it ended, so its last work is taken for its end.
func (s *Summary) staleHours(p *Pod) (hours float64) {
	if !p.IsDeleted || !p.lastStay().To.Equal(s.To) {
		return 0
	}
	ended := p.idleSince()
	for _, stay := range p.Stays {
		hours += stay.GPUs * max(0, min(stay.hours(), stay.To.Sub(ended).Hours()))
	}
	return min(hours, p.Idle())
}

// StalePods names the deleted pods whose last hours are not counted, because the exporter still names them.
func (s *Summary) StalePods() (names []string) {
	for _, pod := range s.pods {
		if s.staleHours(pod) > 0 {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (s Span) hours() float64 { return s.To.Sub(s.From).Hours() }
