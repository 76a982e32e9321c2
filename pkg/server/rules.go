package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/external_metrics"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/promql"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/ruled"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

func (o *options) readRules() ([]byte, error) {
	text, err := config.Read(o.rulesFile)
	if err != nil {
		return nil, fmt.Errorf("--rules: %w", err)
	}
	return text, nil
}

func (o *options) loadRules() (*promrules.File, error) {
	if o.rulesFile == "" {
		return &promrules.File{}, nil
	}
	text, err := o.readRules()
	if err != nil {
		return nil, err
	}
	return promrules.Parse(o.rulesFile, text)
}

// promQL returns a setup's backend as one that takes any query. The flags always build such a one.
func promQL(setup poll.Setup) promql.Backend { return setup.Backend.(promql.Backend) }

// rulesCluster lists pods from the mirror, since an HPA asks for them every 15 s, and all else from the API.
type rulesCluster struct {
	*lookup.Cluster
	watcher *cluster.Watcher
}

func (c rulesCluster) Objects(ctx context.Context, r lookup.Resource, namespace string, selector labels.Selector) ([]gpu.Ref, error) {
	if r.GroupVersionResource != cluster.PodKind.Resource() || namespace == "" {
		return c.Cluster.Objects(ctx, r, namespace, selector)
	}
	if !c.watcher.Current() {
		return nil, errors.New("the list of pods is not current")
	}
	var refs []gpu.Ref
	for _, pod := range c.watcher.Pods(namespace, selector) {
		refs = append(refs, pod.Ref)
	}
	return refs, nil
}

// answerRules answers the route of the rules' explanations.
func answerRules(names *router, rights authorizer.Authorizer) func(*http.Request, string) (*ruled.Explanation, error) {
	return func(r *http.Request, namespace string) (*ruled.Explanation, error) {
		asked, err := promrules.ParseRequest(namespace, r.URL.Query())
		if err != nil {
			return nil, wire.Error(http.StatusBadRequest, "%v", err)
		}
		if asked.Metric != "" && asked.IsExternal() && !mayListExternal(r.Context(), rights, asked) {
			return nil, wire.Error(http.StatusForbidden, "you may not list %.128q in %s", asked.Metric, external_metrics.GroupName)
		}
		return names.explainRules(r.Context(), asked, namespace == ""), nil
	}
}

// mayListExternal asks for the right that the metric itself needs, because an external rule may read outside the namespace.
func mayListExternal(ctx context.Context, rights authorizer.Authorizer, asked promrules.Request) bool {
	caller, _ := request.UserFrom(ctx)
	decision, _, _ := rights.Authorize(ctx, authorizer.AttributesRecord{
		User:            caller,
		Verb:            "list",
		APIGroup:        external_metrics.GroupName,
		Namespace:       asked.Namespace,
		Resource:        asked.Metric,
		ResourceRequest: true,
	})
	return decision == authorizer.DecisionAllow
}
