package promrules

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// The reasons why a rule gives no value, besides the backend's faults.
const (
	BadRule       = "BadRule"
	BadSelector   = "BadSelector"
	NoRule        = "NoRule"
	NoRuleSeries  = "NoRuleSeries"
	WrongResource = "WrongResource"
	NoObjectList  = "NoObjectList"
	SlowQuery     = "SlowQuery"
	NotANumber    = "NotANumber"
	NoMatch       = "NoMatch"
	OwnerInDoubt  = "OwnerInDoubt"
)

// Reasons lists them.
func Reasons() []string {
	return []string{BadRule, BadSelector, NoRule, NoRuleSeries, WrongResource, NoObjectList, SlowQuery, NotANumber, NoMatch, OwnerInDoubt}
}

// failure is why a request has no answer. Its code is the one that prometheus-adapter gives, except for a caller's mistake.
type failure struct {
	report.Problem
	code int32
}

func fail(code int32, reason, cause, nextStep string) *failure {
	return &failure{Problem: report.Problem{Reason: reason, Cause: cause, NextStep: nextStep}, code: code}
}

func (f *failure) status(metric string) error {
	return wire.Error(f.code, "no %.128s: %s; %s", metric, f.Cause, f.NextStep)
}

func starting() *failure {
	return fail(http.StatusServiceUnavailable, report.Loading, "the adapter has not yet found out which names its rules give", "try again in a few seconds")
}

func badRequest(err error) *failure {
	return fail(http.StatusBadRequest, BadSelector, err.Error(), "correct the metric's selector or object")
}

func notANumber() *failure {
	return fail(http.StatusNotFound, NotANumber, "the rule's query gives NaN or a number that is too large, as a division by 0 does",
		"if no traffic should count as 0, divide by clamp_min(..., 1e-9) in the rule")
}

func noMatch(cause, nextStep string) *failure {
	return fail(http.StatusNotFound, NoMatch, cause, nextStep)
}

func cannotList(err error) *failure {
	if missing, ok := errors.AsType[*lookup.MissingRight](err); ok {
		return fail(http.StatusInternalServerError, NoObjectList, missing.Error(), "an object that is asked for by name needs no such right")
	}
	return fail(http.StatusInternalServerError, NoObjectList, "the adapter has no current list of the objects", "check that it can reach kube-apiserver")
}

func queryFailed(err error) *failure {
	fault := querier.FaultOf(err)
	f := fail(http.StatusInternalServerError, string(fault), fault.Cause(), fault.NextStep())
	_, syntax, isSyntaxError := strings.Cut(err.Error(), "parse error: ")
	switch {
	case errors.Is(err, errSlow):
		f.Reason, f.Cause = SlowQuery, fmt.Sprintf("the rule's query takes over %s", answerWait)
		f.NextStep = "check the load on Prometheus, or move the work into a recording rule"
	case errors.Is(err, promql.ErrNotOneValue):
		f.Reason, f.Cause, f.NextStep = BadRule, promql.ErrNotOneValue.Error(), "correct the rule's metricsQuery"
	case isSyntaxError: // other errors may quote another namespace's series
		f.Reason, f.Cause, f.NextStep = BadRule, "the rule's query is not valid PromQL: "+strings.TrimSuffix(syntax, `"`), "correct the rule's metricsQuery"
	case fault == querier.Refused, fault == querier.TooLarge:
		f.NextStep = "see the adapter's log for the error, and correct or narrow the rule's metricsQuery"
	default:
		f.Backend = true
	}
	return f
}

// resourcesWith lists where a name is served.
func (t *table) resourcesWith(metric string) []string {
	var places []string
	for _, info := range t.customList {
		if info.Metric == metric && info.Namespaced {
			places = append(places, info.GroupResource.String()+" in a namespace")
		} else if info.Metric == metric {
			places = append(places, info.GroupResource.String()+" outside any namespace")
		}
	}
	return places
}

func wrongResource(request Request, others []string) *failure {
	cause := fmt.Sprintf("its rule serves it only for %s, and not for these %.64q", strings.Join(others, ", "), request.Resource.String())
	return fail(http.StatusNotFound, WrongResource, cause, "tie the series' labels to that resource and to the namespace, under the rule's resources")
}

// whyUnlisted says why a name is not in the table.
func (e *Engine) whyUnlisted(rules []*Rule, metric string) *failure {
	unlisted := func(cause, nextStep string) *failure { return fail(http.StatusNotFound, NoRuleSeries, cause, nextStep) }
	rule := LikeliestFor(rules, metric)
	if rule == nil {
		return fail(http.StatusNotFound, NoRule, "no rule gives that name", "check the name, or add a rule")
	}
	found := e.listingOf(rule)
	switch {
	case found.fault != "":
		return unlisted(fmt.Sprintf("the series of %s cannot be listed: %s", rule.place(), found.fault.Cause()), "see the adapter's log for the error")
	case !found.listed:
		return starting()
	case slices.ContainsFunc(found.shapes, func(s shape) bool { return rule.nameOf(s.series) == metric }):
		return unlisted("the series of "+rule.place()+" have no label that it ties to a resource", "compare their labels with the rule's resources")
	case found.cut != nil:
		return unlisted("the series of "+rule.place()+" have too many names, so some are left out", "check the name; kubectl gpu doctor names the namespace that has too many")
	default:
		return unlisted("Prometheus has no series that "+rule.place()+" would serve under that name",
			fmt.Sprintf("check the name, the rule's seriesQuery and the scrape; new series are found within %s", e.options.RelistInterval))
	}
}
