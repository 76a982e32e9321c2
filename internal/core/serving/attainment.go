package serving

import (
	"context"
	"math"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/gateway"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/offered"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/rollup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// GoalSignals returns the signals that Attainments reads. Buckets are many series, so a query with no goal needs none.
func (m *Moment) GoalSignals(subjects []lookup.Subject, q rollup.Query) []gpu.Signal {
	goals := q.LatencyGoals()
	if len(goals) == 0 {
		return nil
	}
	signals := m.gatewaySignals(subjects)
	hasGateway := slices.Contains(signals, gpu.GatewayShed)
	for _, goal := range goals {
		signals = append(signals, goal.Signal)
		if hasGateway && goal.IsForFirstToken() {
			signals = append(signals, gpu.GatewayFirstToken)
		}
	}
	return signals
}

// Attainments measures the subjects' requests together, against each of the query's goals. It is nil if their signals cannot be read.
func (m *Moment) Attainments(subjects []lookup.Subject, q rollup.Query) []rollup.Attainment {
	goals := q.LatencyGoals()
	if len(goals) == 0 || m.whyUnreadable(m.GoalSignals(subjects, q)) != nil {
		return nil
	}
	var pods []*cluster.Pod
	for i := range subjects {
		pods = append(pods, subjects[i].Pods...)
	}
	front := m.commonGateway(subjects)
	var all []rollup.Attainment
	for _, goal := range goals {
		all = append(all, m.aggregator.Attainment(pods, front, q, goal))
	}
	return all
}

// commonGateway is nil unless all the subjects are behind the same one.
func (m *Moment) commonGateway(subjects []lookup.Subject) *gateway.Front {
	fronts := m.frontsOf(subjects)
	if len(fronts) == 0 || slices.Contains(fronts, nil) {
		return nil
	}
	isOther := func(f *gateway.Front) bool { return f.Kind.Name != fronts[0].Kind.Name || f.Name != fronts[0].Name }
	if slices.ContainsFunc(fronts, isOther) {
		return nil
	}
	return fronts[0]
}

// frontsOf looks for a gateway once for each blueprint, and once for each set of pod labels. An entry is nil where there is none.
func (m *Moment) frontsOf(subjects []lookup.Subject) []*gateway.Front {
	var fronts []*gateway.Front
	find := func(pod *cluster.Pod, workload string) {
		fronts = append(fronts, m.aggregator.Offered.Gateways.Find(&m.aggregator.View, pod, workload))
	}
	seen := map[cluster.LabelSet]bool{}
	for i := range subjects {
		s := &subjects[i]
		if s.Blueprint != nil {
			find(s.Blueprint.Pod, s.Name)
			continue
		}
		for _, pod := range s.Pods {
			if !seen[pod.Labels] {
				seen[pod.Labels] = true
				find(pod, offered.NameOf(pod).Name)
			}
		}
	}
	return fronts
}

// reportAttainments asks for the buckets apart from the metric's own signals, so that a fault in them costs no value.
func (s *Server) reportAttainments(ctx context.Context, moment *Moment, subjects []lookup.Subject, q rollup.Query, turn sync.Locker) []report.Attainment {
	signals := moment.GoalSignals(subjects, q)
	if len(signals) == 0 {
		return nil
	}
	withBuckets := s.Now(ctx, s.Samples.Demand(ctx, signals...), moment.clusterCurrent)
	turn.Lock()
	defer turn.Unlock()
	var described []report.Attainment
	for _, a := range withBuckets.Attainments(subjects, q) {
		described = append(described, describeAttainment(a, q))
	}
	return described
}

func describeAttainment(a rollup.Attainment, q rollup.Query) report.Attainment {
	described := report.Attainment{
		Option: a.Option, Seconds: a.Limit.Seconds(), Window: metav1.Duration{Duration: q.Window},
		Source: SourceOf(a), Pods: a.Pods, CountsShed: a.CountsShed, Share: ShareOf(a.Outcomes), BoundBelow: a.Below,
	}
	if !math.IsInf(a.Above, 1) {
		described.BoundAbove = a.Above
	}
	if a.IsForFirstToken() {
		described.Percentile = 100 * q.Goal().Share
	}
	return described
}

// SourceOf says where an attainment was measured. It is empty if it was not.
func SourceOf(a rollup.Attainment) string {
	switch {
	case !a.IsMeasured():
		return ""
	case a.Pods > 0:
		return report.AtPods
	default:
		return report.AtGateway
	}
}

// ShareOf is nil if there was no request.
func ShareOf(outcomes rollup.Outcomes) *report.Share {
	if outcomes.All() <= 0 {
		return nil
	}
	atLeast, atMost, shed := outcomes.Percents()
	return &report.Share{AtLeast: atLeast, AtMost: atMost, Shed: shed}
}
