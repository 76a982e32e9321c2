package env

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/ruled"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// ErrOldAdapter means that the adapter answers, but is from before the route that a command needs.
var ErrOldAdapter = errors.New("the adapter in this cluster is too old for this command: upgrade it")

// Ask reads one of the adapter's further reports. The namespace is empty for the whole cluster.
func Ask[Reply any](ctx context.Context, e *Env, namespace, route string, params url.Values) (*Reply, error) {
	reply, err := getFromAdapter[Reply](ctx, e, namespace, wire.Path(namespace, route), params)
	if !apierrors.IsNotFound(err) && !apierrors.IsServiceUnavailable(err) {
		return reply, err
	}
	// The error may be the route's own, or that of an older adapter, another adapter or none.
	if _, absent := e.Report(ctx, report.Request{Namespace: namespace}); absent != nil {
		return nil, absent
	}
	if strings.HasPrefix(err.Error(), "this adapter serves "+report.Resource) {
		return nil, ErrOldAdapter
	}
	return nil, err
}

func getFromAdapter[Reply any](ctx context.Context, e *Env, namespace, path string, params url.Values) (*Reply, error) {
	client, err := e.Client()
	if err != nil {
		return nil, err
	}
	if problems := rest.IsValidPathSegmentName(namespace); len(problems) > 0 {
		return nil, fmt.Errorf("namespace %q %s", namespace, problems[0])
	}
	return Get[Reply](ctx, client.CoreV1().RESTClient().Get().RequestURI(path+"?"+params.Encode()))
}

// ExplainRule asks what the adapter's rules make of a request. An adapter from before rules has none.
func (e *Env) ExplainRule(ctx context.Context, request promrules.Request) (*ruled.Explanation, error) {
	x, err := Ask[ruled.Explanation](ctx, e, request.Namespace, wire.RulesRoute, request.Params())
	if errors.Is(err, ErrOldAdapter) {
		return &ruled.Explanation{Metric: &ruled.MetricExplanation{}}, nil
	}
	return x, err
}

// APIService has the few fields used, which spares the plugin the aggregator's module.
type APIService struct {
	Spec struct {
		Service               struct{ Namespace, Name string }
		VersionPriority       int
		InsecureSkipTLSVerify bool
	}
	Status struct{ Conditions []metav1.Condition }
}

// Owner is the Service behind it, as namespace/name.
func (s *APIService) Owner() string { return s.Spec.Service.Namespace + "/" + s.Spec.Service.Name }

// APIService returns nil if the cluster has none of that name.
func (e *Env) APIService(ctx context.Context, name string) (*APIService, error) {
	service, err := GetPath[APIService](ctx, e, "/apis/apiregistration.k8s.io/v1/apiservices/"+name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return service, err
}

// GetPath reads JSON from any path of the API server. The path may have parameters.
func GetPath[T any](ctx context.Context, e *Env, path string) (*T, error) {
	client, err := e.Client()
	if err != nil {
		return nil, err
	}
	return Get[T](ctx, client.CoreV1().RESTClient().Get().RequestURI(path).SetHeader("Accept", "application/json"))
}
