package env

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// HPA is the one kind that the plugin takes and that has no metrics.
const HPA cluster.Kind = "HorizontalPodAutoscaler"

// rowOf returns a kind's row in the table of kinds.
func rowOf(kind cluster.Kind) kinds.Kind {
	if kind == HPA {
		resource := autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
		return kinds.Kind{Name: string(HPA), Resource: resource, Spellings: []string{"hpa"}}
	}
	return kinds.Of(kind)
}

// ParseKind reads a kind in any of kubectl's spellings.
func ParseKind(word string, allowed ...cluster.Kind) (cluster.Kind, error) {
	typed, _, _ := strings.Cut(strings.ToLower(word), ".")
	var names []string
	for _, kind := range allowed {
		row := rowOf(kind)
		if typed == row.Resource.Resource || strings.EqualFold(typed, row.Name) || slices.Contains(row.Spellings, typed) {
			return kind, nil
		}
		names = append(names, row.Spellings[0])
	}
	return "", fmt.Errorf("%q is not a kind that this command takes: use %s", word, strings.Join(names, ", "))
}

// Target is an object named on the command line.
type Target struct {
	Kind            cluster.Kind
	Namespace, Name string
}

func (t Target) String() string { return strings.ToLower(string(t.Kind)) + "/" + t.Name }

// ParseTarget reads KIND/NAME or KIND NAME.
func (e *Env) ParseTarget(args []string, allowed ...cluster.Kind) (Target, error) {
	word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Target{}, fmt.Errorf("name one object, such as %s/NAME", rowOf(allowed[0]).Spellings[0])
	}
	kind, err := ParseKind(word, allowed...)
	if err != nil {
		return Target{}, err
	}
	namespace, err := e.Namespace()
	return Target{Kind: kind, Namespace: namespace, Name: name}, err
}

// CompleteTarget completes KIND/NAME.
func (e *Env) CompleteTarget(allowed ...cluster.Kind) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var choices []string
		word, _, hasKind := strings.Cut(typed, "/")
		if kind, err := ParseKind(word, allowed...); hasKind && err == nil {
			namespace, _ := e.Namespace()
			for _, name := range e.names(command, kind, namespace) {
				choices = append(choices, word+"/"+name)
			}
			return choices, cobra.ShellCompDirectiveNoFileComp
		}
		for _, kind := range allowed {
			if len(args) == 0 {
				choices = append(choices, rowOf(kind).Spellings[0]+"/")
			}
		}
		return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

func (e *Env) completeNamespaces(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return e.names(command, cluster.Namespace, ""), cobra.ShellCompDirectiveNoFileComp
}

// names has nowhere to report an error, so it offers nothing instead.
func (e *Env) names(command *cobra.Command, kind cluster.Kind, namespace string) []string {
	config, err := e.Flags.ToRESTConfig()
	if err != nil {
		return nil
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	list, err := client.Resource(rowOf(kind).Resource).Namespace(namespace).List(command.Context(), metav1.ListOptions{})
	if err != nil {
		return nil
	}
	names := make([]string, len(list.Items))
	for i, item := range list.Items {
		names[i] = item.Name
	}
	return names
}

// Choices completes a flag from a fixed list.
func Choices(command *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}
