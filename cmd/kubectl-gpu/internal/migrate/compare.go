package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/hpa"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// compare reads a metric from both adapters. It returns the series that our rule reads, if that is known.
func (p *planner) compare(m *Metric, asked env.HPAMetric) (series string) {
	request := asked.RuleRequest()
	x, err := p.env.ExplainRule(p.ctx, request)
	if err != nil {
		p.Findings.Add(show.Problem, "NotChecked", fmt.Sprintf("%s was not compared: %v.", m, err), "run kubectl gpu doctor")
		return ""
	}
	ours := x.Metric
	m.Ours = ours.Values
	if ours.Rule != "" {
		m.ServedBy, _, _ = strings.Cut(ours.Rule, " ")
	}
	if request.IsExternal() {
		m.Ours = totalOf(slices.Collect(maps.Values(ours.Values)))
	}
	m.Theirs, err = p.readTheirs(request)

	switch differing := differences(m.Theirs, m.Ours); {
	case len(m.Theirs) == 0:
		p.Findings.Add(show.Warning, "NotChecked", fmt.Sprintf("The other adapter has no value for %s: %v.", m, cmp.Or(err, errNoItems)),
			"see kubectl describe hpa; that HPA does not work now")
	case ours.Problem != nil && len(m.Ours) == 0:
		p.Findings.Add(show.Problem, ours.Problem.Reason, fmt.Sprintf("This adapter has no value for %s: %s.", m, ours.Problem.Cause), ours.Problem.NextStep)
	case differing != nil:
		p.Findings.Add(show.Problem, "ValuesDiffer", fmt.Sprintf("The adapters differ on %s, for %s.", m, show.Some(differing)),
			"run this again, since a value that moves fast can differ by chance; kubectl gpu explain shows the query")
	}
	return ours.Series
}

var errNoItems = errors.New("its reply is empty")

// valueList reads the replies of both APIs.
type valueList struct {
	Items []struct {
		DescribedObject struct{ Name string }
		Value           resource.Quantity
	}
}

func (p *planner) readTheirs(request promrules.Request) (map[string]float64, error) {
	list, err := env.GetPath[valueList](p.ctx, p.env, theirPath(request))
	if err != nil {
		return nil, err
	}
	byObject := map[string]float64{}
	var all []float64
	for _, item := range list.Items {
		value := item.Value.AsApproximateFloat64()
		byObject[item.DescribedObject.Name] = value
		all = append(all, value)
	}
	if request.IsExternal() {
		return totalOf(all), nil
	}
	return byObject, nil
}

// theirPath is the request that the HPA would make on v1beta1.
func theirPath(r promrules.Request) string {
	params := url.Values{"labelSelector": {r.Series.String()}}
	route := path.Join("/apis/external.metrics.k8s.io/v1beta1/namespaces", r.Namespace, r.Metric)
	if !r.IsExternal() {
		params = url.Values{"metricLabelSelector": {r.Series.String()}}
		object := path.Join(r.Resource.String(), cmp.Or(r.Name, "*"))
		if r.Resource.String() == "namespaces" {
			object = "metrics"
		}
		route = path.Join("/apis/custom.metrics.k8s.io/v1beta1/namespaces", r.Namespace, object, r.Metric)
	}
	if r.Objects != nil {
		params.Set("labelSelector", r.Objects.String())
	}
	return (&url.URL{Path: route, RawQuery: params.Encode()}).String()
}

func totalOf(values []float64) map[string]float64 {
	if len(values) == 0 {
		return nil
	}
	return map[string]float64{"the total": gpu.Sum.Of(values)}
}

// differences names the objects that only one adapter has, or on which they differ by more than an HPA ignores.
func differences(theirs, ours map[string]float64) []string {
	var names []string
	for name, their := range theirs {
		our, served := ours[name]
		allowed := hpa.DefaultTolerance*math.Abs(their) + 0.001
		if !served || math.Abs(our-their) > allowed {
			names = append(names, name)
		}
	}
	for name := range ours {
		if _, served := theirs[name]; !served {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func meanOf(values map[string]float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	return new(gpu.Mean.Of(slices.Sorted(maps.Values(values))))
}
