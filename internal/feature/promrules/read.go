package promrules

import (
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// Request asks for one metric.
type Request struct {
	Namespace, Metric string
	// Resource is empty for an external metric.
	Resource schema.GroupResource
	// Name is empty to ask for all the objects that match Objects.
	Name    string
	Objects labels.Selector
	// Series selects by the labels of the series.
	Series labels.Selector
}

// IsExternal reports whether the request is for external.metrics.k8s.io.
func (r Request) IsExternal() bool { return r.Resource.Resource == "" }

// tenant is the namespace of the HPA that asks. An HPA asks for its namespace's own metric by name.
func (r Request) tenant() string {
	if r.Namespace == "" && r.Resource == namespaces {
		return r.Name
	}
	return r.Namespace
}

// reading is the answer to a request, with the steps that led to it. After a failure, the later ones are empty.
type reading struct {
	binding *binding
	lane    lane
	objects []gpu.Ref
	// selected are the caller's matchers. scope has the namespace's and then the objects', as far as there are such.
	selected, scope []matcher
	// query is the one that gave the result.
	query  string
	result *result
	values []value
}

// value is one object's, or one series' of an external metric.
type value struct {
	promql.Row
	object gpu.Ref
}

func (r *reading) time() time.Time { return r.result.at }

// read is the one way to a rule's values, for both the API and explanations.
func (e *Engine) read(ctx context.Context, request Request) (*reading, *failure) {
	b, failed := e.bind(request)
	r := &reading{binding: b}
	if failed != nil {
		return r, failed
	}
	selected, err := matchersOf(request.Series)
	if err != nil {
		return r, badRequest(err)
	}
	r.selected = selected
	r.lane = lane{namespace: request.tenant(), ruleID: b.rule.ID}
	if request.IsExternal() {
		return r, e.readExternal(ctx, request, r)
	}
	return r, e.readCustom(ctx, request, r)
}

func (e *Engine) bind(request Request) (*binding, *failure) {
	t := e.table.Load()
	if len(t.file.Custom)+len(t.file.External) == 0 {
		return nil, e.whyUnlisted(nil, request.Metric)
	}
	if t.cluster == nil {
		return nil, starting()
	}
	if request.IsExternal() {
		if b := t.externalFor(request.Metric); b != nil {
			return b, nil
		}
		return nil, e.whyUnlisted(t.file.External, request.Metric)
	}
	resource, _ := t.cluster.Find(request.Resource)
	info := wire.Listed{GroupResource: resource.GroupResource(), Namespaced: request.Namespace != "", Metric: request.Metric}
	if b := t.custom[info]; b != nil {
		return b, nil
	}
	if others := t.resourcesWith(request.Metric); others != nil {
		return nil, wrongResource(request, others)
	}
	return nil, e.whyUnlisted(t.file.Custom, request.Metric)
}

func (e *Engine) readCustom(ctx context.Context, request Request, r *reading) *failure {
	b := r.binding
	r.objects = []gpu.Ref{{Namespace: request.Namespace, Name: request.Name}}
	if request.Name == "" {
		objects, err := e.options.Cluster.Objects(ctx, b.resource, request.Namespace, request.Objects)
		if err != nil {
			return cannotList(err)
		}
		r.objects = objects
	}
	if len(r.objects) == 0 {
		return noMatch("no object matches the selector", "check the selector and the namespace")
	}
	if request.Namespace != "" {
		r.scope = append(r.scope, equals(b.namespaceLabel, request.Namespace))
	}
	whole := append(slices.Concat(r.selected, r.scope), isSet(b.objectLabel))
	r.scope = append(r.scope, equals(b.objectLabel, namesOfObjects(r.objects)...))
	if !b.isPerObject || request.Namespace == "" {
		whole = nil
	}
	if failed := e.evaluate(ctx, r, whole); failed != nil {
		return failed
	}
	for _, object := range r.objects {
		rows := r.result.byObject[object.Name]
		if len(rows) == 0 {
			continue
		}
		// Of several series for one object, prometheus-adapter serves the last, and HPAs are tuned to that.
		row := rows[len(rows)-1]
		// It also serves NaN as 0. A latency or a ratio is NaN without traffic, and an idle workload must shrink.
		if math.IsNaN(row.Value) {
			row.Value = 0
		}
		if isServable(row.Value) {
			r.values = append(r.values, value{Row: row, object: object})
		}
	}
	return nil
}

func namesOfObjects(objects []gpu.Ref) []string {
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = object.Name
	}
	return names
}

func (e *Engine) readExternal(ctx context.Context, request Request, r *reading) *failure {
	if b := r.binding; b.rule.staysInNamespace() {
		if b.namespaceLabel == "" {
			return fail(http.StatusInternalServerError, BadRule, noNamespaceLabel, addNamespaceLabel)
		}
		r.scope = append(r.scope, equals(b.namespaceLabel, request.Namespace))
	}
	if failed := e.evaluate(ctx, r, nil); failed != nil {
		return failed
	}
	// An HPA adds the series up, so leaving one out would make the total too low.
	if slices.ContainsFunc(r.result.rows, func(row promql.Row) bool { return !isServable(row.Value) }) {
		return notANumber()
	}
	for _, row := range r.result.rows {
		r.values = append(r.values, value{Row: row})
	}
	return nil
}

// evaluate gets the result for a reading's matchers. If those for the whole namespace are given, their result would do as well.
func (e *Engine) evaluate(ctx context.Context, r *reading, whole []matcher) *failure {
	query, err := r.binding.query(slices.Concat(r.selected, r.scope))
	if err != nil {
		return badRequest(err)
	}
	r.query = query
	if whole == nil {
		r.result, err = e.fetcher.Load().fetch(ctx, r.lane, r.binding, r.query, answerWait)
	} else {
		wholeQuery, _ := r.binding.query(whole) // the same template has just worked
		r.result, err = e.fetcher.Load().fetchShared(ctx, r.lane, r.binding, r.query, wholeQuery)
	}
	if err != nil {
		return queryFailed(err)
	}
	r.query = r.result.query
	return nil
}

// isServable is false for NaN and the infinities too. The HPA holds a value in thousandths, in 64 bits.
func isServable(value float64) bool { return math.Abs(value) < math.MaxInt64/1000 }
