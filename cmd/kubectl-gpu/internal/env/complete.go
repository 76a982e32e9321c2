package env

import (
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
)

// CompleteTarget completes KIND/NAME.
func (e *Env) CompleteTarget(allowed ...cluster.Kind) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		var choices []string
		if word, _, hasKind := strings.Cut(typed, "/"); hasKind {
			kind, _ := e.ParseKind(word, allowed...) // an unknown kind has no names
			kind.Namespace, _ = e.Namespace()
			for _, name := range e.names(command, kind) {
				choices = append(choices, word+"/"+name)
			}
			return choices, cobra.ShellCompDirectiveNoFileComp
		}
		for _, kind := range withoutAnyKind(allowed) {
			if len(args) == 0 {
				choices = append(choices, rowOf(kind).Spellings[0]+"/")
			}
		}
		return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

func (e *Env) completeNamespaces(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return e.names(command, Target{Kind: cluster.Namespace}), cobra.ShellCompDirectiveNoFileComp
}

// names has nowhere to report an error, so it offers nothing instead.
func (e *Env) names(command *cobra.Command, kind Target) []string {
	config, err := e.Flags.ToRESTConfig()
	if err != nil || kind.Kind == "" {
		return nil
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	list, err := client.Resource(kind.Resource()).Namespace(kind.Namespace).List(command.Context(), metav1.ListOptions{})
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
