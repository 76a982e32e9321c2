// Command kro validates a ResourceGraphDefinition with kro's own library, against
// the schemas of the cluster in $KUBECONFIG. It prints the CRD that kro would
// make or, given an instance, what that expands to. It is a module of its own,
// to keep kro out of the adapter's dependencies.
//
// usage: kro DEFINITION [INSTANCE]
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"

	"github.com/kubernetes-sigs/kro/api/v1alpha1"
	"github.com/kubernetes-sigs/kro/pkg/graph"
	"github.com/kubernetes-sigs/kro/pkg/runtime"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

var limits = graph.RGDConfig{MaxCollectionSize: 1000, MaxCollectionDimensionSize: 10}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: kro DEFINITION [INSTANCE]")
	}
	validated, err := validate(os.Args[1])
	switch {
	case err != nil:
	case len(os.Args) == 2:
		validated.CRD.APIVersion, validated.CRD.Kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
		err = json.NewEncoder(os.Stdout).Encode(validated.CRD)
	default:
		err = render(validated, os.Args[2])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func read[T any](path string) (*T, error) {
	var value T
	text, err := os.ReadFile(path)
	return &value, errors.Join(err, yaml.UnmarshalStrict(text, &value))
}

func validate(path string) (*graph.Graph, error) {
	definition, badFile := read[v1alpha1.ResourceGraphDefinition](path)
	config, badConfig := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err := errors.Join(badFile, badConfig); err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	builder, err := graph.NewBuilder(config, client)
	if err != nil {
		return nil, err
	}
	// With kro installed, the API server fills these in.
	definition.Spec.Schema.Group, definition.Spec.Schema.Scope = "kro.run", "Namespaced"
	return builder.NewResourceGraphDefinition(definition, limits)
}

func render(validated *graph.Graph, path string) error {
	instance, err := read[unstructured.Unstructured](path)
	if err != nil {
		return err
	}
	expansion, err := runtime.FromGraph(validated, instance, limits)
	if err != nil {
		return err
	}
	for _, node := range expansion.Nodes() {
		objects, err := node.GetDesired()
		for _, object := range objects {
			err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(object))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
