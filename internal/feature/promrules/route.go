package promrules

import (
	"fmt"
	"net/url"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Params are the request's query parameters on that route.
func (r Request) Params() url.Values {
	params := url.Values{"metric": {r.Metric}, "resource": {r.Resource.String()}, "name": {r.Name}}
	if r.Objects != nil {
		params.Set("labelSelector", r.Objects.String())
	}
	if r.Series != nil {
		params.Set("metricLabelSelector", r.Series.String())
	}
	return params
}

// ParseRequest is the inverse of Params.
func ParseRequest(namespace string, params url.Values) (Request, error) {
	r := Request{Namespace: namespace, Metric: params.Get("metric"), Resource: schema.ParseGroupResource(params.Get("resource")), Name: params.Get("name")}
	var err error
	if r.Objects, err = labels.Parse(params.Get("labelSelector")); err != nil {
		return r, fmt.Errorf("labelSelector: %w", err)
	}
	if r.Series, err = labels.Parse(params.Get("metricLabelSelector")); err != nil {
		return r, fmt.Errorf("metricLabelSelector: %w", err)
	}
	// A namespace's own metric is asked for from inside it, so that its viewers may.
	if r.Resource == namespaces && namespace != "" {
		r.Namespace, r.Name = "", namespace
	}
	return r, nil
}
